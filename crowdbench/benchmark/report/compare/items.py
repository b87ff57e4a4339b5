"""Differences in accuracy as a mean over test items, from the runs' stored predictions."""

from collections.abc import Sequence

import numpy as np

from crowdbench.benchmark.report.compare import stats
from crowdbench.benchmark.report.compare.scores import Seed


def over_items(first: Sequence[Seed], second: Sequence[Seed]) -> stats.Difference | None:
    """First minus second at the last epoch, in percent, with each item's outcome averaged over shared crowds.

    None unless every such run has predictions, and all are of one test set.
    """
    theirs = {seed.crowd: seed for seed in second}
    runs = [own.runs[0] for seed in first if seed.crowd in theirs for own in (seed, theirs[seed.crowd])]
    stored = [run.predictions for run in runs if run.predictions]
    if len(stored) < len(runs) or len({own.test_set for own in stored}) != 1 or stored[0].items < 2:
        return None
    right = np.array([own.right() for own in stored], dtype=float)
    leads = 100 * (right[::2] - right[1::2]).mean(axis=0)
    return stats.t_test(stats.Summary(float(leads.mean()), float(leads.std(ddof=1)), len(leads)))
