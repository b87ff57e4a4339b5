"""Refuses parameters that cannot be trained on a device, before any memory is taken for them."""

import torch

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.memory import physical_memory

BYTES_EACH = 8
"""A float32 weight and its gradient: the least that training needs, whatever the optimiser."""


def check_room(parameters: int, device: torch.device, what: str, advice: str) -> None:
    memory = (
        torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else physical_memory()
    )
    if (needed := parameters * BYTES_EACH) > memory:
        raise InputError(
            f"{what} would have {parameters:,} parameters, which need at least {needed / 1e9:,.0f} GB to train, "
            f"and the device has {memory / 1e9:,.0f} GB. {advice}"
        )
