"""The numbers behind the page's plots. Each has a bounded number of rows, however large the crowd."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Floats, Ints
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.userdata.review.findings import percent

ROWS = 10
"""Of a list that is cut short."""
_ALL_ANNOTATORS, _WORST = 40, 20
_GRID = 12


@dataclass(frozen=True)
class Bar:
    names: tuple[str, ...]
    text: str
    length: float
    """From 0 to 1."""


def _counts(rows: Iterable[tuple[str, int]], total: int) -> list[Bar]:
    rows = list(rows)
    longest = max((count for _, count in rows), default=0) or 1
    return [Bar((name,), f"{count:,} ({percent(count / total)})", count / longest) for name, count in rows]


def vote_outcomes(items: pd.DataFrame, unanimous: int) -> list[Bar]:
    sizes, tied = items["labels"], int(items["tie"].sum())
    rows = {
        "Everyone agrees": unanimous,
        "One class leads": int((sizes > 1).sum()) - unanimous - tied,
        "Tied": tied,
        "One label only": int((sizes == 1).sum()),
        "No label": int((sizes == 0).sum()),
    }
    return _counts(((name, count) for name, count in rows.items() if count), len(items))


def doubtful_items(items: pd.DataFrame, crowd: Crowd) -> list[dict[Hashable, Any]]:
    """The first rows of items.csv that have labels and need something, with their votes as (class, count)."""
    first = items[items["needs"].notna() & (items["labels"] > 0)].head(ROWS)
    votes = [
        [
            (crowd.class_names[label], int(row[label]))
            for label in np.argsort(-row, kind="stable")
            if row[label]
        ]
        for row in crowd.annotations.select(first.index.to_numpy()).vote_counts()
    ]
    return [row | {"votes": own} for row, own in zip(first.to_dict("records"), votes, strict=True)]


def size_histogram(sizes: Ints) -> list[Bar]:
    """A bar for each size if there are few, and else for ranges that grow, since a few people do most."""
    values, counts = np.unique(sizes, return_counts=True)
    if len(values) <= ROWS:
        return _counts(
            ((f"{value:,}", int(count)) for value, count in zip(values, counts, strict=True)), len(sizes)
        )
    steps = (1, 2, 5) if values[-1] < 300 * max(values[0], 1) else (1, 3)
    edges = np.array([0, *(step * 10**power for power in range(10) for step in steps)])
    places = np.searchsorted(edges, sizes, side="right") - 1
    rows = []
    for place, count in list(enumerate(np.bincount(places)))[places.min() :]:
        low, high = max(edges[place], values[0]), min(edges[place + 1] - 1, values[-1])
        rows.append((f"{low:,}" + f" to {high:,}" * int(high > low), int(count)))
    return _counts(rows, len(sizes))


def largest(names: Sequence[str], counts: Ints) -> list[Bar]:
    order = np.argsort(-counts, kind="stable")[: ROWS if len(counts) > _GRID else None]
    return _counts(((names[place], int(counts[place])) for place in order), int(counts.sum()))


def accuracy_histogram(ranked: list[dict[str, Any]]) -> list[Bar]:
    """Empty where every annotator gets a row of the interval plot."""
    if len(ranked) <= _ALL_ANNOTATORS:
        return []
    counts = np.histogram([row["accuracy"] for row in ranked], bins=10, range=(0, 1))[0]
    rows = [(f"{10 * place} to {10 * place + 10}%", int(count)) for place, count in enumerate(counts)]
    return _counts(rows[int(counts.nonzero()[0][0]) :], len(ranked))


def interval_rows(ranked: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Worst first: all in one list, or the worst and the best in two."""
    rising = ranked[::-1]
    return [rising] if len(rising) <= _ALL_ANNOTATORS else [rising[:_WORST], rising[-ROWS:]]


def confused_pairs(pairs: Floats, names: Sequence[str]) -> list[Bar]:
    disputes = np.triu(pairs, 1)
    first, second = disputes.nonzero()
    shares = disputes[first, second] / disputes.sum()
    return [
        Bar((names[first[place]], names[second[place]]), percent(shares[place]), shares[place] / shares.max())
        for place in np.argsort(-shares, kind="stable")[:ROWS]
    ]


def confusion_grid(
    pairs: Floats, names: Sequence[str], order: Sequence[str] | None
) -> list[tuple[str, Floats]]:
    """For each class, the shares of the other labels on its items. Of many classes, those most in dispute."""
    totals, disputes = pairs.sum(axis=1), np.triu(pairs, 1)
    shown = [int(place) for place in np.flatnonzero(totals)]
    if len(shown) > _GRID:
        worst = np.maximum(disputes.max(axis=0), disputes.max(axis=1))
        shown = sorted(sorted(shown, key=lambda place: -worst[place])[:_GRID])
    steps = {name: step for step, name in enumerate(order or ())}
    shown.sort(key=lambda place: steps.get(names[place], len(steps)))
    return [(names[place], pairs[place, shown] / totals[place]) for place in shown]
