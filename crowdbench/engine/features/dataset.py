"""The interface of a data set, built in or plugged in."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.records import Record
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.engine.features.columns import Columns
from crowdbench.engine.features.kinds import InputKind, KindName, kind_of
from crowdbench.engine.features.mixed import unmix


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Inputs are unscaled, and of one of three kinds.

    They are float features (items, features), uint8 images (items, channels, height, width), or texts in a
    flat array of `str`.
    """

    class_names: tuple[str, ...]
    train_inputs: NDArray[Any]
    train_labels: Ints | None = None
    """The truth, -1 where unknown. Only the simulator, the ceiling and the diagnostics see it."""
    annotations: Annotations | None = None
    """The real crowd's labels of the training items; None if crowds are simulated."""
    test_inputs: NDArray[Any] | None = None
    test_labels: Ints | None = None
    unlabelled_inputs: NDArray[Any] | None = None
    """Further items that nobody labelled. They have no part in the scaling or the fingerprint."""

    def __post_init__(self) -> None:
        for name in ("train_inputs", "test_inputs", "unlabelled_inputs"):
            if not isinstance(inputs := getattr(self, name), np.ndarray | None):
                raise InputError(f"{name} must be a NumPy array, not a {type(inputs).__name__}.")
        for name in ("train_labels", "test_labels"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _class_indices(name, getattr(self, name)))
        if not isinstance(self.annotations, Annotations | None):
            raise InputError(
                f"annotations must be a crowdbench.Annotations, not a {type(self.annotations).__name__}."
            )
        if self.kind.name == "texts":
            for raw in (self.train_inputs, self.test_inputs, self.unlabelled_inputs):
                texts = [] if raw is None else unmix(raw)[0].ravel().tolist()
                if others := [text for text in texts if not isinstance(text, str)]:
                    raise InputError(
                        f"A flat array of inputs must hold texts, and this one holds {listed(others, 1)}. "
                        "Features have the shape (items, features)."
                    )
        for part, inputs, labels in (
            ("training", self.train_inputs, self.train_labels),
            ("test", self.test_inputs, self.test_labels),
        ):
            if labels is None:
                continue
            if inputs is None or len(inputs) != len(labels):
                raise InputError(f"The {part} inputs and labels differ in number.")
            if len(labels) and not -(part == "training") <= labels.min() <= labels.max() < len(
                self.class_names
            ):
                raise InputError(f"The {part} labels must lie from 0 to {len(self.class_names) - 1}.")
        sizes = len(self.train_inputs), len(self.class_names)
        if (
            self.annotations is not None
            and (self.annotations.num_items, self.annotations.num_classes) != sizes
        ):
            raise InputError("The annotations must cover the training items and the data set's classes.")

    @property
    def kind(self) -> InputKind:
        return kind_of(self.train_inputs.shape[1:])


def _class_indices(name: str, given: Any) -> Ints:
    labels = np.asarray(given)
    if labels.ndim != 1:
        raise InputError(
            f"{name} must hold one class index for each item, but has the shape {labels.shape}. "
            "Convert one-hot labels with argmax(axis=1)."
        )
    if labels.dtype.kind not in "iubf" or (labels.dtype.kind == "f" and (labels % 1 != 0).any()):
        raise InputError(
            f"{name} must hold whole numbers that index class_names, not names, fractions or NaN."
        )
    return labels.astype(np.int64, copy=False)


class Origin(Record):
    """What prepared data has forgotten of its source. Only a user's files have ids."""

    raw_shape: tuple[int, ...]
    columns: Columns | None
    train_ids: list[str] = []
    test_ids: list[str] = []
    annotator_ids: list[str] = []


class DatasetSource(ABC):
    """Describes a data set without loading it. Register a subclass in the group `crowdbench.datasets`."""

    name: str = ""
    """Its folder among the results, when it is passed as an object. A registered one has its entry point's."""
    title: str = ""
    """The name in tables."""
    note: str = ""
    """A caveat printed beside its results."""
    citation: str = ""
    """BibTeX entries for the report's bibliography."""
    real_crowd: bool = False
    """Whether `load` returns annotations. Otherwise crowds are simulated from the true labels."""
    input_kind: KindName = "features"
    """`features`, `images` or `texts`."""
    offered_inputs: tuple[str, ...] = ("raw", "encoded", "prepared")
    """The values of `data.inputs` that `load` may be given."""
    repeating_inputs: tuple[str, ...] = ()
    """Those of them in which one item has several rows, so that no row can be held out."""
    has_test_set: bool = True
    """If false, runs are cross-validated on the crowd's labels."""
    has_true_labels: bool = True
    """Whether the truth of every training item is known."""

    @abstractmethod
    def identity(self) -> str:
        """Text that changes whenever the data does, and is the same on every machine."""

    @abstractmethod
    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        """Read the data from `folder`, the user's data folder, downloading it if need be."""

    def load_with_unlabelled(self, folder: Path, settings: DataSettings) -> Dataset:
        """Called in place of `load` for a method that uses unlabelled items, so that others need not read them."""
        return self.load(folder, settings)

    def unlabelled_identity(self) -> str:
        """Text that changes with the unlabelled inputs, if `identity` does not."""
        return ""

    def load_crowd(self, folder: Path) -> tuple[Annotations, tuple[str, ...], Ints | None]:
        """A real crowd with its class names and truth. Override it where the inputs are slow to load."""
        dataset = load_checked(self, folder, DataSettings())
        if dataset.annotations is None:
            raise InputError(f"{self.title} has no real crowd.")
        return dataset.annotations, dataset.class_names, dataset.train_labels

    def origin(self, dataset: Dataset) -> Origin:
        """The columns and ids that a kept model and kept probabilities carry."""
        shape = dataset.train_inputs.shape[1:]
        return Origin(raw_shape=shape, columns=Columns.unnamed(shape[0]) if len(shape) == 1 else None)


def load_checked(
    source: DatasetSource, folder: Path, settings: DataSettings, *, unlabelled: bool = False
) -> Dataset:
    """Load a data set, and refuse it if it is not what its class declares, since runs are planned from that."""
    dataset = (source.load_with_unlabelled if unlabelled else source.load)(folder, settings)
    if fault := next(_faults(source, dataset, settings), None):
        raise InputError(f"The data set {source.name or source.title or type(source).__name__} {fault}")
    return dataset


def _faults(source: DatasetSource, dataset: Dataset, settings: DataSettings) -> Iterator[str]:
    if not isinstance(dataset, Dataset):
        yield f"must return a crowdbench.Dataset from load, not a {type(dataset).__name__}."
    if len(dataset.class_names) < 2:
        yield "has one class only, so there is nothing to learn."
    if dataset.annotations is not None and not source.real_crowd:
        yield "returns annotations, which a simulated crowd would replace. Set real_crowd = True in its class."
    if source.real_crowd and not dataset.annotations:
        yield "sets real_crowd = True, but returns no annotations."
    if not source.real_crowd and dataset.train_labels is None:
        yield "returns neither annotations nor the train_labels from which a crowd is simulated."
    if source.has_test_set and (dataset.test_labels is None or not len(dataset.test_labels)):
        yield "returns no test_inputs with test_labels. Return both, or set has_test_set = False in its class."
    inputs, kind = dataset.train_inputs, dataset.kind.name
    if kind == "images" and (inputs.ndim != 4 or inputs.dtype != np.uint8):
        yield (
            f"returns {inputs.dtype} inputs of shape {inputs.shape}. Features have the shape (items, features), "
            "and images are uint8 of shape (items, channels, height, width)."
        )
    if kind == "features" and inputs.dtype.kind not in "iubf":
        yield f"returns features of type {inputs.dtype}, which are not numbers."
    if kind != source.input_kind and settings.inputs != "prepared":
        yield f'returns {kind}, not {source.input_kind}. Set input_kind = "{kind}" in its class.'
    for others in (dataset.test_inputs, dataset.unlabelled_inputs):
        if others is not None and len(others) and others.shape[1:] != inputs.shape[1:]:
            yield f"returns training items of shape {inputs.shape[1:]}, and others of shape {others.shape[1:]}."
