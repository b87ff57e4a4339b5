"""Paired differences over shared crowds, with intervals and corrected tests."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.benchmark.report.compare import stats
from crowdbench.benchmark.report.compare.boards import Board, Column, Row
from crowdbench.benchmark.report.compare.scores import ACCURACY, Score
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.cells import Numbers, Options
from crowdbench.benchmark.report.tables.layout import MISSING, Cell, Head, Line, Record, Table
from crowdbench.core.settings.shared import REAL

TOO_FEW, NO_SPREAD = "too few", "no spread"
BY_ITEM = "Last, by item"

Tests = Mapping[str, Mapping[Any, Numbers]]
"""By metric or `BY_ITEM`, and then by row and column."""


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
    score, metrics = options.score_for(board), options.metrics_for(board)
    tests = _tests({m: _leads(board, focus, score, m) for m in metrics}, "column", score is ACCURACY)
    against = {row: (row.heading, row.method, row.label) for row in options.rows_for(board) if row != focus}
    title = f"{focus.name} minus each other method"
    table = _table(board, options, title, focus, against, board.columns, tests)
    if {"best", "last"} <= set(metrics):
        own = board.only(rows=[focus])
        drops = stats.subtract(own.scored(score, "last"), own.scored(score, "best"), ["column", "crowd"])
        # Best is a maximum over epochs, so a test against no difference would mean nothing.
        found = cells.by_index(
            stats.t_tests(stats.summarise(drops), "row").assign(p=math.nan, p_holm=math.nan)
        )
        shown = [_cell(found.get((focus, column)), score, column.seeds) for column in board.columns]
        table.sections.append([Line(("Its own Best", "Last"), shown)])
        table.records += [
            cells.record(
                board, column, focus, _numbers(found[focus, column], focus.method, "best", "last", score)
            )
            for column in board.columns
            if (focus, column) in found
        ]
    return _explain(table, board, options, "the methods in a column")


def _along_axis(board: Board, focus: Row, options: Options) -> Table:
    score, own = options.score_for(board), board.only(rows=[focus])
    # The preset's value is fixed in advance, unlike whichever value happened to score highest.
    base = min(own.columns, key=lambda column: len(own.specs[focus, column].display.changed))
    others = [column for column in own.columns if column is not base]
    values, at_base = own.only(columns=others), own.only(columns=[base])
    pairs = {
        m: stats.subtract(values.scored(score, m), at_base.scored(score, m).drop(columns="column"), ["crowd"])
        for m in options.metrics_for(board)
    }
    name, title = f"{board.axis}={base.heading}", f"{focus.name} at each value minus at {base.heading}"
    tests = _tests(pairs, "row", score is ACCURACY)
    table = _table(board, options, title, focus, {focus: (name, focus.method, name)}, others, tests)
    return _explain(table, board, options, "the values")


def _between_ends(board: Board, focus: Row, options: Options) -> Table:
    # The ends are fixed in advance, unlike the two values whose leads happen to differ most.
    score, first, last = options.score_for(board), board.columns[0], board.columns[-1]

    def change(metric: str) -> pd.DataFrame:
        ends = [_leads(board.only(columns=[end]), focus, score, metric) for end in (first, last)]
        return stats.subtract(
            ends[0][["row", "seed", "column", "value"]], ends[1][["row", "seed", "value"]], ["row", "seed"]
        )

    tests = _tests({metric: change(metric) for metric in options.metrics_for(board)}, "column", by_item=False)
    against = {row: (row.heading, row.method, row.label) for row in options.rows_for(board) if row != focus}
    title = f"{focus.name}'s lead at {first.heading} minus its lead at {last.heading}"
    table = _table(board, options, title, focus, against, [first], tests)
    table.heads = [Head(first.group, f"{first.heading} minus {last.heading}")]
    table.records = [record | {"against_value": last.value} for record in table.records]
    return _explain(table, board, options, "the methods")


def _tests(pairs: Mapping[str, pd.DataFrame], family: str, by_item: bool) -> Tests:
    found = {metric: stats.summarise(own) for metric, own in pairs.items()}
    if by_item and "last" in pairs:
        leads = [_over_items(own) for _, own in pairs["last"].groupby(["row", "column"], sort=False)]
        found[BY_ITEM] = pd.DataFrame(leads, found["last"].index, ["mean", "std", "n"], float).dropna()
    return {name: cells.by_index(stats.t_tests(own, family)) for name, own in found.items()}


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


def _table(
    board: Board,
    options: Options,
    title: str,
    focus: Row,
    against: Mapping[Row, tuple[str, str, str]],
    columns: Sequence[Column],
    tests: Tests,
) -> Table:
    """`against` gives each row's heading, and its method and variant as the CSV names them."""
    score, items, shown, records = options.score_for(board), tests.get(BY_ITEM, {}), [], []
    for row, (heading, method, variant) in against.items():
        own = {}
        for metric in options.metrics_for(board):
            own[metric.title()] = [_cell(tests[metric].get((row, c)), score, c.seeds) for c in columns]
            records += [
                cells.record(board, column, focus, _numbers(found, method, variant, metric, score))
                | _item_numbers(items.get((row, column)) if metric == "last" else None)
                for column in columns
                if (found := tests[metric].get((row, column)))
            ]
        if any((row, column) in items for column in columns):
            own[BY_ITEM] = [_cell(items.get((row, column)), score, seeds=0) for column in columns]
        shown += cells.lines(heading, own)
    return Table(
        f"{board.title}: {title}", "", ("Against", ""), cells.heads(columns), [shown], records=records
    )


def _cell(found: Numbers | None, score: Score, seeds: int) -> Cell:
    if not found:
        return Cell(MISSING)
    text, partial = cells.fixed(found["mean"], score.digits, "+"), cells.share(found["n"], seeds)
    if math.isnan(found["margin"]):
        return Cell(
            text, mark=captions.sentences(partial, TOO_FEW if found["n"] < stats.FEWEST_PAIRS else NO_SPREAD)
        )
    mark = captions.sentences(partial, "" if math.isnan(found["p_holm"]) else cells.p_value(found["p_holm"]))
    return Cell(text, cells.fixed(found["margin"], score.digits), mark, found["p_holm"] < stats.ALPHA)


def _numbers(found: Numbers, against: str, variant: str, metric: str, score: Score) -> Record:
    return {
        "against": against,
        "metric": metric,
        "difference": found["mean"],
        "low": found["mean"] - found["margin"],
        "high": found["mean"] + found["margin"],
        **{name: found[name] for name in ("n", "p", "p_holm")},
        "score": score.name,
        "against_variant": variant,
    }


def _item_numbers(found: Numbers | None) -> Record:
    if not found or math.isnan(found["margin"]):
        return {}
    low, high = found["mean"] - found["margin"], found["mean"] + found["margin"]
    return {"items": found["n"], "items_low": low, "items_high": high, "items_p_holm": found["p_holm"]}


def _explain(table: Table, board: Board, options: Options, family: str) -> Table:
    score = options.score_for(board)
    table.caption = captions.sentences(
        f"The mean difference in {captions.lower(score.title)} over seeds, with its 95% confidence interval.",
        "Lower is better." * (score.sign < 0),
        f"p is from a paired t test, with Holm's correction for {family}.",
        captions.epochs(score, options.metrics_for(board)),
    )
    found = [cell for line in table.lines for cell in line.cells]
    marks, by_item = (
        " ".join(cell.mark for cell in found),
        any(line.labels[-1] == BY_ITEM for line in table.lines),
    )
    key = {
        f"{BY_ITEM}: the same difference, tested over the test items in place of the seeds. "
        "Trust a lead that holds on both lines.": by_item,
        "[k/n]: only k of the column's n seeds have a crowd that both share.": "[" in marks,
        f"{MISSING}: no shared crowd with this score{', or no stored predictions' * by_item}.": Cell(MISSING)
        in found,
        f"{TOO_FEW}: too few seeds for an interval or a test, which need {stats.FEWEST_PAIRS}.": TOO_FEW
        in marks,
        f"{NO_SPREAD}: the differences are all the same, so a t test does not apply.": NO_SPREAD in marks,
        "All seeds share a real crowd and its test set, so the seeds vary only the training.": board.columns[
            0
        ].spec.case
        == REAL,
    }
    table.notes = [*captions.key(key), *captions.caveats(board)]
    table.hints, table.bold_means = list(board.hints), f"significant, at p < {stats.ALPHA}"
    return table
