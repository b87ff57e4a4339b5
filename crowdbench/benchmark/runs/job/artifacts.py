"""Saves what a run learnt in its folder: its model, its probabilities and its confusion matrices."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.benchmark.runs.job.confusions import estimated_confusions
from crowdbench.benchmark.store.artifacts import FILES, RETRAINED, Kind, write_arrays
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import finished_result, save_result
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.records import RESULT
from crowdbench.core.util.files import hash_json, write_atomically
from crowdbench.engine.features.dataset import Dataset, DatasetSource, Origin
from crowdbench.engine.plugins.registry import Method
from crowdbench.engine.saved_model.capture import capture_model
from crowdbench.engine.saved_model.storage import model_bytes
from crowdbench.engine.training.loop import Training
from crowdbench.engine.training.prepared_run import PreparedRun


def write_origin(source: DatasetSource, dataset: Dataset, prepared: Path) -> Path:
    """Beside the prepared data, where every run can read it. Files that differ only in names share that folder."""
    origin = source.origin(dataset)
    text = origin.model_dump_json()
    with write_atomically(path := prepared / f"origin-{hash_json(text)}.json") as file:
        file.write(text.encode())
    return path


@dataclass(frozen=True)
class TrainedRun:
    """A run after its last epoch."""

    spec: RunSpec
    method: Method
    ready: PreparedRun
    training: Training
    on_test: NDArray[Any] | None
    """The probabilities that were scored."""


@dataclass(frozen=True)
class ArtifactRequest:
    kinds: tuple[Kind, ...]
    origin: Path
    force: bool = False
    stored: Result | None = None
    """The finished result that was known at planning, which may be a packed entry's."""

    def save(self, learnt: TrainedRun, folder: Path) -> None:
        """A kind that cannot be saved does not stop the others, and leaves no earlier training's file."""
        origin, errors = Origin.model_validate_json(self.origin.read_bytes()), []
        for kind in self.kinds:
            try:
                _WRITERS[kind](learnt, origin, folder / FILES[kind])
            except Exception as error:
                (folder / FILES[kind]).unlink(missing_ok=True)
                errors.append(error)
        if errors:
            raise errors[0]


def store_result(out: Path, result: Result, keeping: ArtifactRequest | None) -> Result:
    """The result that stands. A training that only makes kept files leaves an earlier one as it is."""
    folder, in_folder, earlier = out / result.spec.folder, None, None
    if keeping and not keeping.force:
        earlier = (in_folder := finished_result(out, result.spec)) or keeping.stored
    if earlier and any(result.curve.get(name) != values for name, values in earlier.curve.items()):
        with write_atomically(folder / RETRAINED) as file:
            file.write(result.model_dump_json().encode() + b"\n")
    else:
        (folder / RETRAINED).unlink(missing_ok=True)
    if in_folder:
        # The same bytes at a new time, by which a command that waits for SLURM knows that the job has ended.
        content = (folder / RESULT).read_bytes()
        with write_atomically(folder / RESULT) as file:
            file.write(content)
    else:
        save_result(out, earlier or result)
    return earlier or result


def _save_model(learnt: TrainedRun, origin: Origin, path: Path) -> None:
    spec, data = learnt.spec, learnt.ready.data
    model = capture_model(
        learnt.training,
        learnt.method,
        data,
        config=spec.config,
        data=spec.data,
        preset=spec.display.preset,
        # A loaded model offers these as the settings for a new fit, which has a crowd of its own.
        changed={key: value for key, value in spec.display.changed.items() if not key.startswith("crowd.")},
        classes=data.class_names,
        columns=origin.columns,
        raw_shape=origin.raw_shape,
    )
    with write_atomically(path) as file:
        file.write(model_bytes(model))


def _save_probabilities(learnt: TrainedRun, origin: Origin, path: Path) -> None:
    data, split = learnt.ready.data, learnt.ready.split
    probabilities = learnt.training.predict(learnt.ready.train_inputs)
    rows, ids = np.arange(len(probabilities)), origin.train_ids
    truth = np.full(len(rows), -1) if data.train_labels is None else data.train_labels
    parts = np.full(len(rows), "unlabelled")
    parts[split.train_items], parts[split.held_items] = "train", "held-out"
    if (on_test := learnt.on_test) is not None:
        assert data.test_labels is not None
        probabilities, truth = (
            np.concatenate([probabilities, on_test]),
            np.concatenate([truth, data.test_labels]),
        )
        rows, ids = np.concatenate([rows, np.arange(len(on_test))]), ids + origin.test_ids
        parts = np.concatenate([parts, np.full(len(on_test), "test")])
    write_arrays(
        path,
        classes=data.class_names,
        parts=parts,
        items=ids or rows,
        truth=truth,
        probabilities=probabilities.astype(np.float32),
    )


def _save_confusions(learnt: TrainedRun, origin: Origin, path: Path) -> None:
    crowd, rates = learnt.ready.split.training, estimated_confusions(learnt.training)
    if rates is None:  # An empty file, so that the run is not trained again and again for it.
        rates = np.zeros((0, crowd.num_classes, crowd.num_classes), np.float32)
    write_arrays(
        path,
        classes=learnt.ready.data.class_names,
        annotators=(origin.annotator_ids or np.arange(crowd.num_annotators))[: len(rates)],
        workloads=crowd.workloads()[: len(rates)],
        confusions=rates,
    )


_WRITERS = {"model": _save_model, "probabilities": _save_probabilities, "confusions": _save_confusions}
