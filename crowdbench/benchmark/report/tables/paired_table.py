"""Paired differences over shared crowds, with intervals and corrected tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from crowdbench.benchmark.report.compare import stats
from crowdbench.benchmark.report.compare.boards import Board, Column, Row
from crowdbench.benchmark.report.compare.scores import ACCURACY, Score
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.cells import Numbers, Options
from crowdbench.benchmark.report.tables.layout import MISSING, Cell, Head, Line, Record, Table
from crowdbench.core.settings.shared import REAL

BY_ITEM = "Last, by item"
BY_ITEM_NOTE = (
    f"{BY_ITEM}: the same difference, tested over the test items in place of the seeds. "
    "Trust a lead that holds on both lines."
)
REAL_NOTE = "All seeds share a real crowd and its test set, so the seeds vary only the training."


def paired_tables(board: Board, options: Options) -> list[Table]:
    """The focus against the other rows and, along a sweep of its own settings, against itself."""
    tables = []
    for focus in (row for row in board.ranked if row.method == options.focus):
        if len(board.ranked) > 1:
            tables.append(_against_rows(board, focus, options))
        own = board.only(rows=[focus]).runs
        if board.axis and own["column_id"].nunique() == 1 and own["variant_id"].nunique() > 1:
            tables.append(_along_axis(board, focus, options))
    return tables


def trend_tables(board: Board, options: Options) -> list[Table]:
    """How much more the focus leads by at a sweep's first value than at its last."""
    if not board.axis or len(board.columns) < 2 or len(board.ranked) < 2:
        return []
    return [_between_ends(board, row, options) for row in board.ranked if row.method == options.focus]


def _leads(board: Board, focus: Row, score: Score, metric: str) -> pd.DataFrame:
    """The focus minus each other ranked row, on each crowd that they share."""
    runs = board.scored(score, metric).query("not ceiling")
    own = runs["row"].isin([focus])
    return stats.subtract(runs[own], runs[~own], ["column", "crowd"])


def _against_rows(board: Board, focus: Row, options: Options) -> Table:
    score, own = options.score, board.only(rows=[focus])
    pairs = {metric: _leads(board, focus, score, metric) for metric in options.metrics}
    table = _table(board, options, focus, board.columns, pairs, f"{focus.name} minus each other method")
    if {"best", "last"} <= set(options.metrics):
        drops = stats.subtract(own.scored(score, "last"), own.scored(score, "best"), ["column", "crowd"])
        # Best is a maximum over epochs, so a test against no difference would mean nothing.
        tests = stats.t_tests(stats.summarise(drops), "row").assign(p=math.nan, p_holm=math.nan)
        found = [(column, cells.by_index(tests).get((focus, column))) for column in board.columns]
        table.sections.append(
            [Line(("Its own Best", "Last"), [_cell(one, score, c.seeds) for c, one in found])]
        )
        against = Row(focus.method, "best", focus.title)
        table.records += [_record(board, c, focus, against, "last", score, one) for c, one in found if one]
    return captions.explained(table, board)


def _along_axis(board: Board, focus: Row, options: Options) -> Table:
    score, own = options.score, board.only(rows=[focus])
    # The preset's value is fixed in advance, unlike whichever value happened to score highest.
    base = min(own.columns, key=lambda column: len(own.specs[focus, column].display.changed))
    values, at_base = own.only(columns=[c for c in own.columns if c is not base]), own.only(columns=[base])
    pairs = {
        m: stats.subtract(values.scored(score, m), at_base.scored(score, m).drop(columns="column"), ["crowd"])
        for m in options.metrics
    }
    title = f"{focus.name} at each value minus at {base.heading}"
    table = _table(board, options, focus, values.columns, pairs, title, f"{board.axis}={base.heading}")
    return captions.explained(table, board)


def _between_ends(board: Board, focus: Row, options: Options) -> Table:
    # The ends are fixed in advance, unlike the two values whose leads happen to differ most.
    first, last, pairs, on = board.columns[0], board.columns[-1], {}, ["row", "seed"]
    for metric in options.metrics:
        start, end = (_leads(board.only(columns=[c]), focus, options.score, metric) for c in (first, last))
        pairs[metric] = stats.subtract(start[[*on, "column", "value"]], end[[*on, "value"]], on)
    title = f"{focus.name}'s lead at {first.heading} minus its lead at {last.heading}"
    table = _table(board, options, focus, [first], pairs, title)
    table.heads = [Head(first.group, f"{first.heading} minus {last.heading}")]
    table.records = [record | {"against_value": last.value} for record in table.records]
    return captions.explained(table, board)


def _table(
    board: Board,
    options: Options,
    focus: Row,
    columns: Sequence[Column],
    pairs: Mapping[str, pd.DataFrame],
    title: str,
    base: str = "",
) -> Table:
    """From each metric's paired differences: against the other rows, or else against the focus's own `base`."""
    score, summaries = options.score, {metric: stats.summarise(own) for metric, own in pairs.items()}
    if score is ACCURACY and "result" in pairs.get("last", ()):
        leads = [_over_items(own) for _, own in pairs["last"].groupby(["row", "column"], sort=False)]
        summaries[BY_ITEM] = pd.DataFrame(
            leads, summaries["last"].index, ["mean", "std", "n"], float
        ).dropna()
    tests = {
        name: cells.by_index(stats.t_tests(own, "row" if base else "column"))
        for name, own in summaries.items()
    }
    items, shown, records = tests.pop(BY_ITEM, {}), [], []
    for row in [focus] if base else [row for row in options.rows_for(board) if row != focus]:
        own = {m.title(): [_cell(tests[m].get((row, c)), score, c.seeds) for c in columns] for m in tests}
        if any((row, column) in items for column in columns):
            own[BY_ITEM] = [_cell(items.get((row, column)), score, seeds=0) for column in columns]
        shown += cells.lines(base or row.heading, own)
        records += [
            _record(board, column, focus, replace(row, label=base or row.label), metric, score, found)
            | _item_numbers(items.get((row, column)) if metric == "last" else None)
            for metric, column in product(tests, columns)
            if (found := tests[metric].get((row, column)))
        ]
    caption = captions.sentences(
        f"The mean difference in {captions.lower(score.title)} over seeds, with its 95% confidence interval.",
        "Lower is better." * (score.sign < 0),
        f"p is from a paired t test, with Holm's correction for the {'values' if base else 'methods in a column'}.",
        captions.epochs(score, options.metrics),
    )
    notes = [BY_ITEM_NOTE] * bool(items) + [REAL_NOTE] * (columns[0].spec.case == REAL)
    bold = f"significant, at p < {stats.ALPHA}"
    return Table(title, caption, ("Against", ""), cells.heads(columns), [shown], notes, records, bold)


def _over_items(pairs: pd.DataFrame) -> tuple[float, float, float]:
    """The mean, deviation and number of the test items' differences in percent, each averaged over the pairs.

    NaN unless every run has predictions, and all are of one test set.
    """
    stored = [run.predictions for run in (*pairs["result_first"], *pairs["result"])]
    if not all(stored) or len({own.test_set for own in stored}) != 1 or stored[0].items < 2:
        return math.nan, math.nan, math.nan
    right = np.array([own.right() for own in stored], dtype=float)
    leads = 100 * (right[: len(pairs)] - right[len(pairs) :]).mean(axis=0)
    return leads.mean(), leads.std(ddof=1), len(leads)


def _cell(found: Numbers | None, score: Score, seeds: int) -> Cell:
    if not found:
        return Cell(MISSING)
    text, partial = cells.fixed(found["mean"], score.digits, "+"), cells.share(found["n"], seeds)
    if math.isnan(found["margin"]):
        why = captions.TOO_FEW if found["n"] < stats.FEWEST_PAIRS else captions.NO_SPREAD
        return Cell(text, mark=captions.sentences(partial, why))
    mark = captions.sentences(partial, "" if math.isnan(found["p_holm"]) else cells.p_value(found["p_holm"]))
    return Cell(text, cells.fixed(found["margin"], score.digits), mark, found["p_holm"] < stats.ALPHA)


def _record(
    board: Board, column: Column, focus: Row, against: Row, metric: str, score: Score, found: Numbers
) -> Record:
    numbers: Record = {"against": against.method, "metric": metric, "difference": found["mean"]}
    numbers |= {"low": found["mean"] - found["margin"], "high": found["mean"] + found["margin"]}
    numbers |= {name: found[name] for name in ("n", "p", "p_holm")}
    return cells.record(
        board, column, focus, numbers | {"score": score.name, "against_variant": against.label}
    )


def _item_numbers(found: Numbers | None) -> Record:
    if not found or math.isnan(found["margin"]):
        return {}
    low, high = found["mean"] - found["margin"], found["mean"] + found["margin"]
    return {"items": found["n"], "items_low": low, "items_high": high, "items_p_holm": found["p_holm"]}
