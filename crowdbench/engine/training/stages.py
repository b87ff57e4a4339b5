"""The data of a first stage: a whole training that a method asks for before its own."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.engine.training.batches import TrainingData
from crowdbench.engine.training.method import Stage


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
