"""Elo ratings as a Bradley-Terry fit, with intervals from a jackknife over data sets."""

import math

import numpy as np
from numpy.typing import NDArray

from crowdbench.benchmark.report.compare.stats import t_quantile

Floats = NDArray[np.float64]

ANCHOR = 1000
POINTS = 400 / math.log(10)
"""Elo points in one unit of log-odds."""
PENALTY = 0.1
"""On half the squared strengths in log-odds. It keeps the rating of a method that never loses finite."""


def count_wins(scores: Floats) -> Floats:
    """From (methods, games), where higher wins, to how often each row beat each column. A tie is half a win."""
    lead = scores[:, None] - scores[None]
    # Equal scores may differ in their last digits, and one test item counts for far more than that.
    wins: Floats = np.where(np.abs(lead) < 1e-5, 0.5, lead > 0).sum(axis=2)
    np.fill_diagonal(wins, 0)
    return wins


def _derivatives(wins: Floats, strengths: Floats) -> tuple[Floats, Floats]:
    """The slope and the curvature of the penalised log-likelihood."""
    games = wins + wins.swapaxes(-1, -2)
    chance = 1 / (1 + np.exp(strengths[..., None, :] - strengths[..., None]))
    weights = games * chance * (1 - chance)
    curvature = np.eye(wins.shape[-1]) * (weights.sum(axis=-1, keepdims=True) + PENALTY) - weights
    return (wins - games * chance).sum(axis=-1) - PENALTY * strengths, curvature


def rate(wins: Floats, anchor: int | None) -> Floats:
    """The ratings for (..., methods, methods) wins, with the anchor, or else the mean, at 1,000."""
    strengths = np.zeros(wins.shape[:-1])
    for _ in range(200):
        slope, curvature = _derivatives(wins, strengths)
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        # Newton's steps, shortened so that they cannot overshoot where the likelihood is flat.
        strengths += step / np.maximum(1, np.abs(step).max(axis=-1, keepdims=True))
        if np.abs(step).max() < 1e-8:
            origin = strengths.mean(axis=-1, keepdims=True) if anchor is None else strengths[..., [anchor]]
            ratings: Floats = ANCHOR + POINTS * (strengths - origin)
            return ratings
    raise ArithmeticError("The Bradley-Terry fit did not converge.")


def margins(wins: Floats, anchor: int | None) -> Floats:
    """From (data sets, methods, methods) wins to half the 95% interval of each rating; NaN for one data set.

    The variance is the jackknife's, which leaves out one data set at a time. That is 0 if all of them agree,
    so the variance that independent games would give is its floor.
    """
    sets, methods, total = len(wins), wins.shape[-1], wins.sum(axis=0)
    if sets < 2:
        return np.full(methods, np.nan)
    jackknife = (sets - 1) * rate(total - wins, anchor).var(axis=0)
    _, curvature = _derivatives(total, rate(total, anchor) / POINTS)
    gaps = np.eye(methods) - (1 / methods if anchor is None else np.eye(methods)[anchor])
    floor = POINTS**2 * np.diag(gaps @ np.linalg.solve(curvature, gaps.T))
    found: Floats = t_quantile(sets - 1) * np.sqrt(np.maximum(jackknife, floor))
    return found
