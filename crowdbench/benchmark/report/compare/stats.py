"""Paired tests, and their correction for several comparisons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

ALPHA = 0.05
FEWEST_PAIRS = 3
# Differences that are equal but for rounding would give an enormous t and a p near 0.
NO_SPREAD = 1e-9


def summarise(runs: pd.DataFrame, totals: Sequence[str] = ()) -> pd.DataFrame:
    """The `mean`, sample `std` and number `n` of the runs' `value` by row and column, and the sums of `totals`."""
    cells = runs.groupby(["row", "column"], sort=False)
    found = {"mean": cells["value"].mean(), "std": cells["value"].std(), "n": cells["value"].count()}
    return pd.DataFrame(found | {name: cells[name].sum() for name in totals})


def subtract(first: pd.DataFrame, second: pd.DataFrame, on: list[str]) -> pd.DataFrame:
    """The pairs of runs that agree in `on`, with the first's `value` minus the second's.

    Other columns that both have are the second's, and the first's end in `_first`.
    """
    pairs = second.merge(first, on=on, suffixes=("", "_first"))
    return pairs.assign(value=pairs["value_first"] - pairs["value"])


def t_quantile(freedom: Any) -> Any:
    """How many standard errors make half of a 95% interval."""
    # scipy.special imports in a third of the time of scipy.stats.
    from scipy.special import stdtrit

    return stdtrit(freedom, 1 - ALPHA / 2)


def t_tests(differences: pd.DataFrame, family: str) -> pd.DataFrame:
    """Add to summarised differences `margin`, half the 95% t interval, the two-sided `p`, and `p_holm`.

    The tests of one `family`, which is `row` or `column`, are corrected together. Too few pairs, or pairs
    without spread, get NaN.
    """
    from scipy.special import stdtr

    mean, std, n = (differences[name].astype(float) for name in ("mean", "std", "n"))
    error = (std / n**0.5).where((n >= FEWEST_PAIRS) & (std >= NO_SPREAD))
    p = 2 * stdtr(n - 1, -mean.abs() / error)
    p_holm = p.groupby(level=family, sort=False).transform(holm)
    return differences.assign(margin=t_quantile(n - 1) * error, p=p, p_holm=p_holm)


def holm(p_values: Any) -> Any:
    """Holm's step-down adjustment, as an array in the order given. NaN stands for no test."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)[: (~np.isnan(p)).sum()]
    adjusted = p.copy()
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def signed_rank_tests(differences: pd.DataFrame) -> pd.DataFrame:
    """Wilcoxon's two-sided test of each line's differences: `p_holm`, and `ahead` if their ranks favour +.

    Zeros are left out. p is exact even with ties, where scipy's is slow or, above 13 pairs, approximate.
    """
    # Rounded, so that differences which are equal but for their last digits tie. Doubled ranks are whole.
    differences = differences.round(6)
    ranks = (2 * differences.abs().where(differences != 0).rank(axis=1)).fillna(0).astype(int)
    plus, minus = (ranks.where(side, 0).sum(axis=1) for side in (differences > 0, differences < 0))
    p = []
    for line, smaller in zip(ranks.to_numpy(), np.minimum(plus, minus), strict=True):
        # The chance of each sum of positive ranks, if every sign is the toss of a coin.
        chances = np.eye(1, line.sum() + 1)[0]
        for rank in line:
            chances = (chances + np.roll(chances, rank)) / 2
        p.append(min(1.0, 2 * chances[: smaller + 1].sum()))
    return pd.DataFrame({"p_holm": holm(p), "ahead": plus > minus})
