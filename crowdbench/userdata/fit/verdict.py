"""Which of several methods to use, given their out-of-fold predictions and an order of preference.

Agreement with held-out labels is noisy, and it rewards a method for copying the crowd's biases. So it does not
rank the methods. It can only rule one out, when another is clearly better on the same items.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.userdata.fit.corrected import vote_likelihood

ERROR_RATE = 0.05
"""How often chance alone may rule out a method, over all its rivals."""
MARGIN = 0.01
"""The lead in agreement that copying the crowd's biases may earn. A lead in true labels needs none."""


@dataclass(frozen=True)
class Lead:
    """One method's score less another's, and how much of that chance could explain."""

    size: float
    chance: float

    def exceeds(self, margin: float) -> bool:
        return self.size - self.chance > margin


@dataclass(frozen=True)
class Verdict:
    method: str
    reason: str


class Judge:
    """Compares predicted classes item by item. `predicted` is by method, the preferred one first."""

    def __init__(self, predicted: Mapping[str, Floats], crowd: Annotations, gold: Ints | None) -> None:
        items = np.flatnonzero(crowd.labels_per_item())
        shares = crowd.vote_shares()
        consensus = vote_likelihood(crowd, gold) * shares.sum(axis=0)
        consensus /= consensus.sum(axis=1, keepdims=True).clip(min=1e-300)
        known = items[:0] if gold is None else np.flatnonzero(gold >= 0)
        self._critical = norm.isf(ERROR_RATE / max(len(predicted) - 1, 1))
        self._credits = {}
        for method, probabilities in predicted.items():
            classes = probabilities.argmax(axis=1)
            self._credits[method] = {
                "votes": shares[items, classes[items]],
                "consensus": consensus[items, classes[items]],
                "truth": np.zeros(0) if gold is None else (classes[known] == gold[known]).astype(float),
            }

    def lead(self, rival: str, method: str, view: str) -> Lead:
        """A paired test. The spread is that of random signs, so a handful of items can never decide."""
        gains = self._credits[rival][view] - self._credits[method][view]
        count = max(len(gains), 1)
        return Lead(float(gains.sum() / count), float(self._critical * np.linalg.norm(gains) / count))

    def objection(self, method: str) -> str | None:
        """Why another method is clearly better, if one is."""
        for rival in self._credits:
            votes, consensus, truth = (
                self.lead(rival, method, view) for view in ("votes", "consensus", "truth")
            )
            if truth.exceeds(0):
                return f"{rival} is clearly better on the true labels, by {100 * truth.size:.1f} points"
            if votes.exceeds(MARGIN) and consensus.exceeds(MARGIN) and truth.size >= 0:
                return f"{rival} clearly agrees better with the crowd, by {100 * votes.size:.1f} points"
        return None

    def verdict(self) -> Verdict:
        """The first method that no other clearly beats."""
        objections = {method: self.objection(method) for method in self._credits}
        # The true labels and the crowd may between them rule out every method. The order then decides alone.
        chosen = min(objections, key=lambda method: objections[method] is not None)
        passed = list(objections)[: list(objections).index(chosen)]
        if len(objections) == 1:
            return Verdict(chosen, "It is the only method that finished.")
        if objections[chosen]:
            return Verdict(chosen, "It comes first, and the true labels and the crowd disagree on the rest.")
        reasons = "".join(f" {method} comes before it, but {objections[method]}." for method in passed)
        return Verdict(
            chosen,
            f"In the order of preference, it is the first method that no other clearly beats.{reasons}",
        )
