"""The settings that all methods share: `train.*`, `data.*` and `crowd.*`.

A run's identity leaves out settings that stand at the defaults written here, so that a release can
add a setting and still find earlier results. These defaults therefore never change: presets do.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from crowdbench.core.util.errors import InputError, match_name, plain

# Sizes past these cannot train on any machine. Below them, training checks the device's memory.
MOST_UNITS = 10**7
MOST_LAYERS = 10**4
MOST_WEIGHTS = 10**10
MOST_EPOCHS = 10**6
MOST_ANNOTATORS = 10**7
LARGEST_IMAGE = 8192
LARGEST_BATCH = 2**63 - 1
"""Any batch size above the number of items means all of them, so only torch's integers limit it."""

PER_METHOD = (
    *("optimizer", "lr", "annotator_lr", "momentum", "weight_decay", "schedule"),
    *("annotator_optimizer", "annotator_weight_decay", "warm_up", "average"),
    *("dropout", "input_dropout", "batch_size", "epochs", "sparse_updates", "pool_rules"),
)
"""The `train` settings that one method may have of its own. The backbone and the data are the column's."""

OptimizerKind = Literal["sgd", "adam", "adamw", "radam"]
Width = Annotated[int, Field(gt=0, le=MOST_UNITS)]
_WIDTH = TypeAdapter[int](Width)
_WIDTHS = TypeAdapter[tuple[int, ...]](Annotated[tuple[Width, ...], Field(max_length=MOST_LAYERS)])


def _read_hidden(value: Any) -> int | tuple[int, ...] | None:
    """One width or several, which may be written `256,128`. None if the value is neither."""
    if isinstance(value, str) and "," in value:
        value = value.split(",")
    try:
        return (_WIDTHS if isinstance(value, list | tuple) else _WIDTH).validate_python(value)
    except ValidationError:
        return None


def _widths(hidden: int | tuple[int, ...], layers: int) -> tuple[int, ...]:
    return hidden if isinstance(hidden, tuple) else (hidden,) * layers


REAL = "real"
"""The name of the one case that a real crowd has."""


class Settings(BaseModel):
    """Typed, immutable settings that refuse unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)


class TrainSettings(Settings):
    backbone: str = Field("mlp", description="mlp, cnn, lenet, resnet18, resnet34 or a timm model's name")
    pretrained: bool = Field(False, description="start a timm backbone from its published weights")
    hidden: int | tuple[int, ...] = Field(
        128, description="units per hidden layer of the MLP, or a list with each layer's"
    )
    layers: int = Field(1, ge=0, le=MOST_LAYERS, description="hidden layers of the MLP")
    batch_norm: bool = Field(False, description="batch normalisation in each hidden layer of the MLP")
    dropout: float = Field(0.0, ge=0, lt=1, description="in the MLP and the small CNN")
    input_dropout: float = Field(0.0, ge=0, lt=1, description="on the inputs of the MLP")
    epochs: int = Field(60, gt=0, le=MOST_EPOCHS, description="passes over the training items")
    batch_size: int = Field(128, gt=0, le=LARGEST_BATCH, description="items in a step")
    optimizer: OptimizerKind = "adam"
    lr: float = Field(1e-3, gt=0, description="the learning rate")
    annotator_lr: float | None = Field(None, gt=0, description="learning rate of the annotator parameters")
    annotator_optimizer: OptimizerKind | None = Field(
        None, description="optimiser of the annotator parameters"
    )
    annotator_weight_decay: float | None = Field(
        None, ge=0, description="weight decay of the annotator parameters"
    )
    momentum: float = Field(0.9, ge=0, lt=1, description="of SGD")
    weight_decay: float = Field(0.0, ge=0, description="added to the gradient, except under adamw")
    schedule: Literal["constant", "step", "cosine"] = Field(
        "constant", description="step multiplies the learning rate by 0.1 after two thirds of the epochs"
    )
    warm_up: float = Field(
        0.0, ge=0, le=1, description="proportion of training over which the learning rates rise from 0"
    )
    average: float = Field(
        0.0, ge=0, le=1, description="average the weights over this final proportion of the epochs"
    )
    holdout: float = Field(
        0.1, ge=0, lt=1, description="proportion of training items held out to choose the Selected epoch"
    )
    augment: bool = Field(False, description="random crops and flips of images, by batch")
    precision: Literal["float32", "bf16"] = Field("float32", description="of the backbone's body")
    compile: bool = Field(False, description="run the backbone's body through torch.compile")
    sparse_updates: bool = Field(False, description="step only the annotators in the batch")
    pool_rules: bool = Field(
        False, description="treat labelling rules, which each name one class, as one annotator"
    )

    @property
    def widths(self) -> tuple[int, ...]:
        """Of the MLP's hidden layers."""
        return _widths(self.hidden, self.layers)

    @model_validator(mode="before")
    @classmethod
    def _one_spelling(cls, values: Any) -> Any:
        """Equal networks get equal settings, and so one identity: `[64, 64]` is two layers of 64."""
        if not isinstance(values, dict):
            return values
        values, widths = dict(values), _read_hidden(values.get("hidden"))
        if isinstance(widths, tuple) and values.setdefault("layers", len(widths)) == len(widths):
            if not widths:
                del values["hidden"]
            elif len(set(widths)) == 1:
                values["hidden"] = widths[0]
        no_hidden_layer = plain(str(values.get("backbone", "mlp"))) != "mlp" or values.get("layers") == 0
        if no_hidden_layer and values.get("batch_norm") is True:
            del values["batch_norm"]
        return values

    @field_validator("hidden", mode="before")
    @classmethod
    def _is_widths(cls, value: Any) -> int | tuple[int, ...]:
        if (hidden := _read_hidden(value)) is None:
            raise ValueError(
                f"give a whole number from 1 to {MOST_UNITS:,}, or a list of such as in [256, 128]"
            )
        return hidden

    @field_validator("layers")
    @classmethod
    def _suits_the_widths(cls, layers: int, info: ValidationInfo) -> int:
        widths = _widths(info.data.get("hidden", 1), layers)
        if len(widths) != layers:
            raise ValueError(
                f"train.hidden lists {len(widths)} widths; give it one width, or leave train.layers out"
            )
        if sum(before * after for before, after in pairwise(widths)) > MOST_WEIGHTS:
            raise ValueError(f"with this train.hidden the MLP would have over {MOST_WEIGHTS:,} weights")
        return layers


class DataSettings(Settings):
    """The `data.*` settings, as `DatasetSource.load` receives them."""

    inputs: Literal["raw", "encoded", "prepared"] = Field(
        "raw", description="as published, through the frozen encoder, or the publisher's own features"
    )
    encoder: str = Field(
        "timm/resnet18.a1_in1k", description="a pretrained model; for texts, all-mpnet-base-v2 unless set"
    )
    image_size: int | None = Field(
        None, ge=8, le=LARGEST_IMAGE, description="side to which images are resized"
    )
    crop_size: int | None = Field(
        None, ge=8, description="side of the central square of a resized image that the encoder sees"
    )

    @model_validator(mode="after")
    def _crop_fits(self) -> Self:
        if self.crop_size and self.crop_size > (self.image_size or 0):
            raise ValueError("data.crop_size needs a data.image_size that is at least as large")
        return self


class CrowdSettings(Settings):
    annotators: PositiveInt | None = Field(None, le=MOST_ANNOTATORS, description="size of a simulated crowd")
    annotations_per_annotator: float | None = Field(
        None, gt=0, description="mean training labels per annotator; sets the crowd's size"
    )
    items: PositiveInt | None = Field(None, description="a simulated crowd labels only so many items")
    labels_per_item: PositiveInt | None = Field(
        None, description="labels on each item: 3 in a simulated crowd; a real crowd keeps at most so many"
    )
    imbalance: float = Field(
        1.0, ge=0, le=20, description="how unequally simulated annotators share the work; 0 is equal"
    )


class Group(Settings):
    """How one group of simulated annotators answers."""

    kind: Literal["sym", "pair", "class", "dummy", "item", "copy", "supportive", "opposite"]
    error: float | None = Field(None, ge=0, le=1)
    classes: tuple[int, ...] | None = None
    leader: int | None = Field(None, ge=1, description="the group, from 1, whose first annotator is followed")

    @model_validator(mode="after")
    def _has_its_parameter(self) -> Self:
        needs = {"sym": "error", "pair": "error", "item": "error", "class": "classes", "dummy": None}
        needed = needs.get(self.kind, "leader")
        for name in ("error", "classes", "leader"):
            if (getattr(self, name) is None) == (name == needed):
                raise ValueError(
                    f"a '{self.kind}' group {'needs' if name == needed else 'takes no'} '{name}'"
                )
        if any(not 0 <= label <= 9 for label in self.classes or ()):
            raise ValueError("classes are written for ten classes, 0 to 9, and scaled to the data set")
        return self


Model = TypeVar("Model", bound=BaseModel)


def parse_settings(model: type[Model], values: Mapping[str, Any], scope: str) -> Model:
    """Validate what a user wrote, naming each mistake as `scope.setting`."""
    named = {match_name(key, model.model_fields, f"{scope} setting"): value for key, value in values.items()}
    try:
        return model.model_validate(named)
    except ValidationError as error:
        problems = [
            ".".join([scope, *map(str, problem["loc"])])
            + ("" if problem["type"] == "missing" else f" = {problem['input']!r}")
            + f": {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        ]
        raise InputError("; ".join(problems) + ".") from None
