"""A trained model as plain data, and the method rebuilt from it."""

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveFloat
from torch import Tensor

from crowdbench.core.crowds.annotations import Annotations, Floats
from crowdbench.core.settings.shared import DataSettings, Settings, TrainSettings
from crowdbench.core.util.errors import InputError, plain
from crowdbench.engine.features.columns import Columns, fill_gaps
from crowdbench.engine.features.kinds import InputKind, kind_of
from crowdbench.engine.features.scaling import Scaling
from crowdbench.engine.plugins.registry import Method, load_method, method_names
from crowdbench.engine.saved_model.calibration import Calibration
from crowdbench.engine.training.backbones import backbone_name
from crowdbench.engine.training.batches import Inputs, TrainingData
from crowdbench.engine.training.loop import Training
from crowdbench.engine.training.randomness import own_randomness

log = logging.getLogger(__name__)


class Description(Settings):
    """The JSON part of a saved model. A change that older releases would misread needs a new format."""

    crowdbench: str
    """The release that trained it."""
    method: str
    """The method's name; never a path."""
    method_class: str | None = None
    """The class's name, if it came from a file."""
    method_version: str
    config: dict[str, Any]
    train: TrainSettings
    data: DataSettings
    encoder_revision: str = ""
    """Identifies the encoder's weights. It is empty without an encoder, and in formats 1 and 2."""
    preset: str
    changed: dict[str, Any]
    """The settings that differ from the preset."""
    seed: int
    classes: tuple[bool | int | float | str, ...]
    items: int
    annotators: int
    unlabelled: int = 0
    """How many unlabelled items the method was given, since it may size a buffer by them."""
    columns: Columns | None = None
    """The features' names, where the inputs are a table."""
    raw_shape: tuple[int, ...]
    """Of one item as it is read."""
    input_shape: tuple[int, ...]
    """Of one item as the backbone takes it."""
    temperature: PositiveFloat = 1.0
    """`predict` divides the logarithms of the probabilities by it, which calibrates them."""
    offsets: tuple[float, ...] = ()
    """As in `Calibration`."""
    class_prior: tuple[PositiveFloat, ...] = ()
    """The mean of its probabilities on the training items, where a fit measured it."""
    balanced: bool = False
    """Whether it answers for the best mean recall, and not for the best accuracy, unless told otherwise."""

    @property
    def kind(self) -> InputKind:
        return kind_of(self.raw_shape)


@dataclass(eq=False)
class TrainedModel:
    description: Description
    state: dict[str, Tensor]
    annotations: Annotations
    """A method sizes its parameters by them, so it cannot be built without."""
    scaling: Scaling
    reference: str | type
    """What `load_method` takes. It is never read from a model file unless it is a registered name."""
    correction: Floats | None = None
    """As in `Calibration`."""
    _built: dict[str, Training] = field(default_factory=dict, init=False, repr=False)

    def build(self, device: str, method: Method | None = None) -> Training:
        """The method with its trained parameters. Zeros stand in for the training inputs."""
        if device in self._built:
            return self._built[device]
        about, method = self.description, method or load_method(self.reference)
        # Published weights would only be overwritten, and compiling pays off only over many steps.
        plain_start = {"backbone": backbone_name(about.train.backbone), "pretrained": False, "compile": False}
        dtype = np.float32 if len(about.input_shape) == 1 else np.uint8
        zeros, unlabelled = (
            self._inputs(np.zeros((count, *about.input_shape), dtype), device)
            for count in (1, about.unlabelled)
        )
        data = TrainingData(self.annotations, zeros, np.zeros(about.items, dtype=np.int64), unlabelled)
        with own_randomness():
            training = Training(
                method.cls, about.config, about.train.model_copy(update=plain_start), data, about.seed
            )
        training.method.load_state_dict(self.state)
        self._built[device] = training
        return training

    def predict_prepared(self, prepared: NDArray[Any], device: str) -> Floats:
        training = self.build(device)
        with own_randomness():
            torch.manual_seed(0)  # for a method that samples when it predicts
            probabilities = training.predict(self._inputs(prepared, device)).astype(np.float64)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, raw: NDArray[Any], device: str) -> Floats:
        """(items, classes) probabilities for unscaled features, which may have gaps, uint8 images or texts."""
        about = self.description
        if raw.shape[1:] != about.raw_shape:
            raise InputError(f"The model takes items of shape {about.raw_shape}, not {raw.shape[1:]}.")
        if about.kind.name != "images":
            raw = fill_gaps(raw, self.scaling.mean)
        with own_randomness():
            prepared = self.scaling.apply(
                about.kind.represent(raw, about.data, device, revision=about.encoder_revision),
                flat=len(about.input_shape) == 1,
            )
        return self.predict_calibrated(np.require(prepared, requirements=["C", "W"]), device)

    def predict_calibrated(self, prepared: NDArray[Any], device: str) -> Floats:
        calibration = Calibration(self.description.temperature, self.description.offsets, self.correction)
        return calibration.apply(self.predict_prepared(prepared, device), prepared)

    def update(self, **facts: Any) -> None:
        self.description = self.description.model_copy(update=facts)

    @property
    def class_prior(self) -> Floats:
        """Where no fit measured it, the votes' proportions stand in."""
        counts = np.array(self.description.class_prior or self.annotations.vote_shares().sum(axis=0) + 1)
        prior: Floats = counts / counts.sum()
        return prior

    def _inputs(self, array: NDArray[Any], device: str) -> Inputs:
        return Inputs(array, torch.device(device), self.scaling.mean, self.scaling.std)


def find_method(about: Description, given: str | type | None, origin: object) -> Method:
    """The method that a saved model needs. Only the user can name a file to run: a model cannot."""
    if given is None:
        if about.method_class is not None:
            raise InputError(
                f"{origin} was trained with the class {about.method_class!r} from a Python file. A model "
                f"never runs a file by itself, so name it again: --method path.py:{about.method_class}."
            )
        if about.method not in method_names() or ".py" in about.method:
            raise InputError(f"{origin} needs the method {about.method!r}, which is not installed.")
    method = load_method(given or about.method)
    if plain(method.name) != plain(about.method) and method.cls.__name__ != about.method_class:
        raise InputError(f"{origin} was trained with {about.method}, not with {method.name}.")
    if method.version != about.method_version:
        log.warning(
            f"{origin} was trained with version {about.method_version} of {about.method}, and this is "
            f"version {method.version}. If the method now predicts in another way, fit it again."
        )
    return method
