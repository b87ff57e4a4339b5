"""The numbers behind the page's plots. Each has a bounded number of rows, however large the crowd."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Bools, Floats, Ints
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.crowds.groups import compare_pairs
from crowdbench.core.util.wording import counted
from crowdbench.userdata.review.agreement import votes_of
from crowdbench.userdata.review.annotators import Records
from crowdbench.userdata.review.inspection import Inspection
from crowdbench.userdata.review.names import fine_percent, percent

ROWS = 10
"""Of a list that is cut short."""
_ALL_ANNOTATORS, _WORST = 40, 20
_GRID = 12
_COMPARED = 24
_FEW = 5
"""A cell of a heat map that rests on fewer items stays blank."""


@dataclass(frozen=True)
class Bar:
    names: tuple[str, ...]
    text: str
    length: float
    """From 0 to 1."""


@dataclass(frozen=True)
class Interval:
    name: str
    estimate: float
    low: float
    high: float
    text: str
    aside: str
    chance: float | None = None
    flagged: bool = False


@dataclass(frozen=True)
class HeatMap:
    rows: list[str]
    columns: list[str]
    values: Floats
    """From 0 to 1, or NaN."""
    marks: list[int] | None = None
    """Each row's group, from 1, or 0."""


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
        list(own.items()) for own in votes_of(crowd.annotations, first.index.to_numpy(), crowd.class_names)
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
    indexs = np.searchsorted(edges, sizes, side="right") - 1
    rows = []
    for index, count in list(enumerate(np.bincount(indexs)))[indexs.min() :]:
        low, high = max(edges[index], values[0]), min(edges[index + 1] - 1, values[-1])
        rows.append((f"{low:,}" + f" to {high:,}" * int(high > low), int(count)))
    return _counts(rows, len(sizes))


def largest(names: Sequence[str], counts: Ints) -> list[Bar]:
    order = np.argsort(-counts, kind="stable")[: ROWS if len(counts) > _GRID else None]
    return _counts(((names[index], int(counts[index])) for index in order), int(counts.sum()))


def rate_histogram(records: Records) -> list[Bar]:
    """Empty where every annotator gets a row of the interval plot."""
    if len(ranked := records.ranked()) <= _ALL_ANNOTATORS:
        return []
    counts = np.histogram(records.rate[ranked], bins=10, range=(0, 1))[0]
    rows = [(f"{10 * step} to {10 * step + 10}%", int(count)) for step, count in enumerate(counts)]
    return _counts(rows[int(counts.nonzero()[0][0]) :], len(ranked))


def annotator_intervals(records: Records, names: Sequence[str], flagged: Bools) -> list[Interval | str]:
    """The flagged first, then from the worst. Of many annotators, a sentence stands for those in the middle."""

    def rows(chosen: Ints) -> list[Interval]:
        return [
            Interval(
                names[one],
                records.rate[one],
                records.low[one],
                records.high[one],
                percent(records.rate[one]),
                f"from {counted(records.checked[one], 'label')}",
                records.chance[one],
                flagged[one],
            )
            for one in chosen
        ]

    ranked = records.ranked()
    ranked = ranked[np.argsort(~flagged[ranked], kind="stable")]
    if len(ranked) <= _ALL_ANNOTATORS:
        return [*rows(ranked)]
    between = f"{counted(len(ranked) - _WORST - ROWS, 'more annotator')} in between"
    return [*rows(ranked[:_WORST]), between, *rows(ranked[-ROWS:])]


def _estimated(name: str, row: dict[str, float], aside: str) -> Interval:
    return Interval(name, row["estimate"], row["low"], row["high"], fine_percent(row["estimate"]), aside)


def acceptance_intervals(steps: list[dict[str, Any]]) -> list[Interval]:
    total = steps[-1]["items"]
    return [
        _estimated(
            f"Confidence ≥ {step['confidence']:g}",
            step["error_rate"],
            f"wrong of {counted(step['items'], 'item')} ({percent(step['items'] / total)})",
        )
        for step in steps
    ]


def proportion_intervals(proportions: dict[str, dict[str, float]]) -> list[Interval]:
    """Of many classes, the commonest."""
    ordered = sorted(proportions.items(), key=lambda pair: -pair[1]["estimate"])[:_WORST]
    return [
        _estimated(name, row, f"({fine_percent(row['low'])} to {fine_percent(row['high'])})")
        for name, row in ordered
    ]


def axis_end(rows: Iterable[Interval | str]) -> float:
    highest = max(row.high for row in rows if isinstance(row, Interval))
    return next(end for end in (0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 1) if end >= highest)


def recall_map(records: Records, names: Sequence[str], class_names: Sequence[str]) -> HeatMap | None:
    """The annotators with the lowest mean recall, on the classes that are missed most."""
    recall = np.where(records.met >= _FEW, records.recall(), np.nan)
    seen = ~np.isnan(recall)
    people, classes = np.flatnonzero(seen.any(axis=1)), np.flatnonzero(seen.any(axis=0))
    if len(classes) < 2:
        return None
    people = people[np.argsort(np.nanmean(recall[people], axis=1), kind="stable")[:_WORST]]
    classes = np.sort(classes[np.argsort(np.nanmean(recall[:, classes], axis=0), kind="stable")[:_GRID]])
    return HeatMap(
        [names[one] for one in people.tolist()],
        [class_names[one] for one in classes.tolist()],
        recall[np.ix_(people, classes)],
    )


def pair_map(inspection: Inspection, names: Sequence[str]) -> HeatMap | None:
    """Cohen's kappa among the members of the groups, which come first, and the busiest other annotators."""
    annotations = inspection.crowd.annotations
    group = np.zeros(annotations.num_annotators, dtype=np.int64)
    for number, members in enumerate(inspection.consensus.groups, 1):
        group[members] = number
    chosen = np.lexsort((-annotations.workloads(), group, group == 0))[:_COMPARED]
    pairs = compare_pairs(annotations, chosen)
    kappa = np.where(pairs.expected >= 4 * _FEW, pairs.kappa.clip(-1), np.nan)
    if len(kept := np.flatnonzero(~np.isnan(kappa).all(axis=1))) < 3:
        return None
    shown = [names[one] for one in chosen[kept].tolist()]
    return HeatMap(shown, shown, kappa[np.ix_(kept, kept)], group[chosen[kept]].tolist())


def confused_pairs(pairs: Floats, names: Sequence[str]) -> list[Bar]:
    disputes = np.triu(pairs, 1)
    first, second = disputes.nonzero()
    shares = disputes[first, second] / disputes.sum()
    return [
        Bar((names[first[index]], names[second[index]]), percent(shares[index]), shares[index] / shares.max())
        for index in np.argsort(-shares, kind="stable")[:ROWS]
    ]


def confusion_map(pairs: Floats, names: Sequence[str], order: Sequence[str] | None) -> HeatMap | None:
    """For each class, the shares of the other labels on its items. Of many classes, those most in dispute."""
    totals, disputes = pairs.sum(axis=1), np.triu(pairs, 1)
    shown = [int(index) for index in np.flatnonzero(totals)]
    if len(shown) > _GRID:
        worst = np.maximum(disputes.max(axis=0), disputes.max(axis=1))
        shown = sorted(sorted(shown, key=lambda index: -worst[index])[:_GRID])
    steps = {name: step for step, name in enumerate(order or ())}
    shown.sort(key=lambda index: steps.get(names[index], len(steps)))
    classes = [names[index] for index in shown]
    return (
        HeatMap(classes, classes, pairs[np.ix_(shown, shown)] / totals[shown, None])
        if len(shown) > 1
        else None
    )
