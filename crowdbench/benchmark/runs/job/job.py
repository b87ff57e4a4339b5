"""One run from start to end: train, score and record."""

import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from crowdbench.benchmark.runs.job.artifacts import ArtifactRequest, TrainedRun, store_result
from crowdbench.benchmark.runs.job.confusions import estimated_confusions, has_summary, summarise_confusions
from crowdbench.benchmark.runs.job.metrics import score_predictions, score_recovery
from crowdbench.benchmark.runs.job.selection import HeldOut, best_by_mean_rank
from crowdbench.benchmark.store.artifacts import kept_in
from crowdbench.benchmark.store.records import LOGGED, Predictions, Result
from crowdbench.benchmark.store.results import finished_result, is_finished, save_result
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.files import write_atomically
from crowdbench.engine.features.prepare import load_prepared
from crowdbench.engine.plugins.failures import describe_failure
from crowdbench.engine.plugins.registry import Method, load_method
from crowdbench.engine.plugins.versions import watching_imports
from crowdbench.engine.training.batches import Inputs
from crowdbench.engine.training.checkpoint import NAME as CHECKPOINT
from crowdbench.engine.training.checkpoint import Checkpoints
from crowdbench.engine.training.devices import describe_environment
from crowdbench.engine.training.loop import Diverged, Training
from crowdbench.engine.training.prepared_run import PreparedRun
from crowdbench.engine.training.split import describe_crowd, draw_split

TRACEBACK = "traceback.txt"


@dataclass(frozen=True)
class Job:
    """A run, and where on this machine its parts are."""

    spec: RunSpec
    method: str
    """A reference for `load_method`."""
    data: Path
    """The prepared data's folder."""
    out: Path
    checkpoint_every: float = 10.0
    keeping: ArtifactRequest | None = None
    encoder_revision: str = ""

    @property
    def folder(self) -> Path:
        return self.out / self.spec.folder

    def outcome(self) -> Result | None:
        """The finished result in its folder, unless a file to keep is missing there."""
        lacking = self.keeping and set(self.keeping.kinds) - kept_in(self.folder)
        return None if lacking else finished_result(self.out, self.spec)

    def ready(self, device: torch.device) -> PreparedRun:
        spec, data = self.spec, load_prepared(self.data)
        split = draw_split(
            data, spec.crowd, spec.seed, groups=spec.groups, holdout=spec.train.holdout, fold=spec.fold
        )
        return PreparedRun(data, split, device)

    def planned_method(self) -> Method:
        method = load_method(self.method)
        if method.version != self.spec.method_version:
            raise RuntimeError(
                f"{self.method} was edited after the runs were planned; give the command again"
            )
        return method

    def start(self, ready: PreparedRun, method: Method | None = None) -> Training:
        """`method` is `planned_method()`, where the caller has loaded it already."""
        spec = self.spec
        return ready.start((method or self.planned_method()).cls, spec.config, spec.training, spec.seed)


def training_clock(device: torch.device) -> Callable[[], float]:
    """With one CPU thread, processor time is the time on an idle machine, however busy this one is."""
    alone = device.type == "cpu" and torch.get_num_threads() == 1
    return time.process_time if alone else time.perf_counter


def _purity(training: Training, truth: Ints | None) -> float | None:
    if truth is None or (trusted := training.method.trusted_items()) is None:
        return None
    items, labels = (tensor.cpu().numpy() for tensor in trusted)
    known = truth[items] >= 0
    return round(float((truth[items] == labels)[known].mean()), 4) if known.any() else None


def train_and_score(
    job: Job,
    device: torch.device,
    on_epoch: Callable[[int], None] = lambda _: None,
    on_prediction: Callable[[NDArray[Any]], None] = lambda _: None,
    on_end: Callable[[PreparedRun, Training, NDArray[Any] | None], None] = lambda *_: None,
) -> Result:
    """Train from the checkpoint, if there is one, to the last epoch.

    `on_epoch` gets the count of epochs done, and `on_end` the test probabilities of the last, if any.
    """
    ready = job.ready(device)
    spec, data, split = job.spec, ready.data, ready.split
    held_out = HeldOut(split.annotations, split.held_items) if len(split.held_items) else None
    test_inputs = None if spec.fold else ready.test_inputs

    def predict(inputs: Inputs, rows: Ints | None = None) -> NDArray[Any]:
        on_prediction(probabilities := training.predict(inputs, rows))
        return probabilities

    # Imports stay off the clock, or a process's first run would seem dear. torch's optimisers need this one.
    import_module("torch._dynamo")
    planned = job.planned_method()
    clock = training_clock(device)
    started = clock()
    training = job.start(ready, planned)
    checkpoints = Checkpoints(job.folder, spec.id + job.encoder_revision, job.checkpoint_every)
    history = checkpoints.restore(training)
    for _ in training.run_stages():
        history.train_seconds += clock() - started
        checkpoints.save_if_due(training, history)
        on_epoch(0)
        started = clock()
    probabilities = None
    for epoch in range(history.epochs, spec.training.epochs):
        scores: dict[str, float | None] = {"loss": round(training.run_epoch(epoch), 4)}
        trained = clock()
        if test_inputs is not None and data.test_labels is not None:
            scores |= score_predictions(probabilities := predict(test_inputs), data.test_labels)
        if held_out and (not spec.fold or epoch == spec.training.epochs - 1):
            scores |= held_out.score(predict(ready.train_inputs, split.held_items).argmax(axis=1))
        scores["meta_purity"] = None if spec.fold else _purity(training, ready.truth)

        history.add_epoch(scores | {LOGGED + name: value for name, value in training.logged.items()})
        history.train_seconds += trained - started
        history.evaluate_seconds += clock() - trained
        if history.epochs < spec.training.epochs:
            checkpoints.save_if_due(training, history)
        on_epoch(history.epochs)
        started = clock()

    predictions = recovery = confusions = None
    if probabilities is not None and data.test_labels is not None:
        commonest = int(split.training.vote_shares().sum(axis=0).argmax())
        predictions = Predictions.of(probabilities.argmax(axis=1), data.test_labels, commonest)
    if spec.groups and ready.truth is not None and training.method.role == "method":
        with torch.no_grad(), training.as_scored() as method:
            if (estimates := method.annotator_accuracy()) is not None:
                accuracies = estimates.detach().cpu().numpy()[training.pool]
                recovery = score_recovery(accuracies, split.training, ready.truth)
        if has_summary(split.training) and (rates := estimated_confusions(training)) is not None:
            confusions = summarise_confusions(
                rates, split.training, ready.truth, spec.groups, data.class_names
            )
    on_end(ready, training, probabilities)
    return Result(
        id=spec.id,
        status="finished",
        spec=spec,
        curve={name: values for name, values in history.curve.items() if set(values) != {None}},
        selected_epoch=best_by_mean_rank(history.curve) if held_out and not spec.fold else None,
        classes=len(data.class_names),
        revision=planned.cls.revision(len(data.class_names)),
        crowd=describe_crowd(split, data.train_labels),
        inputs_fingerprint=data.fingerprint,
        encoder_revision=job.encoder_revision,
        predictions=predictions,
        recovery=recovery,
        confusions=confusions,
        train_seconds=round(history.train_seconds, 3),
        evaluate_seconds=round(history.evaluate_seconds, 3),
        environment=describe_environment(device),
        ended=round(time.time(), 3),
    )


def record_failure(job: Job, error: str, details: str = "", *, diverged: bool = False) -> Result:
    """Store a failure where the disk allows. It never replaces a finished result."""
    result = Result(
        id=job.spec.id,
        status="failed",
        error=error,
        diverged=diverged,
        spec=job.spec,
        ended=round(time.time(), 3),
    )
    with suppress(OSError):
        if not is_finished(job.out, job.spec):
            save_result(job.out, result)
        if details:
            with write_atomically(job.folder / TRACEBACK) as file:
                file.write(details.encode())
    return result


def run_job(
    job: Job,
    device: str,
    on_epoch: Callable[[int], None] = lambda _: None,
    on_error: Callable[[Exception], None] = lambda _: None,
) -> Result:
    """Run a job and store its outcome, finished or failed. The caller holds the run's lock."""
    try:
        for leftover in [*job.folder.glob(".*.partial"), job.folder / TRACEBACK]:
            leftover.unlink(missing_ok=True)
        if device.startswith("cuda"):
            torch.cuda.set_device(device)
        ends = []
        with watching_imports():
            method = (
                job.keeping and job.planned_method()
            )  # Now, since its file may be edited while it trains.
            result = train_and_score(
                job, torch.device(device), on_epoch, on_end=lambda *end: ends.append(end)
            )
        # The result comes last, since it marks the run as done, and is stored even if nothing can be kept.
        try:
            if job.keeping and method:
                job.keeping.save(TrainedRun(job.spec, method, *ends[0]), job.folder)
        finally:
            result = store_result(job.out, result, job.keeping)
    except Exception as error:
        on_error(error)
        reason = describe_failure(error)
        return record_failure(job, reason, traceback.format_exc(), diverged=isinstance(error, Diverged))
    (job.folder / CHECKPOINT).unlink(missing_ok=True)
    return result
