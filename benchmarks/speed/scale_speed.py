"""An epoch on 500,000 items, 1.5 million labels, 10,000 annotators and 64 features, against a tenth of the items.

Each method runs in a new process, whose peak memory includes torch and the data. Linux only.
"""

import argparse
import multiprocessing
import resource
import statistics
import time

import numpy as np
import torch
from timing import ratio, simulated_crowd, start

from crowdbench.engine.plugins.lineup import PAPER_METHODS
from crowdbench.engine.training.devices import keep_freed_memory


def measure(method: str, sparse: bool, batch_size: int, threads: int, rounds: int) -> str:
    keep_freed_memory()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)

    def epoch(items: int) -> float:
        inputs = np.random.default_rng(0).standard_normal((items, 64), dtype=np.float32)
        training = start(
            method, simulated_crowd(items, 10_000), inputs, batch_size=batch_size, sparse_updates=sparse
        )
        started = time.perf_counter()
        training.run_epoch(training.settings.epochs - 1)  # CCC is past its warm-up.
        return time.perf_counter() - started

    epoch(2 * batch_size)
    seconds: dict[str, list[float]] = {"whole": [], "tenth": []}
    for _ in range(rounds):
        before, whole, after = epoch(50_000), epoch(500_000), epoch(50_000)
        seconds["whole"].append(whole)
        seconds["tenth"].append((before + after) / 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    whole, times = statistics.median(seconds["whole"]), ratio(seconds, "whole", "tenth")
    return f"{method:12} {whole:6.1f} s  {times:5.1f} x a tenth  {peak:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default=",".join(PAPER_METHODS))
    parser.add_argument("--sparse-updates", action="store_true")
    parser.add_argument("--batch-size", type=int, default=512)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for method in arguments.methods.split(","):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            options = (
                method,
                arguments.sparse_updates,
                arguments.batch_size,
                arguments.threads,
                arguments.rounds,
            )
            print(pool.apply(measure, options), flush=True)


if __name__ == "__main__":
    main()
