"""Summary statistics, paired tests and ranks, on plain numbers."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

ALPHA = 0.05
FEWEST_PAIRS = 3
# Differences that are equal but for rounding would give an enormous t and a p near 0.
NO_SPREAD = 1e-9

Crowd = TypeVar("Crowd", bound=Hashable)
Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class Summary:
    mean: float
    std: float | None
    n: int


@dataclass(frozen=True)
class Difference:
    """A mean paired difference. Without enough pairs, or without spread, it has no interval and no test."""

    mean: float
    n: int
    margin: float | None = None
    """Half the width of the 95% t interval."""
    p: float | None = None
    p_holm: float | None = None


def summarise(values: Collection[float]) -> Summary | None:
    """The mean and the sample standard deviation, which one value does not have."""
    if not values:
        return None
    mean, n = fmean(values), len(values)
    std = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (n - 1)) if n > 1 else None
    return Summary(mean, std, n)


def paired(first: Mapping[Crowd, float], second: Mapping[Crowd, float]) -> Difference | None:
    """First minus second over the crowds that both have, with a two-sided t test."""
    summary = summarise([first[crowd] - second[crowd] for crowd in first if crowd in second])
    return t_test(summary) if summary else None


def t_test(summary: Summary) -> Difference:
    """Of some differences, against none."""
    if summary.n < FEWEST_PAIRS or summary.std is None or summary.std < NO_SPREAD:
        return Difference(summary.mean, summary.n)
    # Student's t from scipy.special, which imports in a third of the time of scipy.stats.
    from scipy.special import stdtr, stdtrit

    error, freedom = summary.std / math.sqrt(summary.n), summary.n - 1
    margin = float(stdtrit(freedom, 1 - ALPHA / 2)) * error
    return Difference(summary.mean, summary.n, margin, float(2 * stdtr(freedom, -abs(summary.mean) / error)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    adjusted, floor = list(p_values), 0.0
    for step, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = min(1.0, max(floor, (len(p_values) - step) * p_values[index]))
    return adjusted


def compare(
    first: Mapping[Crowd, float], others: Mapping[Name, Mapping[Crowd, float]]
) -> dict[Name, Difference]:
    """First against each of the others that shares a crowd with it, corrected as one family of tests."""
    return corrected({name: paired(first, other) for name, other in others.items()})


def corrected(family: Mapping[Name, Difference | None]) -> dict[Name, Difference]:
    """The differences that exist, with Holm's p for those that have a test."""
    found = {name: difference for name, difference in family.items() if difference}
    tested = {name: difference.p for name, difference in found.items() if difference.p is not None}
    for name, adjusted in zip(tested, holm(list(tested.values())), strict=True):
        found[name] = replace(found[name], p_holm=adjusted)
    return found


def ranks(values: Mapping[Name, float]) -> dict[Name, float]:
    """1 for the highest; equal values share the mean of their places."""
    ordered = sorted(values.values(), reverse=True)
    return {name: ordered.index(value) + (ordered.count(value) + 1) / 2 for name, value in values.items()}
