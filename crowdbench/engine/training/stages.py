"""A first stage: a whole training that a method asks for before its own, such as one fold's classifier."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.engine.training.batches import TrainingData

if TYPE_CHECKING:
    from crowdbench.engine.training.method import CrowdMethod


@dataclass(frozen=True, eq=False)
class Stage:
    """A method that the harness trains afresh, at the run's settings. Return some from `first_stages`."""

    method: type["CrowdMethod"]
    _: KW_ONLY
    items: NDArray[Any] | Tensor | None = None
    """The numbers of the task's items to train on, or a mask of them. All by default."""
    labels: NDArray[Any] | Tensor | None = None
    """(the task's items,) a class for each, which replaces the crowd as its only annotator."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """Fields of that method's `Config`."""
    epochs: int | None = None
    """The run's by default."""


def _on_host(values: NDArray[Any] | Tensor) -> NDArray[Any]:
    return np.asarray(values.cpu() if isinstance(values, Tensor) else values)


def stage_data(stage: Stage, data: TrainingData) -> TrainingData:
    """The part of a method's data that one of its stages trains on."""
    crowd, every = data.annotations, np.arange(data.annotations.num_items)
    if stage.labels is not None:
        if (labels := _on_host(stage.labels)).shape != every.shape:
            raise ValueError(f"a Stage's labels must have the shape (task.num_items,) = {every.shape}")
        crowd = Annotations(every, 0 * every, labels, len(every), 1, crowd.num_classes)
    items = every if stage.items is None else every[_on_host(stage.items)]
    if not 0 < len(np.unique(items)) == len(items):
        raise ValueError("a Stage needs at least one item, and may hold none twice")
    return replace(data, annotations=crowd.select(items), rows=data.rows[items])
