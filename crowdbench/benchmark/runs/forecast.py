"""A dry run: what a grid would train, and about how long that would take.

Each method takes a few real steps on a stand-in that has the size of the task, so nothing has to be encoded.
"""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np
import torch

from crowdbench.benchmark.datasets.download import DataUnavailable
from crowdbench.benchmark.runs.finished import finished_results, unpinned_revision
from crowdbench.benchmark.runs.job.job import training_clock
from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.launch.local import allot
from crowdbench.benchmark.runs.launch.slurm_options import make_request
from crowdbench.benchmark.runs.missing_artifacts import to_train
from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.runs.runner import check_thinning, load_dataset, own_share
from crowdbench.benchmark.store.results import reference_entries
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.dataset import Dataset
from crowdbench.engine.features.prepare import prepare_in_memory
from crowdbench.engine.plugins.failures import describe_failure
from crowdbench.engine.plugins.lineup import BASELINE
from crowdbench.engine.training.devices import available_devices
from crowdbench.engine.training.prepared_run import PreparedRun
from crowdbench.engine.training.split import Split, draw_split

ENCODED_WIDTH = 512
"""Stands for an encoder's number of features, which only loading it would tell."""
FULL_BATCH = 256
"""Beyond this size, a step takes time in proportion to its batch."""
STEPS = 6
SLOW_STEP = 0.5
BUDGET = 4.0
"""In seconds. After it, further pairs of a method and a task are estimated from those that were timed."""
Pair = tuple[str, object]
"""A method and a task."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Forecast:
    spec: RunSpec
    finished: bool
    seconds: float | None
    """None if the run is finished or could not be timed."""


@dataclass(frozen=True)
class _Size:
    items: int
    annotators: int
    labels: int
    classes: int
    scored: int
    """How many items are predicted after each epoch."""
    shape: tuple[int, ...] = (ENCODED_WIDTH,)


def _task(spec: RunSpec) -> object:
    return spec.dataset, spec.data, spec.crowd, spec.train, spec.fold and spec.fold[1]


def _shipped_sizes() -> dict[object, _Size]:
    """The baseline's reference entries tell the size of a suite's tasks without their data."""
    return {
        _task(run.spec): _Size(
            *(crowd.items, crowd.annotators, crowd.labels),
            run.classes or int(run.predictions.classes().max()) + 1,
            run.predictions.items,
        )
        for entry in reference_entries(lambda about: (about.method, about.track) == (BASELINE, "default"))
        for run in entry.results
        if (crowd := run.crowd) and run.predictions and run.spec.data.inputs == "encoded"
    }


def _measure(spec: RunSpec, dataset: Dataset) -> _Size:
    blank = np.zeros((len(dataset.train_inputs), 1), np.float32)
    labels = replace(dataset, train_inputs=blank, test_inputs=None, test_labels=None, unlabelled_inputs=None)
    data = prepare_in_memory(labels, DataSettings(), flat=True)
    data = replace(data, signatures=np.random.default_rng(0).normal(size=data.signatures.shape))
    split = draw_split(data, spec.crowd, 0, groups=spec.groups, holdout=spec.train.holdout, fold=spec.fold)
    check_thinning(spec, split)
    crowd, test = split.training, dataset.test_inputs
    scored = 0 if spec.fold else len(split.held_items) + (0 if test is None else len(test))
    size = _Size(crowd.num_items, crowd.num_annotators, len(crowd), crowd.num_classes, scored)
    if spec.data.inputs == "encoded":
        return size
    return replace(size, shape=dataset.kind.represent(dataset.train_inputs[:1], spec.data).shape[1:])


def _stand_in(run: Run, size: _Size, items: int, device: torch.device) -> PreparedRun:
    rng, each = np.random.default_rng(0), min(max(round(size.labels / size.items), 1), size.annotators)
    truth, rows = np.arange(items) % size.classes, np.arange(items).repeat(each)
    annotators = (rng.integers(size.annotators, size=items)[:, None] + np.arange(each)) % size.annotators
    crowd = Annotations(rows, annotators.ravel(), truth[rows], items, size.annotators, size.classes)
    inputs = rng.integers(256, size=(items, *size.shape), dtype=np.uint8)
    inputs = inputs.astype(np.float32) if len(size.shape) == 1 else inputs
    names = tuple(map(str, range(size.classes)))
    dataset = Dataset(class_names=names, train_inputs=inputs, train_labels=truth, unlabelled_inputs=inputs)
    flat, unlabelled = run.spec.train.backbone == "mlp", run.method.cls.uses_unlabelled
    data = prepare_in_memory(dataset, DataSettings(), flat=flat, unlabelled=unlabelled)
    return PreparedRun(data, Split(crowd, np.arange(items), np.arange(0)), device)


def _time_stand_in(run: Run, size: _Size, items: int, device: torch.device) -> tuple[float, float]:
    """The seconds of a whole training on so many items, and of predicting one item."""
    spec, clock, part = run.spec, training_clock(device), _stand_in(run, size, items, device)
    training = part.start(run.method.cls, spec.config, spec.training, spec.seed)
    stages, start = 0.0, clock()
    for repeats in training.run_stages(sample=True):
        stages, start = stages + repeats * (clock() - start), clock()
    if (epochs := spec.training.epochs) > 1:
        training.run_epoch(0)  # The first steps pay for one-off set-up.
    start = clock()
    training.run_epoch(epochs - 1)  # The last, so that a method is past its warm-up.
    trained = clock()
    training.predict(part.train_inputs)
    return stages + epochs * (trained - start), (clock() - trained) / items


def _time_run(run: Run, size: _Size, device: torch.device) -> float:
    """Two sizes tell the time for each item from that for each epoch."""
    settings = run.spec.training
    few, more = (min(steps * settings.batch_size, size.items) for steps in (1, STEPS))
    seconds, predicting = _time_stand_in(run, size, few, device)
    per_item = seconds / few
    if few < more and seconds < SLOW_STEP * settings.epochs:
        first, (seconds, predicting) = seconds, _time_stand_in(run, size, more, device)
        per_item, few = max((seconds - first) / (more - few), seconds / more / 2), more
    return seconds + per_item * (size.items - few) + settings.epochs * size.scored * predicting


def _complete(timed: Mapping[Pair, float], wanted: Sequence[Pair]) -> list[float]:
    """The times of pairs of a method and a task, as the product of a factor for each. NaN where one has none."""
    names = list({name for pair in timed for name in pair})
    design = np.array([[name in pair for name in names] for pair in timed], float).reshape(
        len(timed), len(names)
    )
    factors = dict(zip(names, np.linalg.lstsq(design, np.log(list(timed.values())))[0], strict=True))
    return [timed.get(pair) or math.exp(sum(factors.get(name, math.nan) for name in pair)) for pair in wanted]


def _steps(run: Run) -> float:
    settings = run.spec.training
    return settings.epochs / min(settings.batch_size, FULL_BATCH)


def _time_runs(pending: Sequence[Run], execution: Execution, device: torch.device) -> list[float]:
    """NaN for the runs that cannot be timed."""
    # Of a method's variants and trials the first is timed, and the others follow by their numbers of steps.
    pairs = [(run.spec.method, _task(run.spec)) for run in pending]
    alike = dict(zip(reversed(pairs), reversed(pending), strict=True))
    alike = {pair: alike[pair] for pair in pairs}
    sizes, loaded = _shipped_sizes(), dict[object, Dataset]()
    for (_, task), run in alike.items():
        if task not in sizes:
            if (key := (run.spec.dataset, run.spec.data)) not in loaded:
                unpinned_revision(run)  # It refuses an encoder that does not exist.
                loaded = {key: load_dataset(run, execution)}
            sizes[task] = _measure(run.spec, loaded[key])
    # The first method on every task and every method on the first task connect all the factors.
    order = sorted(alike, key=lambda pair: (not set(pair) & set(pairs[0]), hash(pair)))
    import_module("torch._dynamo")  # The optimisers need it, and it would make the first method seem slow.
    timed, failed, end = {}, set(), time.monotonic() + BUDGET
    for pair in order:
        if time.monotonic() < end or set(pair) & set(pairs[0]):
            try:
                timed[pair] = max(_time_run(alike[pair], sizes[pair[1]], device), 1e-3)
            except Exception as error:
                failed.add(pair)
                log.warning("%s may fail: %s", alike[pair].spec.name, describe_failure(error))
    times = dict(zip(alike, _complete(timed, list(alike)), strict=True)) if timed else {}
    return [
        math.nan if pair in failed else times.get(pair, math.nan) * _steps(run) / _steps(alike[pair])
        for pair, run in zip(pairs, pending, strict=True)
    ]


def forecast(runs: list[Run], execution: Execution) -> tuple[list[Forecast], int]:
    """A forecast for each run, and how many would train at once. Writes no results."""
    runs = own_share(runs, execution)
    pending = to_train(runs, finished_results(runs, execution), execution)
    specs = [run.spec for run in runs]
    if execution.launcher == "slurm":
        request = make_request(specs, execution)
        devices, threads = available_devices()[:1] * request.throttle, request.threads
        log.info("The times are this machine's, not the nodes'.")
    else:
        devices, threads = allot(execution, specs)
    seconds, before = dict.fromkeys((run.spec.id for run in pending), math.nan), torch.get_num_threads()
    try:
        torch.set_num_threads(threads)
        if pending:
            seconds = dict(
                zip(seconds, _time_runs(pending, execution, torch.device(devices[0])), strict=True)
            )
    except DataUnavailable as error:
        log.warning("Cannot time the runs: %s", error)
    finally:
        torch.set_num_threads(before)
    return [
        Forecast(
            spec, spec.id not in seconds, None if math.isnan(one := seconds.get(spec.id, math.nan)) else one
        )
        for spec in specs
    ], len(devices)
