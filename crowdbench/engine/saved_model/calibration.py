"""What a fit adds to the probabilities of a method: a temperature, class offsets and a linear correction."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from crowdbench.core.crowds.annotations import Floats

TEMPERATURES = (0.1, 100.0)
CLEAR_GAIN = 4.0
"""In held-out log-likelihood. Chance gives a further parameter this much about once in a hundred fits."""


@dataclass(frozen=True, eq=False)
class Calibration:
    temperature: float = 1.0
    """It divides the log-probabilities, which leaves the classes in their order."""
    offsets: tuple[float, ...] = ()
    """One for each class, or none. They are added to the log-probabilities after that."""
    correction: Floats | None = None
    """(1 + classes + features, classes) maps `correction_inputs` to a further term."""

    def logits(self, probabilities: Floats) -> Floats:
        """Without the correction. They are finite, so that evidence can overrule a model that is certain."""
        logits: Floats = np.log(probabilities.clip(min=np.finfo(np.float32).tiny)) / self.temperature
        logits += self.offsets or 0
        return logits

    def apply(self, probabilities: Floats, prepared: NDArray[Any]) -> Floats:
        if self.correction is None and not self.offsets:
            powers: Floats = (probabilities / probabilities.max(axis=1, keepdims=True)) ** (
                1 / self.temperature
            )
            powers /= powers.sum(axis=1, keepdims=True)
            return powers
        logits = self.logits(probabilities)
        if self.correction is not None:
            logits += correction_inputs(probabilities, features_of(prepared)) @ self.correction
        calibrated: Floats = softmax(logits, axis=1)
        return calibrated


def features_of(prepared: NDArray[Any]) -> Floats:
    """(items, features) the standardised inputs. Pixels that a backbone takes as images are none."""
    return prepared if prepared.ndim == 2 else np.empty((len(prepared), 0))


def correction_inputs(probabilities: Floats, features: Floats) -> Floats:
    return np.column_stack([np.ones(len(features)), probabilities, features])
