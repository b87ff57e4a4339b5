"""Elo ratings as a Bradley-Terry fit, with intervals from resampling data sets."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ANCHOR = 1000
POINTS = 400 / math.log(10)
"""Elo points in one unit of log-odds."""
PENALTY = 0.1
"""On half the squared strengths in log-odds. It keeps the rating of a method that never loses finite."""
RESAMPLES = 2000


def count_wins(scores: Floats) -> Floats:
    """From (methods, games), where higher wins, to how often each row beat each column. A tie is half a win."""
    lead = scores[:, None] - scores[None]
    # Equal scores may differ in their last digits, and one test item counts for far more than that.
    wins: Floats = np.where(np.abs(lead) < 1e-5, 0.5, lead > 0).sum(axis=2)
    np.fill_diagonal(wins, 0)
    return wins


def rate(wins: Floats, anchor: int | None) -> Floats:
    """The ratings for (..., methods, methods) wins, with the anchor, or else the mean, at 1,000."""
    games, identity = wins + wins.swapaxes(-1, -2), np.eye(wins.shape[-1])
    strengths = np.zeros(wins.shape[:-1])
    for _ in range(200):
        chance = 1 / (1 + np.exp(strengths[..., None, :] - strengths[..., None]))
        slope = (wins - games * chance).sum(axis=-1) - PENALTY * strengths
        weights = games * chance * (1 - chance)
        curvature = identity * (weights.sum(axis=-1, keepdims=True) + PENALTY) - weights
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        # Newton's steps, shortened so that they cannot overshoot where the likelihood is flat.
        strengths += step / np.maximum(1, np.abs(step).max(axis=-1, keepdims=True))
        if np.abs(step).max() < 1e-8:
            origin = strengths.mean(axis=-1, keepdims=True) if anchor is None else strengths[..., [anchor]]
            ratings: Floats = ANCHOR + POINTS * (strengths - origin)
            return ratings
    raise ArithmeticError("The Bradley-Terry fit did not converge.")


def resample(wins: Sequence[Floats], anchor: int | None) -> Floats:
    """(resamples, methods) ratings, each from as many data sets as `wins` has, drawn with replacement."""
    sets = len(wins)
    # The legacy generator's stream is frozen, so every release of NumPy gives the same intervals.
    counts = np.random.RandomState(0).multinomial(sets, [1 / sets] * sets, RESAMPLES)
    return rate(np.tensordot(counts.astype(float), np.array(wins), 1), anchor)


def interval(draws: Floats) -> tuple[float, float]:
    low, high = np.percentile(draws, [2.5, 97.5])
    return float(low), float(high)
