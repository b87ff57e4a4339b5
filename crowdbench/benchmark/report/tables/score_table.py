"""The paper's table: methods down, data sets and cases across, and the focus's margin below."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from crowdbench.benchmark.report.compare import published, stats
from crowdbench.benchmark.report.compare.boards import Board, Column, Row, group_by
from crowdbench.benchmark.report.compare.gaps import split_gaps
from crowdbench.benchmark.report.compare.scores import ACCURACY, Score
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.cells import Options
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
    if not score.sign:
        rows = [row for row in rows if logs(board, row, score)]
    has_rivals = score.sign and any(row.method != options.focus for row in rows)
    focus = [row for row in rows if row.method == options.focus and has_rivals]
    beside = [
        column
        for column in board.columns
        if options.published and score is ACCURACY and not board.axis
        if published.published_scores(column.spec, "best")
    ]

    uneven = _rivals_differ(board, focus, score, metrics)
    legend = captions.Legend()
    heads: list[Head] = []
    stacks: list[dict[str, Stack]] = []
    for column, head in zip(board.columns, cells.heads(board, legend), strict=True):
        heads.append(head)
        stacks.append({metric: _ours(board, column, metric, focus, options, uneven) for metric in metrics})
        if column in beside:
            detail = f"paper {UNLIKE}" if _departures(column) else "paper"
            heads.append(replace(head, detail=detail, attached=True))
            stacks.append({metric: _theirs(board, column, metric, focus) for metric in metrics})

    def section(members: Sequence[Row], part: int) -> list[Line]:
        found = []
        for row in members:
            name = legend.row(row)
            if part:
                name = "M.I." if len(focus) == 1 else f"M.I. of {name}"
            own = {metric.title(): [stack[metric][part][row] for stack in stacks] for metric in metrics}
            found += cells.lines(name, own)
        return found

    ceilings = [row for row in board.rows if row.ceiling and (score.sign or logs(board, row, score))]
    sections = [own for own in (section(rows, 0), section(focus, 1), section(ceilings, 0)) if own]
    table = Table(f"{board.title}: {captions.lower(score.title)}", "", ("Method", ""), heads, sections)
    table.caption = captions.sentences(
        "Lower is better." if score.sign < 0 else "",
        captions.protocol(board, options.formal),
        captions.spread(board.columns),
        captions.epochs(score, metrics),
        f"M.I. is {focus[0].title}'s margin over the best other method: ↑ better, ↓ worse." if focus else "",
        "" if board.score is ACCURACY or not score.sign else "Methods are ranked (#) by Last.",
    )
    table.notes = [
        *cells.gap_notes(table.lines),
        *_mark_notes(table, options),
        *["(of n): the columns have different methods, and this margin is over the best of n others."]
        * uneven,
        *_published_notes(board, beside),
        *legend.notes,
        *captions.caveats(board),
    ]
    table.hints = list(board.hints)
    table.records = _records(board, [*rows, *ceilings], beside, options)
    return table


def logs(board: Board, row: Row, score: Score) -> bool:
    return any(seed.curve(score.curve) for column in board.columns for seed in column.seeds_of(row))


def _printed(found: Mapping[Row, stats.Summary], score: Score) -> dict[Row, float]:
    """Means as they are printed, with higher better, so that ties and margins agree with the page."""
    return {row: score.sign * round(summary.mean, score.digits) for row, summary in found.items()}


def _by_rank(board: Board) -> list[Row]:
    places = [
        stats.ranks(_printed(cells.summaries(column, board.ranked, board.score, "last"), board.score))
        for column in board.columns
    ]
    return sorted(board.ranked, key=lambda row: fmean(own.get(row, len(board.rows) + 1) for own in places))


def _rivals_differ(board: Board, focus: Sequence[Row], score: Score, metrics: Sequence[str]) -> bool:
    """Whether the focus's margins are over different methods in different cells."""
    present = [cells.summaries(column, board.ranked, score, m) for column in board.columns for m in metrics]
    rivals = {frozenset(found.keys() - focus) for found in present if found.keys() & focus}
    return len(rivals - {frozenset()}) > 1


def _ours(
    board: Board, column: Column, metric: str, focus: Sequence[Row], options: Options, uneven: bool
) -> Stack:
    score = options.score_for(board)
    found = cells.summaries(column, board.rows, score, metric)
    shown = {
        row: cells.summary_cell(column, column.pools.get(row), found.get(row), score.digits)
        for row in board.rows
    }
    means = _printed({row: summary for row, summary in found.items() if not row.ceiling}, score)
    if len(means) > 1 and score.sign:
        standings = _standings(column, found, score, metric) if options.mark_ties else {}
        for row, mean in means.items():
            ranked = board.score is not ACCURACY and metric == "last"
            place = f"#{1 + sum(other > mean for other in means.values())}" if ranked else ""
            mark = captions.sentences(shown[row].mark, place, MARKS.get(standings.get(row, ""), ""))
            shown[row] = replace(shown[row], bold=mean == max(means.values()), mark=mark)

    margins = {}
    for row in focus:
        rivals = {other: mean for other, mean in means.items() if other.method != row.method}
        if row not in means or not rivals:
            margins[row] = Cell()
            continue
        best = max(rivals, key=rivals.__getitem__)
        whole = found[row].n == found[best].n == len(column.seeds)
        mark = captions.sentences("" if whole else INCOMPLETE, f"(of {len(rivals)})" * uneven)
        margins[row] = _margin(means[row] - rivals[best], score.digits, mark)
    return shown, margins


def _margin(lead: float, digits: int, mark: str = "") -> Cell:
    arrow = "↑" if lead > 0 else "↓" if lead < 0 else ""
    return Cell(arrow + cells.fixed(abs(lead), digits), mark=mark)


def _standings(
    column: Column, found: Mapping[Row, stats.Summary], score: Score, metric: str
) -> dict[Row, str]:
    """How each ranked row stands against the column's top score."""
    means = _printed({row: summary for row, summary in found.items() if not row.ceiling}, score)
    if len(means) < 2:
        return {}
    top = max(means, key=lambda row: score.sign * found[row].mean)
    values = {row: column.values(row, score, metric) for row in means}
    differences = stats.compare(values.pop(top), values)

    def standing(row: Row) -> str:
        if means[row] == means[top]:
            return "top"
        if row not in differences or (p := differences[row].p_holm) is None:
            return "untested"
        # With missing seeds, a lower mean can belong to the winner on the crowds that both have.
        return "worse" if p < stats.ALPHA and score.sign * differences[row].mean > 0 else "tied"

    return {row: standing(row) for row in means}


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


def _mark_notes(table: Table, options: Options) -> list[str]:
    marks = "".join(cell.mark for line in table.lines for cell in line.cells)
    notes = {
        f"{INCOMPLETE}: one of the two means lacks some seeds.": INCOMPLETE in marks,
        f"{TIED}: not distinguishable from the top score (paired t test over shared crowds, Holm-corrected "
        f"within the column, p ≥ {stats.ALPHA}).": options.mark_ties,
        f"{UNTESTED}: too few seeds to tell. A test needs {stats.FEWEST_PAIRS} shared crowds, "
        "and differences that vary.": UNTESTED in marks,
    }
    return [note for note, used in notes.items() if used]


def _departures(column: Column) -> list[str]:
    """The ways in which the column's protocol departs from the paper's."""
    specs = [pool.spec for row, pool in column.pools.items() if row.method in PAPER_METHODS] or [column.spec]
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
    unlike = group_by(beside, lambda column: "; ".join(_departures(column)))
    return [
        f"paper: as published ({published.SOURCE}); its top score and M.I. are among its seven methods.",
        *(
            f"{UNLIKE}: not like for like on {captions.name_columns(columns, board.columns)}: {reasons}."
            for reasons, columns in unlike.items()
            if reasons
        ),
    ]


def _records(board: Board, rows: Sequence[Row], beside: Sequence[Column], options: Options) -> list[Record]:
    score, records = options.score_for(board), []
    for column in board.columns:
        found = {m: cells.summaries(column, rows, score, m) for m in options.metrics_for(board)}
        standings = {m: _standings(column, found[m], score, m) for m in found if options.mark_ties}
        for row in (row for row in rows if row in column.pools):
            pool = column.pools[row]
            for metric in found:
                summary = found[metric].get(row)
                if summary is None and pool.seeds:
                    continue
                numbers: Record = {"metric": metric, **cells.summary_numbers(column, pool, summary)}
                record = cells.record(board, column, row, {**numbers, "score": score.name})
                if options.mark_ties:
                    record["against_top"] = standings[metric].get(row)
                if options.published:
                    theirs = published.published_scores(column.spec, metric) if column in beside else {}
                    record["published_mean"], record["published_std"] = theirs.get(row.method, (None, None))
                    reasons = _departures(column) if row.method in theirs else []
                    record["not_like_for_like"] = "; ".join(reasons)
                records.append(record)
    return records
