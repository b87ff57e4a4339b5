"""Refuses what cannot be trained in a device's memory, where possible before any is taken."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.memory import physical_memory

BYTES_EACH = 16
"""In float32: a weight, its gradient, and two copies in the optimiser or on the way through a step."""


def check_room(parameters: int, device: torch.device, what: str, advice: str) -> None:
    memory = (
        torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else physical_memory()
    )
    if (needed := parameters * BYTES_EACH) > memory:
        raise InputError(
            f"{what} would have {parameters:,} parameters, which need at least {needed / 1e9:,.0f} GB to train, "
            f"and the device has {memory / 1e9:,.0f} GB. {advice}"
        )


@contextmanager
def refusing_lack_of_memory(crowd: Annotations) -> Iterator[None]:
    """For what `check_room` cannot foresee, such as a method's own tensors or a limit on the process."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch has no class of its own for this error.
        if not (
            isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error)
        ):
            raise
        raise InputError(
            f"There is too little memory to train this method on {crowd.num_annotators:,} annotators and "
            f"{crowd.num_classes:,} classes. Lower train.batch_size, use a smaller backbone, or choose a "
            "method without a confusion matrix for each annotator, such as the majority vote."
        ) from error
