"""The model file: one safetensors file, with the description as JSON in its metadata.

A single file is renamed into place whole, and its parts cannot be mixed with another model's.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.util.errors import InputError
from crowdbench.engine.features.scaling import Scaling
from crowdbench.engine.saved_model.trained import Description, TrainedModel, find_method

FORMAT = 3
_FORMAT_KEY = "crowdbench_format"
_STATE = "method."


def _checksum(description: str, tensors: Mapping[str, Tensor]) -> str:
    """safetensors has none, and a changed byte among the weights would pass as another model."""
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tuple(tensor.shape)}".encode())
        if tensor.numel():
            digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _flatten(model: TrainedModel) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the metadata of its file."""
    crowd = model.annotations
    tensors = {_STATE + name: tensor for name, tensor in model.state.items()} | {
        "annotations": torch.tensor(np.stack([crowd.items, crowd.annotators, crowd.labels])),
        "mean": torch.tensor(model.scaling.mean),
        "std": torch.tensor(model.scaling.std),
    }
    if model.correction is not None:
        tensors["correction"] = torch.tensor(model.correction).contiguous()
    description = model.description.model_dump_json()
    checksum = _checksum(description, tensors)
    return tensors, {_FORMAT_KEY: str(FORMAT), "description": description, "sha256": checksum}


def _assemble(about: Description, tensors: Mapping[str, Tensor], reference: str | type) -> TrainedModel:
    items, annotators, labels = tensors["annotations"].numpy()
    return TrainedModel(
        about,
        {name.removeprefix(_STATE): tensor for name, tensor in tensors.items() if name.startswith(_STATE)},
        Annotations(items, annotators, labels, about.items, about.annotators, len(about.classes)),
        Scaling(tensors["mean"].numpy(), tensors["std"].numpy()),
        reference,
        tensors["correction"].numpy() if "correction" in tensors else None,
    )


def _description(metadata: Mapping[str, str], tensors: Mapping[str, Tensor], origin: object) -> Description:
    if (written := int(metadata[_FORMAT_KEY])) > FORMAT:
        raise InputError(
            f"{origin} has model format {written}, and this release reads up to {FORMAT}. Upgrade crowdbench."
        )
    description = metadata.get("description", "")
    if metadata.get("sha256") != _checksum(description, tensors):
        raise InputError(f"{origin} is damaged: its content does not match its checksum.")
    try:
        return Description.model_validate_json(description)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{origin} has a setting that this release cannot use ({'.'.join(map(str, problem['loc']))}: "
            f"{problem['msg']}). Upgrade crowdbench."
        ) from None


def model_bytes(model: TrainedModel) -> bytes:
    """The content of its file."""
    return save(*_flatten(model))


def load_model(path: Path, method: str | type | None, device: str) -> TrainedModel:
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        with safe_open(path, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            if not metadata.get(_FORMAT_KEY, "").isdecimal():
                raise InputError(f"{path} is a safetensors file, but not a crowdbench model.")
            # Copied, since the file may be replaced while the model is in use.
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except SafetensorError as error:
        raise InputError(f"{path} is damaged, or is not a crowdbench model ({error}).") from error
    about = _description(metadata, tensors, path)
    found = find_method(about, method, path)
    try:
        model = _assemble(about, tensors, found.reference)
        model.build(device, found)
    except (KeyError, ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"{path} does not fit the method {found.name} as it is now: {reason}") from error
    return model


def to_plain(model: TrainedModel) -> dict[str, Any]:
    """What its file would hold, as text and bytes for a pickle."""
    tensors, metadata = _flatten(model)
    return {"metadata": metadata, "tensors": save(tensors)}


def from_plain(plain: Mapping[str, Any], reference: str | type) -> TrainedModel:
    """The reverse of `to_plain`. The method is not looked for until the model predicts."""
    tensors = {name: tensor.clone() for name, tensor in load(plain["tensors"]).items()}
    return _assemble(_description(plain["metadata"], tensors, "The pickled model"), tensors, reference)
