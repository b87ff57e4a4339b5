"""The paper's table: methods down, data sets and cases across, and the focus's margin below."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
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

TIED, UNTESTED, INCOMPLETE = "≈", "?", "†"
MARKS = {"tied": TIED, "untested": UNTESTED}

# The cells of one printed column and metric: by row, then the margins by the focus's row.
Stack = tuple[dict[Row, Cell], dict[Row, Cell]]


def score_tables(boards: Sequence[Board], options: Options) -> tuple[list[Table], list[Table]]:
    """A table for each board; and, with Last alone, those of the methods that lack most of their columns."""
    parts = [split_gaps(board, options.focus) for board in boards]
    brief = replace(options, metrics=options.metrics or ("last",))
    return [score_table(main, options) for main, _ in parts], [score_table(w, brief) for _, w in parts if w]


def score_table(board: Board, options: Options) -> Table:
    score, metrics = options.score_for(board), options.metrics_for(board)
    rows = options.rows_for(board) if board.score is ACCURACY else _by_rank(board)
    ceilings = [row for row in board.rows if row.ceiling]
    if not score.sign:
        rows, ceilings = (
            [row for row in own if row in logging_rows(board, score)] for own in (rows, ceilings)
        )
    has_rivals = score.sign and any(row.method != options.focus for row in rows)
    focus = [row for row in rows if row.method == options.focus and has_rivals]
    compared = options.published and score is ACCURACY and not board.axis
    beside = [
        column for column in board.columns if compared and published.published_scores(column.spec, "best")
    ]

    found = {metric: _numbers(board, score, metric, options.mark_ties) for metric in metrics}
    present = [
        {row for row in own if own[row]["n"] and not row.ceiling}
        for m in metrics
        for own in found[m].values()
    ]
    # Whether the focus's margins are over different methods in different cells.
    uneven = len({frozenset(own - {*focus}) for own in present if own & {*focus}} - {frozenset()}) > 1
    heads: list[Head] = []
    stacks: list[dict[str, Stack]] = []
    for column, head in zip(board.columns, cells.heads(board.columns), strict=True):
        heads.append(head)
        stacks.append({m: _ours(board, found[m][column], score, m, focus, uneven) for m in metrics})
        if column in beside:
            heads.append(
                replace(
                    head, detail=f"paper {UNLIKE}" if _departures(board, column) else "paper", attached=True
                )
            )
            stacks.append({metric: _theirs(board, column, metric, focus) for metric in metrics})

    def section(members: Sequence[Row], part: int) -> list[Line]:
        shown = []
        for row in members:
            name = ("M.I." if len(focus) == 1 else f"M.I. of {row.name}") if part else row.heading
            shown += cells.lines(
                name, {m.title(): [stack[m][part][row] for stack in stacks] for m in metrics}
            )
        return shown

    sections = [own for own in (section(rows, 0), section(focus, 1), section(ceilings, 0)) if own]
    table = Table(f"{board.title}: {captions.lower(score.title)}", "", ("Method", ""), heads, sections)
    table.caption = captions.sentences(
        "Lower is better." * (score.sign < 0),
        captions.spread(board.columns),
        captions.epochs(score, metrics),
        f"M.I. is {focus[0].title}'s margin over the best other method." if focus else "",
    )
    marks = "".join(cell.mark for line in table.lines for cell in line.cells)
    key = {
        "#: the rank by Last.": "#" in marks,
        f"{INCOMPLETE}: one of the two means lacks some seeds.": INCOMPLETE in marks,
        f"{TIED}: not significantly different from the top score (paired t test with Holm's correction, "
        f"p ≥ {stats.ALPHA}).": options.mark_ties,
        f"{UNTESTED}: too few shared seeds for a test, or differences that do not vary.": UNTESTED in marks,
        "(of n): the columns have different methods, and this margin is over the best of n others.": uneven,
    }
    table.notes = [
        *cells.gap_notes(table.lines),
        *captions.key(key),
        *_published_notes(board, beside),
        *captions.caveats(board),
    ]
    table.hints = list(board.hints)
    table.records = [
        _record(board, column, row, metric, own, column in beside, options)
        for column in board.columns
        for row in (*rows, *ceilings)
        for metric in metrics
        if (own := found[metric][column].get(row)) and (own["n"] or not own["finished"])
    ]
    return table


def logging_rows(board: Board, score: Score) -> set[Row]:
    return {
        row
        for row, curves in zip(board.runs["row"], board.runs["curves"], strict=True)
        if score.curve in curves
    }


def _by_rank(board: Board) -> list[Row]:
    merit = board.summary(board.score.of(board.runs), board.score)["merit"]
    ranks = merit.groupby(level="column", sort=False).rank(ascending=False).dropna().to_dict()
    return sorted(
        board.ranked, key=lambda row: sum(ranks.get((row, c), len(board.rows) + 1) for c in board.columns)
    )


def _numbers(board: Board, score: Score, metric: str, mark_ties: bool) -> dict[Column, dict[Row, Numbers]]:
    summary = board.summary(score.of(board.runs, metric), score)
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
    top = pd.Series(
        [cell in tops for cell in zip(runs["row"], runs["column"], strict=True)], runs.index, bool
    )
    pairs = stats.subtract(runs[top], runs[~top], ["column", "crowd"])
    tests = cells.by_index(stats.t_tests(stats.summarise(pairs), "column").dropna(subset="p"))

    def standing(cell: Any, rank: float) -> str | None:
        if not rank > 1:
            return "top" if rank == 1 else None
        if cell not in tests:
            return "untested"
        # With missing seeds, a lower mean can belong to the winner on the crowds that both have.
        return (
            "worse"
            if tests[cell]["p_holm"] < stats.ALPHA and score.sign * tests[cell]["mean"] > 0
            else "tied"
        )

    return [standing(cell, rank) for cell, rank in summary["rank"].items()]


def _ours(
    board: Board, found: Mapping[Row, Numbers], score: Score, metric: str, focus: Sequence[Row], uneven: bool
) -> Stack:
    shown = {row: cells.summary_cell(found.get(row), score.digits) for row in board.rows}
    ranked = {row: found[row] for row in board.rows if row in found and found[row]["rank"] >= 1}
    for row, own in ranked.items():
        rank = f"#{own['rank']:.0f}" * (board.score is not ACCURACY and metric == "last")
        shown[row] = replace(
            shown[row], mark=captions.sentences(shown[row].mark, rank, MARKS.get(own["against_top"], ""))
        )

    margins = dict.fromkeys(focus, Cell())
    for row in focus:
        if row in ranked and (rivals := [own for other, own in ranked.items() if other.method != row.method]):
            own, best = ranked[row], max(rivals, key=lambda rival: rival["merit"])
            whole = own["n"] == best["n"] == own["seeds"]
            mark = captions.sentences("" if whole else INCOMPLETE, f"(of {len(rivals)})" * uneven)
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
    specs = [
        spec for (row, own), spec in board.specs.items() if own is column and row.method in PAPER_METHODS
    ]
    specs = specs or [column.spec]
    presets = sorted({spec.display.preset for spec in specs} - {"paper"})
    reasons = {
        "the noise rates are ours, since the paper's are not available": column.spec.case != REAL,
        f"ours use the {' and '.join(presets)} preset": bool(presets),
        "the authors' settings are known only for CIFAR-10N": column.spec.dataset != "cifar10n",
        "settings were changed from the preset": any(s.display.changed or s.tag for s in specs),
    }
    return [reason for reason, applies in reasons.items() if applies]


def _published_notes(board: Board, beside: Sequence[Column]) -> list[str]:
    if not beside:
        return []
    unlike = group_by(beside, lambda column: "; ".join(_departures(board, column)))
    return [
        f"paper: as published ({published.SOURCE}); its top score and M.I. are among its seven methods.",
        *(
            f"{UNLIKE}: not like for like on {captions.name_columns(columns, board.columns)}: {reasons}."
            for reasons, columns in unlike.items()
            if reasons
        ),
    ]


def _record(
    board: Board, column: Column, row: Row, metric: str, found: Numbers, beside: bool, options: Options
) -> Record:
    numbers = {"metric": metric, **cells.summary_numbers(found), "score": options.score_for(board).name}
    record = cells.record(board, column, row, numbers)
    if options.mark_ties:
        record["against_top"] = found["against_top"]
    if options.published:
        theirs = published.published_scores(column.spec, metric) if beside else {}
        record["published_mean"], record["published_std"] = theirs.get(row.method, (None, None))
        record["not_like_for_like"] = "; ".join(_departures(board, column) if row.method in theirs else [])
    return record
