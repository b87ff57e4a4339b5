"""What the speed benchmarks share. Each prints ratios measured within one run, on an otherwise idle machine."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from crowdbench import Annotations, Batch, Execution, Grid
from crowdbench.benchmark.runs.job.job import Job
from crowdbench.benchmark.runs.launch.worker import configure_process
from crowdbench.benchmark.runs.runner import make_jobs, plan_grid
from crowdbench.core.crowds.simulation.cases import builtin_cases
from crowdbench.core.crowds.simulation.simulate import simulate
from crowdbench.core.settings.shared import TrainSettings
from crowdbench.engine.plugins.registry import load_method
from crowdbench.engine.training.batches import Inputs, TrainingData
from crowdbench.engine.training.loop import Training


def interleave(
    contenders: Mapping[str, Callable[[], object]],
    rounds: int,
    *,
    uncounted: int = 1,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, list[float]]:
    """Seconds per call. The contenders take turns, after rounds that are not counted."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(uncounted + rounds):
        for name, call in contenders.items():
            start = clock()
            call()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            seconds[name].append(clock() - start)
    return {name: times[uncounted:] for name, times in seconds.items()}


def ratio(seconds: Mapping[str, list[float]], over: str, under: str) -> float:
    """The median of the rounds' ratios."""
    return statistics.median(a / b for a, b in zip(seconds[over], seconds[under], strict=True))


def simulated_crowd(items: int, annotators: int, classes: int = 10) -> Annotations:
    return simulate(
        np.arange(items) % classes,
        classes,
        builtin_cases()["IND-I"],
        signatures=np.zeros((items, 1)),
        num_annotators=annotators,
        labels_per_item=3,
        imbalance=1,
        seed=0,
    )


def start(
    method: str, crowd: Annotations, inputs: NDArray[Any], device: str = "cpu", **settings: Any
) -> Training:
    data = TrainingData(crowd, Inputs(inputs, torch.device(device), 128, 64), np.arange(len(inputs)))
    return Training(load_method(method).cls, {}, TrainSettings(**settings), data, seed=0)


def stepper(training: Training, batch: Batch) -> Callable[[], object]:
    """One step as late in training, so that CCC is past its warm-up."""
    training.method.start_epoch(training.settings.epochs - 1)
    return lambda: training.method.update(batch)


def planned_jobs(grid: Grid) -> list[Job]:
    """The grid's runs with their data prepared, to be started in this process, which is set up as a run's is."""
    configure_process(threads=1)
    return make_jobs(plan_grid(grid), Execution(devices=("cpu",)))
