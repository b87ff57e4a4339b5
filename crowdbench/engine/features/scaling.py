"""Standardising inputs by the training set's mean and spread."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crowdbench.engine.features.images import check_images_fit


@dataclass(frozen=True)
class Scaling:
    """Mean and spread of the training inputs: per feature, or per channel of images."""

    mean: NDArray[np.float64]
    std: NDArray[np.float64]

    @classmethod
    def measure(cls, inputs: NDArray[Any]) -> Self:
        axes = (0, 2, 3) if inputs.ndim == 4 else (0,)
        mean = inputs.mean(axis=axes, dtype=np.float64, keepdims=True)
        squares = sum(((chunk - mean) ** 2).sum(axis=axes, keepdims=True) for chunk in _chunks(inputs))
        std = np.sqrt(squares / (inputs.size / mean.size))
        # A constant feature has a spread of rounding error, which must not be blown up.
        return cls(mean[0], np.where(std > 1e-9 * np.abs(mean), std, 1.0)[0])

    def apply(self, inputs: NDArray[Any], *, flat: bool) -> NDArray[Any]:
        """Standardised float32 rows. Images that stay images stay uint8, and are scaled batch by batch."""
        if inputs.ndim == 4:
            if not flat:
                return inputs
            check_images_fit(inputs.shape, bytes_each=4)
        scaled = [((chunk - self.mean) / self.std).astype(np.float32) for chunk in _chunks(inputs)]
        return np.concatenate(scaled).reshape(len(inputs), -1)


def _chunks(inputs: NDArray[Any]) -> list[NDArray[Any]]:
    return np.array_split(inputs, inputs.size // 2**22 + 1)
