"""A data set made ready once, cached as arrays, and memory-mapped by every run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.files import hash_arrays
from crowdbench.core.util.seeds import stream
from crowdbench.engine.features.cache import cache_entry, ensure_cached, read_cached
from crowdbench.engine.features.dataset import Dataset
from crowdbench.engine.features.kinds import InputKind, kind_of
from crowdbench.engine.features.scaling import Scaling

LAYOUT = 3


@dataclass(frozen=True, eq=False)
class Prepared:
    class_names: tuple[str, ...]
    fingerprint: str
    scaling: Scaling
    train_inputs: NDArray[Any]
    signatures: Floats
    train_labels: Ints | None
    annotations: Annotations | None
    test_inputs: NDArray[Any] | None
    test_labels: Ints | None
    unlabelled_inputs: NDArray[Any] | None = None


def item_signatures(raw: NDArray[Any]) -> Floats:
    """(items, 16) fixed random projections of the raw inputs. A crowd thus never depends on an encoder."""
    sampled = kind_of(raw.shape[1:]).sketch(raw).astype(np.float64)
    sampled = (sampled - sampled.mean(axis=0)) / np.maximum(sampled.std(axis=0), 1e-12)
    signatures: Floats = sampled @ stream(0, "signatures").normal(size=(sampled.shape[1], 16))
    return signatures.round(6)


def prepare(
    dataset: Dataset, settings: DataSettings, *, flat: bool, device: str = "cpu", unlabelled: bool = False
) -> Path:
    """The cache folder that holds this data set ready to train on. It is named by the content.

    Every file in it is checked here, once, and not by each run that loads it. An encoder runs on `device`.
    The data set's unlabelled inputs are left out unless `unlabelled` asks for them.
    """
    inputs = _inputs(dataset, unlabelled)
    labels = _labels(dataset)
    content = [
        hash_arrays(*labels.values()),
        list(labels),
        dataset.kind.fingerprint(inputs.get("unlabelled_inputs")),
    ]
    revision = dataset.kind.encoder_revision(settings)
    entry = cache_entry("prepared", [LAYOUT, content, settings.model_dump(), revision, flat])
    ensure_cached(entry, lambda: labels | _prepare_inputs(dataset.kind, inputs, settings, device, flat=flat))
    return entry


def load_prepared(folder: Path) -> Prepared:
    return _from_arrays(read_cached(folder))


def prepare_in_memory(
    dataset: Dataset, settings: DataSettings, *, flat: bool, device: str = "cpu", unlabelled: bool = False
) -> Prepared:
    """What `prepare` and `load_prepared` give, for one process. Only an encoder's features are cached."""
    arrays = _prepare_inputs(dataset.kind, _inputs(dataset, unlabelled), settings, device, flat=flat)
    # As torch wants them. Images that stay images are still the caller's own array.
    arrays = {name: np.require(array, requirements=["C", "W"]) for name, array in arrays.items()}
    return _from_arrays(_labels(dataset) | arrays)


def _labels(dataset: Dataset) -> dict[str, NDArray[Any]]:
    """All but the inputs, as arrays. `facts` holds the bytes of a JSON object."""
    crowd = dataset.annotations
    facts = {
        "class_names": dataset.class_names,
        "annotators": None if crowd is None else int(crowd.num_annotators),
        "fingerprint": dataset.kind.fingerprint(dataset.train_inputs, dataset.test_inputs),
    }
    return _present(
        {
            "facts": np.frombuffer(json.dumps(facts).encode(), np.uint8),
            "train_labels": dataset.train_labels,
            "test_labels": dataset.test_labels,
            "annotations": None if crowd is None else np.stack([crowd.items, crowd.annotators, crowd.labels]),
        }
    )


def _inputs(dataset: Dataset, unlabelled: bool) -> dict[str, NDArray[Any]]:
    extra = dataset.unlabelled_inputs
    return _present(
        {
            "train_inputs": dataset.train_inputs,
            "test_inputs": dataset.test_inputs,
            "unlabelled_inputs": extra if unlabelled and extra is not None and len(extra) else None,
        }
    )


def _present(arrays: Mapping[str, NDArray[Any] | None]) -> dict[str, NDArray[Any]]:
    return {name: array for name, array in arrays.items() if array is not None}


def _prepare_inputs(
    kind: InputKind, inputs: dict[str, NDArray[Any]], settings: DataSettings, device: str, *, flat: bool
) -> dict[str, NDArray[Any]]:
    ready = dict(zip(inputs, kind.represent_once(list(inputs.values()), settings, device), strict=True))
    scaling = Scaling.measure(ready["train_inputs"])
    arrays = {name: scaling.apply(array, flat=flat) for name, array in ready.items()}
    signatures = item_signatures(inputs["train_inputs"])
    return arrays | {"mean": scaling.mean, "std": scaling.std, "signatures": signatures}


def _from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Prepared:
    facts = json.loads(arrays["facts"].tobytes())
    annotations = None
    if "annotations" in arrays:
        items, annotators, labels = arrays["annotations"]
        sizes = len(arrays["train_inputs"]), facts["annotators"], len(facts["class_names"])
        annotations = Annotations(items, annotators, labels, *sizes)
    return Prepared(
        class_names=tuple(facts["class_names"]),
        fingerprint=facts["fingerprint"],
        scaling=Scaling(arrays["mean"], arrays["std"]),
        train_inputs=arrays["train_inputs"],
        signatures=arrays["signatures"],
        train_labels=arrays.get("train_labels"),
        annotations=annotations,
        test_inputs=arrays.get("test_inputs"),
        test_labels=arrays.get("test_labels"),
        unlabelled_inputs=arrays.get("unlabelled_inputs"),
    )
