"""The paper's table: methods down, data sets and cases across, and the focus's margin below."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from crowdbench.benchmark.report.compare import published, stats
from crowdbench.benchmark.report.compare.boards import Board, Column, Row, split_gaps
from crowdbench.benchmark.report.compare.naming import group_by
from crowdbench.benchmark.report.compare.scores import ACCURACY, Score
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.cells import Numbers, Options
from crowdbench.benchmark.report.tables.layout import UNLIKE, Cell, Head, Line, Record, Table
from crowdbench.core.settings.shared import REAL
from crowdbench.engine.plugins.lineup import PAPER_METHODS

MARKS = {"tied": captions.TIED, "untested": captions.UNTESTED}

# The cells of one printed column and metric: by row, then the margins by the focus's row.
Stack = tuple[dict[Row, Cell], dict[Row, Cell]]


def score_tables(boards: Sequence[Board], options: Options) -> tuple[list[Table], list[Table]]:
    """A table for each board; and, with Last alone, those of the methods that lack most of their columns."""
    parts = [split_gaps(board, options.focus) for board in boards]
    brief = replace(options, metrics=options.metrics or ("last",))
    return [score_table(main, options) for main, _ in parts], [score_table(w, brief) for _, w in parts if w]


def score_table(board: Board, options: Options) -> Table:
    options = options.on(board)
    score, metrics = options.score, options.metrics
    listed = board.rows if score.sign else logging_rows(board, score)
    ranked = options.rows_for(board) if board.score is ACCURACY else _by_rank(board)
    rows, ceilings = [row for row in ranked if row in listed], [row for row in listed if row.ceiling]
    has_rivals = score.sign and any(row.method != options.focus for row in rows)
    focus = [row for row in rows if row.method == options.focus and has_rivals]
    compared = options.published and score is ACCURACY and not board.axis
    beside = [c for c in board.columns if compared and published.published_scores(c.spec, "best")]

    found = {metric: _numbers(board, score, metric, options.mark_ties) for metric in metrics}
    stacked = [own for metric in metrics for own in found[metric].values()]
    present = [{row for row in own if own[row]["n"] and not row.ceiling} for own in stacked]
    # Whether the focus's margins are over different methods in different cells.
    uneven = len({frozenset(own - {*focus}) for own in present if own & {*focus}} - {frozenset()}) > 1
    heads, stacks = list[Head](), list[dict[str, Stack]]()
    for column, head in zip(board.columns, cells.heads(board.columns), strict=True):
        heads.append(head)
        stacks.append({m: _ours(board, found[m][column], score, m, focus, uneven) for m in metrics})
        if column in beside:
            detail = f"paper {UNLIKE}" if _departures(board, column) else "paper"
            heads.append(replace(head, detail=detail, attached=True))
            stacks.append({metric: _theirs(board, column, metric, focus) for metric in metrics})

    def lines(row: Row, part: int) -> list[Line]:
        name = ("M.I." if len(focus) == 1 else f"M.I. of {row.name}") if part else row.heading
        return cells.lines(name, {m.title(): [stack[m][part][row] for stack in stacks] for m in metrics})

    parts = (rows, 0), (focus, 1), (ceilings, 0)
    sections = [[line for row in members for line in lines(row, part)] for members, part in parts if members]
    caption = captions.sentences(
        "Lower is better." * (score.sign < 0),
        captions.spread(board.columns),
        captions.epochs(score, metrics),
        f"M.I. is {focus[0].title}'s margin over the best other method." if focus else "",
    )
    notes = list(_published_notes(board, beside))
    records = [
        _record(board, column, row, metric, own, column in beside, options)
        for column, row, metric in product(board.columns, (*rows, *ceilings), metrics)
        if (own := found[metric][column].get(row)) and (own["n"] or not own["finished"])
    ]
    table = Table(captions.lower(score.title), caption, ("Method", ""), heads, sections, notes, records)
    return captions.explained(table, board)


def logging_rows(board: Board, score: Score) -> list[Row]:
    logging = set(board.runs["row"][[score.curve in curves for curves in board.runs["curves"]]])
    return [row for row in board.rows if row in logging]


def _by_rank(board: Board) -> list[Row]:
    merit, last = board.summary(board.score)["merit"], len(board.rows) + 1
    ranks = merit.groupby(level="column", sort=False).rank(ascending=False).dropna().to_dict()
    return sorted(board.ranked, key=lambda row: sum(ranks.get((row, c), last) for c in board.columns))


def _numbers(board: Board, score: Score, metric: str, mark_ties: bool) -> dict[Column, dict[Row, Numbers]]:
    summary = board.summary(score, metric)
    summary["against_top"] = _against_top(board, summary, score, metric) if mark_ties else None
    found: dict[Column, dict[Row, Numbers]] = {column: {} for column in board.columns}
    for (row, column), numbers in cells.by_index(summary).items():
        found[column][row] = numbers
    return found


def _against_top(board: Board, summary: pd.DataFrame, score: Score, metric: str) -> list[str | None]:
    """How each cell stands against its column's top score."""
    ranked = summary.dropna(subset="rank")
    tops = set((score.sign * ranked["mean"]).groupby(level="column", sort=False).idxmax())
    runs = board.scored(score, metric).query("not ceiling")
    top = pd.MultiIndex.from_frame(runs[["row", "column"]]).isin(tops)
    pairs = stats.subtract(runs[top], runs[~top], ["column", "crowd"])
    tests = cells.by_index(stats.t_tests(stats.summarise(pairs), "column").dropna(subset="p"))

    def standing(cell: Any, rank: float) -> str | None:
        if not rank > 1:
            return "top" if rank == 1 else None
        if cell not in tests:
            return "untested"
        # With missing seeds, a lower mean can belong to the winner on the crowds that both have.
        behind = score.sign * tests[cell]["mean"] > 0
        return "worse" if behind and tests[cell]["p_holm"] < stats.ALPHA else "tied"

    return [standing(cell, rank) for cell, rank in summary["rank"].items()]


def _ours(
    board: Board, found: Mapping[Row, Numbers], score: Score, metric: str, focus: Sequence[Row], uneven: bool
) -> Stack:
    shown = {row: cells.summary_cell(found.get(row), score.digits) for row in board.rows}
    ranked = {row: found[row] for row in board.rows if row in found and found[row]["rank"] >= 1}
    for row, own in ranked.items():
        rank = f"#{own['rank']:.0f}" * (board.score is not ACCURACY and metric == "last")
        mark = captions.sentences(shown[row].mark, rank, MARKS.get(own["against_top"], ""))
        shown[row] = replace(shown[row], mark=mark)

    margins = dict.fromkeys(focus, Cell())
    for row in focus:
        if row in ranked and (rivals := [own for other, own in ranked.items() if other.method != row.method]):
            own, best = ranked[row], max(rivals, key=lambda rival: rival["merit"])
            whole = own["n"] == best["n"] == own["seeds"]
            mark = captions.sentences("" if whole else captions.INCOMPLETE, f"(of {len(rivals)})" * uneven)
            margins[row] = _margin(own["merit"] - best["merit"], score.digits, mark)
    return shown, margins


def _margin(lead: float, digits: int, mark: str = "") -> Cell:
    arrow = "↑" if lead > 0 else "↓" if lead < 0 else ""
    return Cell(arrow + cells.fixed(abs(lead), digits), mark=mark)


def _theirs(board: Board, column: Column, metric: str, focus: Sequence[Row]) -> Stack:
    numbers = published.published_scores(column.spec, metric)
    shown, margins = dict.fromkeys(board.rows, Cell()), dict.fromkeys(focus, Cell())
    for row in board.rows:
        if row.method in numbers:
            mean, std = numbers[row.method]
            lead = mean - max(other for method, (other, _) in numbers.items() if method != row.method)
            shown[row] = Cell(f"{mean:.2f}", f"{std:.2f}", bold=lead >= 0)
            margins[row] = _margin(lead, 2)
    return shown, margins


def _departures(board: Board, column: Column) -> list[str]:
    """The ways in which the column's protocol departs from the paper's."""
    ours = [cell for cell in board.specs if cell[1] is column and cell[0].method in PAPER_METHODS]
    specs = [board.specs[cell] for cell in ours] or [column.spec]
    presets = sorted({spec.display.preset for spec in specs} - {"paper"})
    reasons = {
        "the noise rates are ours, since the paper's are not available": column.spec.case != REAL,
        f"ours use the {' and '.join(presets)} preset": bool(presets),
        "the authors' settings are known only for CIFAR-10N": column.spec.dataset != "cifar10n",
        "settings were changed from the preset": any(s.display.changed or s.tag for s in specs),
    }
    return [reason for reason, applies in reasons.items() if applies]


def _published_notes(board: Board, beside: Sequence[Column]) -> Iterator[str]:
    if beside:
        yield f"paper: as published ({published.SOURCE}); its top score and M.I. are among its seven methods."
    for why, columns in group_by(beside, lambda column: "; ".join(_departures(board, column))).items():
        if why:
            yield f"{UNLIKE}: not like for like on {captions.name_columns(columns, board.columns)}: {why}."


def _record(
    board: Board, column: Column, row: Row, metric: str, found: Numbers, beside: bool, options: Options
) -> Record:
    numbers = {"metric": metric, **cells.summary_numbers(found), "score": options.score.name}
    record = cells.record(board, column, row, numbers)
    if options.mark_ties:
        record["against_top"] = found["against_top"]
    if options.published:
        theirs = published.published_scores(column.spec, metric) if beside else {}
        record["published_mean"], record["published_std"] = theirs.get(row.method, (None, None))
        record["not_like_for_like"] = "; ".join(_departures(board, column) if row.method in theirs else [])
    return record
