"""Arithmetic that several aggregators share."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, gammaln

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def softmax(scores: Floats) -> Floats:
    """Rows of probabilities from their logarithms, which may be off by a constant."""
    beliefs = np.array(scores, order="F")  # NumPy is slow along short rows, so the columns lie together.
    beliefs -= beliefs.max(axis=1, keepdims=True)
    np.exp(beliefs, out=beliefs)
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    return beliefs


def expected_log(counts: Floats) -> Floats:
    """The mean log-probabilities under Dirichlet distributions, whose parameters are the last axis."""
    logs: Floats = digamma(counts) - digamma(counts.sum(axis=-1, keepdims=True))
    return logs


def log_beta(counts: Floats) -> float:
    """The summed log-normalisers of those distributions."""
    return float(gammaln(counts).sum() - gammaln(counts.sum(axis=-1)).sum())
