"""A dry run: what a grid would train, and about how long that would take."""

import logging
import time
from dataclasses import dataclass, replace

import torch

from crowdbench.benchmark.datasets.download import DataUnavailable
from crowdbench.benchmark.runs.finished import finished_results
from crowdbench.benchmark.runs.job.job import Job
from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.launch.local import allot
from crowdbench.benchmark.runs.launch.slurm_options import make_request
from crowdbench.benchmark.runs.missing_artifacts import to_train
from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.runs.runner import make_jobs, own_share
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.engine.training.devices import available_devices
from crowdbench.engine.training.loop import Training

LONG_ENOUGH = 0.2
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Forecast:
    spec: RunSpec
    finished: bool
    seconds: float | None
    """None if the run is finished or could not be timed."""


def _time_stages(training: Training) -> float:
    seconds, start = 0.0, time.perf_counter()
    for repeats in training.run_stages(sample=True):
        seconds += repeats * (time.perf_counter() - start)
        start = time.perf_counter()
    return seconds


def _time_run(job: Job, device: torch.device) -> float:
    """Scale up real epochs on as few items as can be timed. They are last epochs, so CCC is past its warm-up."""
    spec, ready = job.spec, job.ready(device)
    whole, test = ready.split, ready.data.test_inputs
    scored = len(whole.held_items) + (0 if test is None or spec.fold else len(test))
    count = spec.training.batch_size
    while True:
        part = replace(ready, split=replace(whole, train_items=whole.train_items[:count]))
        if first := count == spec.training.batch_size:  # The first steps pay for one-off set-up.
            _time_stages(job.start(part))
        stages = _time_stages(training := job.start(part))
        if first:
            training.run_epoch(0)
        start = time.perf_counter()
        training.run_epoch(spec.training.epochs - 1)
        trained = time.perf_counter()
        if trained - start > LONG_ENOUGH or count >= len(whole.train_items):
            training.predict(part.train_inputs, part.split.train_items)
            epoch = (trained - start) * len(whole.train_items) + (time.perf_counter() - trained) * scored
            return (epoch * spec.training.epochs + stages * len(whole.train_items)) / training.task.num_items
        count *= 4


def forecast(runs: list[Run], execution: Execution) -> tuple[list[Forecast], int]:
    """A forecast for each run, and how many would train at once. Writes no results."""
    runs = own_share(runs, execution)
    pending = to_train(runs, finished_results(runs, execution), execution)
    finished = {run.spec.id for run in runs} - {run.spec.id for run in pending}
    specs = [run.spec for run in runs]
    if execution.launcher == "slurm":
        request = make_request(specs, execution)
        places, threads = available_devices()[:1] * request.throttle, request.threads
        log.info("The times are this machine's, not the nodes'.")
    else:
        places, threads = allot(execution, specs)

    def workload(spec: RunSpec) -> object:
        return spec.dataset, spec.data, spec.crowd, spec.training, spec.variant_id

    alike = {workload(run.spec): run for run in pending}
    seconds, before = {}, torch.get_num_threads()
    try:
        jobs = make_jobs(list(alike.values()), execution)
        torch.set_num_threads(threads)
        for job in jobs:
            try:
                seconds[workload(job.spec)] = _time_run(job, torch.device(places[0]))
            except Exception as error:
                log.warning("%s would fail: %s: %s", job.spec.name, type(error).__name__, error)
    except DataUnavailable as error:
        log.warning("Cannot time the runs: %s", error)
    finally:
        torch.set_num_threads(before)
    done = [run.spec.id in finished for run in runs]
    return [
        Forecast(run.spec, is_done, None if is_done else seconds.get(workload(run.spec)))
        for run, is_done in zip(runs, done, strict=True)
    ], len(places)
