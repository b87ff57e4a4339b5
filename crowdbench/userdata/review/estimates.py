"""What an audit says about all the labelled items, with 95% intervals.

The estimates are prediction-powered (PPI++; Angelopoulos, Duchi and Zrnic, arXiv 2311.01453): the audit's mean is
corrected by how the consensus's probabilities differ between the audited items and the rest.
"""

from typing import Any

import numpy as np
from scipy.special import gammaincinv

from crowdbench.core.crowds.annotations import Floats, Ints
from crowdbench.core.crowds.consensus import Consensus

Z = 1.959964
_STEPS = 10
"""Of the curve of accepted items."""

Estimate = dict[str, float]
"""`estimate`, `low` and `high`."""


def wilson(proportion: Floats | float, size: Floats | float) -> tuple[Floats, Floats]:
    """Wilson's score interval, which holds for rare outcomes too. `size` need not be whole."""
    centre, half = size * proportion + Z**2 / 2, Z * np.sqrt(size * proportion * (1 - proportion) + Z**2 / 4)
    return np.clip((centre - half) / (size + Z**2), 0, 1), np.clip((centre + half) / (size + Z**2), 0, 1)


def estimate_proportion(
    outcomes: Floats, predicted: Floats, rest: Floats, *, refitted: bool = False
) -> Estimate:
    """How often an outcome of 0 or 1 occurs. It was `predicted` for the audited items and for the `rest`.

    The interval is Wilson's, for the size of a plain audit that would be as precise. `refitted` outcomes come
    from cross-fitting on the audit. The folds share their training items, so only part of the gain is claimed.
    """
    size, others = len(outcomes), len(rest)
    weight = shift = spread = 0.0
    if others and (variance := (1 + size / others) * predicted.var()) > 1e-12:
        weight = float(np.clip(np.mean((outcomes - outcomes.mean()) * predicted) / variance, 0, 1))
        shift, spread = weight * (rest.mean() - predicted.mean()), weight**2 * rest.var() * size / others
    estimate = float(np.clip(outcomes.mean() + shift, 0, 1))
    # One more miss is added on both sides: an audit that happens to hold none does not prove the predictions.
    gain = (size * outcomes.var() + 1) / (size * ((outcomes - weight * predicted).var() + spread) + 1)
    low, high = map(float, wilson(estimate, worth := size * max(float(gain), 1) ** (0.5 if refitted else 1)))
    # For the first few cases, Wilson's bound is too tight and Poisson's holds (Brown, Cai and DasGupta, 2001).
    if 0 < worth * estimate <= 3:
        low = min(low, gammaincinv(worth * estimate, 0.05) / worth)
    if 0 < worth * (1 - estimate) <= 3:
        high = max(high, 1 - gammaincinv(worth * (1 - estimate), 0.05) / worth)
    return {"estimate": round(estimate, 4), "low": round(float(low), 4), "high": round(float(high), 4)}


def audit_estimates(
    consensus: Consensus, audit: Ints, class_names: tuple[str, ...], rng: np.random.Generator
) -> dict[str, Any]:
    """The keys of `inspect --json` that need an audit. They describe the consensus before known labels replace it."""
    if not (audited := audit >= 0).any():
        return dict.fromkeys(("consensus_accuracy", "class_proportions", "acceptance"))
    candidates, rest = consensus.model.candidates, ~audited & (consensus.model.sources > 0)
    labels, confidence = candidates.likeliest(consensus.beliefs, rng)
    confidence = confidence.round(4)

    def error_rate(least: float) -> Estimate:
        sample, others = audited & (confidence >= least), rest & (confidence >= least)
        return estimate_proportion(
            (labels != audit)[sample] * 1.0, 1 - confidence[sample], 1 - confidence[others], refitted=True
        )

    of_voted = confidence[audited | rest]
    thresholds = np.unique(np.quantile(of_voted, np.arange(_STEPS) / _STEPS, method="lower"))
    by_class = candidates.sparse(consensus.uncalibrated)
    of_audited, of_rest = by_class[audited].tocsc(), by_class[rest].tocsc()
    return {
        "consensus_accuracy": estimate_proportion(
            (labels == audit)[audited] * 1.0, confidence[audited], confidence[rest], refitted=True
        ),
        "class_proportions": {
            name: estimate_proportion(
                (audit[audited] == index) * 1.0,
                *(part[:, [index]].toarray()[:, 0] for part in (of_audited, of_rest)),
            )
            for index, name in enumerate(class_names)
        },
        "acceptance": [
            {
                "confidence": float(least),
                "items": int((of_voted >= least).sum()),
                "error_rate": error_rate(least),
            }
            for least in thresholds[::-1]
            if (confidence[audited] >= least).any()
        ],
    }
