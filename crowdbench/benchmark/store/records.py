"""What is stored of a run and of a sweep."""

import math
from base64 import b64decode, b64encode
from typing import Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError, model_validator

from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.records import CrowdSummary, Environment, Record
from crowdbench.core.util.files import hash_arrays

LOGGED = "log/"
"""Begins the name of each curve that a method logs, so that none can pass for a score."""


class Recovery(Record):
    """A method's estimates of annotator accuracy, against the accuracies that a simulated crowd had."""

    mean_absolute_error: float
    rank_correlation: float | None
    annotators: int


class GroupConfusions(Record):
    """How one group of a simulated crowd answered, and how a method thinks that it does."""

    description: str
    labels: int
    """How many training labels the group gave."""
    rates: str
    """In base 64, a byte for each cell of the true matrix and then of the estimate: 250ths, or 255 for NaN."""

    @classmethod
    def of(cls, description: str, labels: int, true: NDArray[Any], estimated: NDArray[Any]) -> Self:
        codes = np.nan_to_num(np.stack([true, estimated]) * 250, nan=255).round().astype(np.uint8)
        return cls(description=description, labels=labels, rates=b64encode(codes.tobytes()).decode())

    def _matrix(self, which: int) -> NDArray[np.float64]:
        codes = np.frombuffer(b64decode(self.rates), np.uint8).reshape(2, -1)[which]
        return np.where(codes == 255, np.nan, codes / 250).reshape(math.isqrt(len(codes)), -1)

    def true(self) -> NDArray[np.float64]:
        """(true, given) rates among the group's training labels; NaN for a class that it never met."""
        return self._matrix(0)

    def estimated(self) -> NDArray[np.float64]:
        """(true, given) the mean of its annotators' estimates, weighted by their workloads."""
        return self._matrix(1)


class Confusions(Record):
    class_names: list[str]
    groups: list[GroupConfusions]
    """In the order of the case's groups."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if any(len(b64decode(group.rates)) != 2 * len(self.class_names) ** 2 for group in self.groups):
            raise ValueError("its matrices do not cover its classes")
        return self


class Predictions(Record):
    """The class that a run gave each test item after its last epoch, and whether that was right."""

    items: int = Field(gt=0)
    test_set: str
    """A fingerprint of the true labels in their order."""
    commonest_accuracy: float
    """Of always answering the class that has the largest share of the training votes."""
    width: int = Field(ge=2, le=32)
    bits: str
    """In base 64, `width` bits for each item: 1 if it is right, then the class, lowest bit first."""

    @classmethod
    def of(cls, classes: NDArray[np.int64], truth: NDArray[np.int64], commonest: int) -> Self:
        codes = 2 * classes + (classes == truth)
        width = max(int(codes.max()).bit_length(), 2)
        return cls(
            items=len(truth),
            test_set=hash_arrays(truth.astype(np.int64)),
            commonest_accuracy=round(float((truth == commonest).mean()), 6),
            width=width,
            bits=b64encode(np.packbits(codes[:, None] >> np.arange(width) & 1).tobytes()).decode(),
        )

    def _table(self) -> NDArray[Any]:
        bits = np.unpackbits(np.frombuffer(b64decode(self.bits), np.uint8))
        return bits[: self.items * self.width].reshape(self.items, self.width)

    def classes(self) -> NDArray[np.int64]:
        return self._table()[:, 1:].astype(np.int64) @ 2 ** np.arange(self.width - 1)

    def right(self) -> NDArray[np.bool_]:
        return self._table()[:, 0].astype(bool)


class Result(Record):
    """One run's outcome. `curve` holds a value per epoch under each name; scores are fractions of 1.

    - always: `loss`
    - with a test set: `accuracy`, `macro_f1`, `log_loss`, `calibration_error`
    - with held-out items: `agreement` (the proportion of their crowd labels that the model repeats) and the
      selection scores `vote`, `weighted_vote`, `confident_vote`, `confident_weighted_vote`
    - for a method that trusts some items, where the truth is known: `meta_purity` (null while it has none)
    - for each name that the method logs: `log/NAME` (null in an epoch without a finite value)
    """

    format: Literal[1, 2] = 2
    """2 added `predictions`, `confusions` and `diverged`, and settings that a reader of 1 would refuse."""
    id: str
    status: Literal["finished", "failed"]
    error: str | None = None
    diverged: bool = False
    """Whether it failed because the loss or the predictions were no longer finite."""
    spec: RunSpec
    curve: dict[str, list[float | None]] = {}
    selected_epoch: int | None = None
    """Index into the curves of the epoch chosen on held-out crowd labels."""
    classes: int | None = None
    """How many the data set has. Older results do not say."""
    revision: int = 0
    """The method's `revision` for that many classes. A run of another revision is trained again."""
    crowd: CrowdSummary | None = None
    inputs_fingerprint: str | None = None
    """Of the data set's files as loaded, before any encoder."""
    encoder_revision: str = ""
    """Of an encoder that is not pinned. Once it has other weights, the run is trained again."""
    predictions: Predictions | None = None
    """None without a test set, and in format 1."""
    recovery: Recovery | None = None
    confusions: Confusions | None = None
    """For a simulated crowd of few classes, if the method estimates them."""
    train_seconds: float = 0.0
    evaluate_seconds: float = 0.0
    baseline_seconds: float | None = None
    """In an entry: the baseline's training time on the same crowd and machine, if it was trained there."""
    environment: Environment | None = None
    ended: float | None = None
    """In seconds since 1970. It tells which of two versions of a method is newer."""

    @property
    def last_accuracy(self) -> float:
        """After the last epoch; 0 without a test set."""
        return self.curve.get("accuracy", [0])[-1] or 0

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.id != self.spec.id:
            raise ValueError("its settings do not match its identity")
        if self.status == "failed":
            return self
        epochs = self.spec.training.epochs
        if self.crowd is None or not {"accuracy", "agreement"} & self.curve.keys():
            raise ValueError("it has no scores")
        for name, values in self.curve.items():
            scored = values[-1:] if self.spec.fold else values  # A trial is judged at its end alone.
            if len(values) != epochs or (None in scored and not name.startswith(("meta_purity", LOGGED))):
                raise ValueError(f"its {name} curve does not cover its {epochs} epochs")
        if any(not 0 <= (value or 0) <= 1 for value in self.curve.get("accuracy", ())):
            raise ValueError("it has an accuracy outside 0 to 1")
        if not 0 <= (self.selected_epoch or 0) < epochs:
            raise ValueError("its selected epoch is outside its curve")
        if self.predictions and abs(self.predictions.right().mean() - self.last_accuracy) > 1e-6:
            raise ValueError("its last accuracy is not that of its predictions")
        return self


class SweepPoint(Record):
    value: bool | int | float | str | None
    runs: list[str]
    """Identities of the runs at this value."""


class Sweep(Record):
    """Which ordinary runs make up a sweep. One run may serve several sweeps and a main table."""

    format: Literal[1] = 1
    axis: str
    points: list[SweepPoint]
    shared: list[str]
    """The runs that the grid has without the axis too. Only these also belong in the main tables."""


class DamagedFile(Exception):
    pass


Stored = TypeVar("Stored", bound=Record)


def parse_record(kind: type[Stored], text: bytes, origin: object) -> Stored:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        problem, newest = error.errors()[0], kind.model_fields["format"].default
        if problem["loc"] == ("format",):
            reason = f"it has format {problem['input']!r} and this crowdbench reads up to {newest}; upgrade crowdbench"
        else:
            reason = " ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
        raise DamagedFile(f"{origin}: {reason}") from error
