"""Takes a model from a finished training, and checks that it can stand alone."""

from typing import Any, TypedDict, Unpack

import numpy as np
import torch

from crowdbench import __version__
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError
from crowdbench.engine.features.columns import Columns
from crowdbench.engine.features.kinds import kind_of
from crowdbench.engine.features.prepare import Prepared
from crowdbench.engine.features.scaling import Scaling
from crowdbench.engine.plugins.registry import Method
from crowdbench.engine.saved_model.trained import Description, TrainedModel
from crowdbench.engine.training.batches import Inputs
from crowdbench.engine.training.loop import Training


class ModelFacts(TypedDict):
    """The fields of a `Description` that a training does not know."""

    config: dict[str, Any]
    data: DataSettings
    preset: str
    changed: dict[str, Any]
    classes: tuple[Any, ...]
    columns: Columns | None
    raw_shape: tuple[int, ...]


def capture_model(
    training: Training, method: Method, prepared: Prepared, **facts: Unpack[ModelFacts]
) -> TrainedModel:
    """The method as it is scored, with any average of its weights."""
    with training.as_scored() as scored:
        state = scored.state_dict()
        if others := [name for name, value in state.items() if not isinstance(value, torch.Tensor)]:
            raise InputError(
                f"A model holds tensors only, and {method.name} has other state: {', '.join(others)}."
            )
        # Copies, since safetensors refuses tensors that share memory or have their channels last.
        tensors = {
            name: value.cpu().clone(memory_format=torch.contiguous_format) for name, value in state.items()
        }
    crowd = training.task.annotations
    description = Description(
        crowdbench=__version__,
        method=method.name,
        method_class=method.cls.__name__ if method.reference != method.name else None,
        method_version=method.version,
        encoder_revision=kind_of(facts["raw_shape"]).encoder_revision(facts["data"]),
        train=training.settings,
        seed=training.seed,
        items=crowd.num_items,
        annotators=crowd.num_annotators,
        unlabelled=training.task.num_unlabelled if method.cls.uses_unlabelled else 0,
        input_shape=prepared.train_inputs.shape[1:],
        **facts,
    )
    scaling = Scaling(prepared.scaling.mean.copy(), prepared.scaling.std.copy())
    model = TrainedModel(description, tensors, crowd, scaling, method.reference)
    _check_rebuilt(model, training, method, prepared)
    return model


def _check_rebuilt(model: TrainedModel, training: Training, method: Method, data: Prepared) -> None:
    """A plug-in may predict from something that is not saved. That must show now, and not after loading."""
    device = str(training.task.device)
    sample = np.ascontiguousarray(data.train_inputs[:: len(data.train_inputs) // 32 + 1])
    torch.manual_seed(0)
    trained = training.predict(Inputs(sample, training.task.device, data.scaling.mean, data.scaling.std))
    advice = (
        f"{method.name} cannot be kept as a model: rebuilt from its state_dict, it %s. All that predict "
        "uses must be in parameters and buffers that __init__ makes; the training inputs are not kept."
    )
    try:
        model.build(device, method)
    except RuntimeError as error:
        raise InputError(advice % f"fails ({' '.join(str(error).split())[:300]})") from error
    # Compiled kernels and bfloat16 round differently from the plain float32 ones.
    exact = device == "cpu" and training.settings.precision == "float32"
    if np.abs(model.predict_prepared(sample, device) - trained).max() > (1e-3 if exact else 0.05):
        raise InputError(advice % "predicts differently")
