"""A step of CCC on an MLP, past its warm-up, against CrowdLayer's. It trains on MUSIC in batches of 64."""

import argparse
import statistics
from collections.abc import Callable

import torch
from timing import interleave, planned_jobs, ratio

from crowdbench import Grid
from crowdbench.benchmark.runs.job.job import Job

BATCH_SIZE = 64


def full_batches(job: Job) -> tuple[Callable[[], None], int]:
    """A call that steps through one epoch's full batches, and their count."""
    training = job.start(job.ready(torch.device("cpu")))
    # Halfway, CCC has its meta sets and groups, and no schedule has brought the rate near 0.
    epoch = training.settings.epochs // 2
    training.run_epoch(epoch)
    batches = [batch for batch in training.batches(epoch) if len(batch.items) == BATCH_SIZE]

    def steps() -> None:
        for batch in batches:
            training.method.update(batch)

    return steps, len(batches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default="major-vote,ccc-fast,ccc", help="beside crowd-layer")
    parser.add_argument("--presets", default="cpu,real-1")
    parser.add_argument("--rounds", type=int, default=21, help="each takes about ten steps of each method")
    arguments = parser.parse_args()
    print("preset  method          step  against CrowdLayer")
    for preset in arguments.presets.split(","):
        grid = Grid(
            methods=f"crowd-layer,{arguments.methods}",
            datasets="music",
            seeds=1,
            preset=preset,
            settings={"train.batch_size": BATCH_SIZE},
        )
        work = {job.spec.method: full_batches(job) for job in planned_jobs(grid)}
        seconds = interleave({name: steps for name, (steps, _) in work.items()}, arguments.rounds)
        for name, (_, count) in work.items():
            step = 1000 * statistics.median(seconds[name]) / count
            print(
                f"{preset:7} {name:12} {step:5.2f} ms  {ratio(seconds, name, 'crowd-layer'):5.2f} x",
                flush=True,
            )


if __name__ == "__main__":
    main()
