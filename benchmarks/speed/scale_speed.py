"""An epoch on 100,000 labels and on a million, with 3 labels an item, 1,000 annotators, 10 classes and 64 features.

Each method and size gets a new process on one thread. Memory is the growth of its peak from before the data is
made, so it leaves out torch itself. Linux only.
"""

import argparse
import multiprocessing
import resource
import time

import numpy as np
from timing import simulated_crowd, start

from crowdbench.benchmark.runs.launch.worker import configure_process
from crowdbench.engine.plugins.lineup import PAPER_METHODS


def epoch_seconds(method: str, labels: int, arguments: argparse.Namespace) -> float:
    inputs = np.random.default_rng(0).standard_normal((labels // 3, 64), dtype=np.float32)
    crowd = simulated_crowd(len(inputs), arguments.annotators)
    training = start(method, crowd, inputs, batch_size=512, sparse_updates=arguments.sparse_updates)
    started = time.process_time()
    training.run_epoch(training.settings.epochs - 1)  # CCC is past its warm-up.
    return time.process_time() - started


def measure(method: str, labels: int, arguments: argparse.Namespace) -> tuple[float, float]:
    """Seconds and megabytes."""
    configure_process(threads=1)
    epoch_seconds(method, 3000, arguments)  # Imports and first calls stay off the clock.
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = epoch_seconds(method, labels, arguments)
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default=",".join(PAPER_METHODS))
    parser.add_argument("--annotators", type=int, default=1000)
    parser.add_argument("--sparse-updates", action="store_true")
    arguments = parser.parse_args()
    print("method            100,000 labels       a million   growth in time")
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for method in arguments.methods.split(","):
            small, large = (pool.apply(measure, (method, labels, arguments)) for labels in (10**5, 10**6))
            cells = (f"{seconds:6.2f} s {megabytes:4.0f} MB" for seconds, megabytes in (small, large))
            print(f"{method:15}", *cells, f"{large[0] / small[0]:8.1f} x", flush=True)


if __name__ == "__main__":
    main()
