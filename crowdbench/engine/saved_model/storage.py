"""The model file: one safetensors file, with the description as JSON in its metadata.

A single file is renamed into place whole, and its parts cannot be mixed with another model's.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import write_atomically
from crowdbench.core.util.outputs import check_output
from crowdbench.engine.features.scaling import Scaling
from crowdbench.engine.saved_model.trained import Description, TrainedModel, find_method

FORMAT = 2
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


def _is_model(path: Path) -> bool:
    with suppress(SafetensorError), safe_open(path, "pt") as file:
        return _FORMAT_KEY in (file.metadata() or {})
    return False


def check_target(flag: str, path: Path) -> None:
    """Only a model may be replaced by one."""
    check_output(flag, path, ours=_is_model, kind="a crowdbench model")


def save_model(model: TrainedModel, path: Path) -> None:
    check_target("save", path)
    crowd = model.annotations
    tensors = {_STATE + name: tensor for name, tensor in model.state.items()} | {
        "annotations": torch.tensor(np.stack([crowd.items, crowd.annotators, crowd.labels])),
        "mean": torch.tensor(model.scaling.mean),
        "std": torch.tensor(model.scaling.std),
    }
    # Settings at their defaults are left out, so that releases which lack a newer one still read the file.
    description = model.description.model_dump_json(exclude_defaults=True)
    metadata = {
        _FORMAT_KEY: str(model.description.format),
        "description": description,
        "sha256": _checksum(description, tensors),
    }
    with write_atomically(path) as file:
        file.write(save(tensors, metadata))


def _read(path: Path) -> tuple[Description, dict[str, Tensor]]:
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        with safe_open(path, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            written = metadata.get(_FORMAT_KEY, "")
            if not written.isdecimal():
                raise InputError(f"{path} is a safetensors file, but not a crowdbench model.")
            if int(written) > FORMAT:
                raise InputError(
                    f"{path} has model format {written}, and this release reads up to {FORMAT}. "
                    "Upgrade crowdbench."
                )
            # Copied, since the file may be replaced while the model is in use.
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except SafetensorError as error:
        raise InputError(f"{path} is damaged, or is not a crowdbench model ({error}).") from error
    description = metadata.get("description", "")
    if metadata.get("sha256") != _checksum(description, tensors):
        raise InputError(f"{path} is damaged: its content does not match its checksum.")
    try:
        return Description.model_validate_json(description), tensors
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{path} has a setting that this release cannot use ({'.'.join(map(str, problem['loc']))}: "
            f"{problem['msg']}). Upgrade crowdbench."
        ) from None


def load_model(path: Path, method: str | type | None, device: str) -> TrainedModel:
    about, tensors = _read(path)
    found = find_method(about, method, path)
    try:
        items, annotators, labels = tensors["annotations"].numpy()
        model = TrainedModel(
            about,
            {
                name.removeprefix(_STATE): tensor
                for name, tensor in tensors.items()
                if name.startswith(_STATE)
            },
            Annotations(items, annotators, labels, about.items, about.annotators, len(about.classes)),
            Scaling(tensors["mean"].numpy(), tensors["std"].numpy()),
            found.reference,
        )
        model.build(device, found)
    except (KeyError, ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"{path} does not fit the method {found.name} as it is now: {reason}") from error
    return model
