"""`tune` against an earlier commit's, with the cross-validated agreement of each side's choices.

Both sides get the same features, encoded before the clock starts, and the same folds. The batch size and the
epochs are fixed at the preset's, so that a trial is the same work. Each side draws its own trials.
"""

import argparse
import json
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sides import RELEASED, Side, old_and_new
from timing import interleave, planned_jobs, ratio

from crowdbench import Grid
from crowdbench.benchmark.runs.job.job import Job
from crowdbench.engine.features.prepare import load_prepared


def write_features(job: Job, folder: Path) -> str:
    """Under the data set's name, by which it gets its preset."""
    data, path = load_prepared(job.data), folder / f"{job.spec.dataset}.npz"
    if (crowd := data.annotations) is None:
        raise SystemExit(f"{job.spec.dataset} has no real crowd.")
    sizes = crowd.num_items, crowd.num_annotators, crowd.num_classes
    np.savez(path, inputs=data.train_inputs, votes=(crowd.items, crowd.annotators, crowd.labels), sizes=sizes)
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default=RELEASED, metavar="COMMIT")
    parser.add_argument("--methods", default="crowd-layer,max-mig,ccc-fast")
    parser.add_argument("--datasets", default="music,labelme")
    parser.add_argument("--epochs", type=int, help="instead of the preset's")
    parser.add_argument("--trials", type=int, default=16)
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    jobs = planned_jobs(Grid(methods="major-vote", datasets=arguments.datasets, seeds=1, preset="cpu"))
    fixed = {
        job.spec.dataset: {
            "data.inputs": "raw",
            "train.batch_size": job.spec.train.batch_size,
            "train.epochs": arguments.epochs or job.spec.train.epochs,
        }
        for job in jobs
    }
    choices: dict[str, list[dict[str, Any]]] = {}

    def run(name: str, side: Side, asked: str) -> None:
        choices[name] = json.loads(side.python(Path(__file__).resolve().with_name("tune_side.py"), asked)[1])

    with old_and_new(arguments.against) as sides:
        asked = {
            "features": [write_features(job, sides["new"].scratch) for job in jobs],
            "grid": {
                "methods": arguments.methods,
                "preset": "cpu",
                "folds": arguments.folds,
                "settings_for": fixed,
            },
            "trials": arguments.trials,
            "jobs": arguments.jobs,
        }
        contenders = {name: partial(run, name, side, json.dumps(asked)) for name, side in sides.items()}
        seconds = interleave(contenders, arguments.rounds, uncounted=0)

    print(f"{'agreement in % of':22} old choice  new choice  old defaults")
    for old, new in zip(choices["old"], choices["new"], strict=True):
        print(
            f"{old['dataset']:9} {old['method']:12} {100 * old['agreement']:10.2f} {100 * new['agreement']:11.2f}"
            f" {100 * old['default_agreement']:13.2f}"
        )
    for name, times in seconds.items():
        mean = 100 * statistics.fmean(choice["agreement"] for choice in choices[name])
        print(f"{name}: {statistics.median(times):.1f} s, mean agreement {mean:.2f}")
    print(f"{ratio(seconds, 'old', 'new'):.2f} x as fast")


if __name__ == "__main__":
    main()
