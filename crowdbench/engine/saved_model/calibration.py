"""What a fit adds to a method's probabilities: a temperature, and a correction learnt from true labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from crowdbench.core.crowds.annotations import Floats

TEMPERATURES = (0.1, 100.0)


@dataclass(frozen=True, eq=False)
class Calibration:
    temperature: float = 1.0
    """It divides the log-probabilities, which leaves the classes in their order."""
    correction: Floats | None = None
    """(1 + classes + features, classes) maps `correction_inputs` to a term that is added to them."""

    def apply(self, probabilities: Floats, prepared: NDArray[Any]) -> Floats:
        if self.temperature == 1 and self.correction is None:
            return probabilities
        with np.errstate(divide="ignore"):
            logits = (np.log if self.correction is None else log_of)(probabilities) / self.temperature
        if self.correction is not None:
            logits += correction_inputs(probabilities, features_of(prepared)) @ self.correction
        calibrated: Floats = softmax(logits, axis=1)
        return calibrated


def log_of(probabilities: Floats) -> Floats:
    """Finite, so that evidence can overrule a model that is certain."""
    return np.log(probabilities.clip(min=np.finfo(np.float32).tiny))


def features_of(prepared: NDArray[Any]) -> Floats:
    """(items, features) the standardised inputs. Pixels that a backbone takes as images are none."""
    return prepared if prepared.ndim == 2 else np.empty((len(prepared), 0))


def correction_inputs(probabilities: Floats, features: Floats) -> Floats:
    return np.column_stack([np.ones(len(features)), probabilities, features])
