"""An epoch of each method against MajorVote's, on one thread, under the suite's recipe and with all labels."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from timing import interleave, planned_jobs, ratio

from crowdbench import Grid
from crowdbench.benchmark.runs.job.job import Job
from crowdbench.core.settings.suites import STANDARD

METHODS = (
    "crowd-layer,doctor-net,max-mig,conal,union-net,ccc,ccc-fast,agg-net,crowd-ar,trace-reg,geo-crowd-net-f,"
    "geo-crowd-net-w,coin-net,madl,annot-mix"
)


def middle_epoch(job: Job) -> Callable[[], object]:
    """Halfway, CCC has its meta sets and groups, and no schedule has brought the learning rate near 0."""
    training = job.start(job.ready(torch.device("cpu")))
    return partial(training.run_epoch, training.settings.epochs // 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default=METHODS, help="beside major-vote")
    parser.add_argument("--datasets", default="music,banking77-llm")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for dataset in arguments.datasets.split(","):
        grid = Grid(methods=f"major-vote,{arguments.methods}", datasets=dataset, seeds=1, preset=STANDARD)
        epochs = {job.spec.method: middle_epoch(job) for job in planned_jobs(grid)}
        seconds = interleave(epochs, arguments.rounds, clock=time.process_time)
        for name, times in seconds.items():
            cost = ratio(seconds, name, "major-vote")
            print(f"{dataset:14} {name:16} {statistics.median(times):6.3f} s {cost:5.1f} x", flush=True)


if __name__ == "__main__":
    main()
