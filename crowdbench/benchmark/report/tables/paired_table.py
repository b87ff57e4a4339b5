"""Paired differences over shared crowds, with intervals and corrected tests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from crowdbench.benchmark.report.compare import stats
from crowdbench.benchmark.report.compare.boards import Board, Column, Row
from crowdbench.benchmark.report.compare.items import over_items
from crowdbench.benchmark.report.compare.scores import ACCURACY, Score
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.cells import Options
from crowdbench.benchmark.report.tables.layout import MISSING, Cell, Head, Line, Record, Table
from crowdbench.core.settings.shared import REAL

TOO_FEW, NO_SPREAD = "too few", "no spread"
BY_ITEM = "Last, by item"


def paired_tables(board: Board, options: Options) -> list[Table]:
    """The focus against the other rows and, along a sweep of its own settings, against itself."""
    tables = []
    for focus in (row for row in board.ranked if row.method == options.focus):
        if len(board.ranked) > 1:
            tables.append(_against_rows(board, focus, options))
        specs = [column.pools[focus].spec for column in board.columns if focus in column.pools]
        if board.axis and len({s.column_id for s in specs}) == 1 and len({s.variant_id for s in specs}) > 1:
            tables.append(_along_axis(board, focus, options))
    return tables


def trend_tables(board: Board, options: Options) -> list[Table]:
    """How much more the focus leads by at a sweep's first value than at its last."""
    if not board.axis or len(board.columns) < 2 or len(board.ranked) < 2:
        return []
    return [_between_ends(board, row, options) for row in board.ranked if row.method == options.focus]


def _against_rows(board: Board, focus: Row, options: Options) -> Table:
    score, metrics = options.score_for(board), options.metrics_for(board)
    others = [row for row in options.rows_for(board) if row != focus]
    found = {
        (column, metric): stats.compare(
            column.values(focus, score, metric),
            {row: column.values(row, score, metric) for row in others},
        )
        for column in board.columns
        for metric in metrics
    }
    by_item = {
        column: stats.corrected(
            {row: over_items(column.seeds_of(focus), column.seeds_of(row)) for row in others}
        )
        for column in board.columns
        if score is ACCURACY and "last" in metrics
    }
    legend, shown, records = captions.Legend(), [], []
    for row in others:
        own = {m: [(column, found[column, m].get(row)) for column in board.columns] for m in metrics}
        items = {column: family.get(row) for column, family in by_item.items()}
        printed = {m.title(): _cells(own[m], score) for m in metrics}
        shown += cells.lines(legend.row(row), printed | _item_line(items, score))
        records += [
            _record(board, column, focus, score, metric, difference, row.method, row.label)
            | _item_record(items.get(column) if metric == "last" else None)
            for metric in metrics
            for column, difference in own[metric]
            if difference
        ]
    sections = [shown]
    if {"best", "last"} <= set(metrics):
        drops = [(column, _drop(column, focus, score)) for column in board.columns]
        sections.append([Line(("Its own Best", "Last"), _cells(drops, score))])
        records += [_record(board, c, focus, score, "last", d, focus.method, "best") for c, d in drops if d]
    title = f"{board.title}: {focus.name} minus each other method"
    table = Table(title, "", ("Against", ""), cells.heads(board, legend), sections, legend.notes, records)
    return _explain(table, board, options, "over the methods in a column, for each kind of row")


def _drop(column: Column, row: Row, score: Score) -> stats.Difference | None:
    """Last minus Best. Best is a maximum over epochs, so a test against no difference would mean nothing."""
    found = stats.paired(column.values(row, score, "last"), column.values(row, score, "best"))
    return replace(found, p=None) if found else None


def _along_axis(board: Board, focus: Row, options: Options) -> Table:
    score, metrics = options.score_for(board), options.metrics_for(board)
    columns = [column for column in board.columns if focus in column.pools]
    # The preset's value is fixed in advance, unlike whichever value happened to score highest.
    base = min(columns, key=lambda column: len(column.pools[focus].spec.display.changed))
    against = f"{board.axis}={base.heading}"
    shown, records = {}, []
    for metric in metrics:
        others = {column: column.values(focus, score, metric) for column in columns if column is not base}
        found = {
            column: replace(own, mean=-own.mean)
            for column, own in stats.compare(base.values(focus, score, metric), others).items()
        }
        shown[metric.title()] = _cells([(column, found.get(column)) for column in others], score)
        items: dict[Column, stats.Difference] = {}
        if score is ACCURACY and metric == "last":
            items = stats.corrected({c: over_items(c.seeds_of(focus), base.seeds_of(focus)) for c in others})
            shown |= _item_line({column: items.get(column) for column in others}, score)
        records += [
            _record(board, c, focus, score, metric, found[c], focus.method, against)
            | _item_record(items.get(c))
            for c in found
        ]
    legend = captions.Legend()
    heads = [head for head, c in zip(cells.heads(board, legend), board.columns, strict=True) if c in others]
    title = f"{board.title}: {focus.name} at each value minus at {base.heading}"
    table = Table(title, "", ("Against", ""), heads, [cells.lines(against, shown)], legend.notes, records)
    return _explain(table, board, options, "over the values, for each kind of row")


def _leads(column: Column, focus: Row, other: Row, score: Score, metric: str) -> dict[int, float]:
    """The focus minus the other on each crowd that they share, by the crowd's seed."""
    ours, theirs = (column.values(row, score, metric) for row in (focus, other))
    return {
        seed.runs[0].spec.seed: ours[seed.crowd] - theirs[seed.crowd]
        for seed in column.seeds_of(focus)
        if seed.crowd in ours and seed.crowd in theirs
    }


def _between_ends(board: Board, focus: Row, options: Options) -> Table:
    score, metrics = options.score_for(board), options.metrics_for(board)
    # The ends are fixed in advance, unlike the two values whose leads happen to differ most.
    first, last = board.columns[0], board.columns[-1]
    others = [row for row in options.rows_for(board) if row != focus]

    def change(row: Row, metric: str) -> stats.Difference | None:
        return stats.paired(*(_leads(end, focus, row, score, metric) for end in (first, last)))

    found = {metric: stats.corrected({row: change(row, metric) for row in others}) for metric in metrics}
    legend, shown, records = captions.Legend(), [], []
    for row in others:
        shown += cells.lines(
            legend.row(row), {m.title(): _cells([(first, found[m].get(row))], score) for m in metrics}
        )
        records += [
            _record(board, first, focus, score, m, found[m][row], row.method, row.label)
            | {"against_value": last.value}
            for m in metrics
            if row in found[m]
        ]
    heads = [Head(first.group, f"{first.heading} minus {last.heading}")]
    title = f"{board.title}: {focus.name}'s lead at {first.heading} minus its lead at {last.heading}"
    table = Table(title, "", ("Against", ""), heads, [shown], legend.notes, records)
    return _explain(table, board, options, "over the methods, for each kind of row", pairs="seeds")


def _cells(
    differences: Sequence[tuple[Column, stats.Difference | None]], score: Score, seeds: bool = True
) -> list[Cell]:
    found = []
    for column, difference in differences:
        if difference is None:
            found.append(Cell(MISSING))
            continue
        text = cells.fixed(difference.mean, score.digits, "+")
        partial = (
            f"[{difference.n}/{len(column.seeds)}]" if seeds and difference.n < len(column.seeds) else ""
        )
        if difference.margin is None:
            why = TOO_FEW if difference.n < stats.FEWEST_PAIRS else NO_SPREAD
            found.append(Cell(text, mark=captions.sentences(partial, why)))
        elif difference.p_holm is None:
            found.append(Cell(text, cells.fixed(difference.margin, score.digits), partial))
        else:
            p = "p<0.001" if difference.p_holm < 0.001 else f"p={difference.p_holm:.3f}"
            margin = cells.fixed(difference.margin, score.digits)
            found.append(Cell(text, margin, captions.sentences(partial, p), difference.p_holm < stats.ALPHA))
    return found


def _item_line(items: Mapping[Column, stats.Difference | None], score: Score) -> dict[str, list[Cell]]:
    return {BY_ITEM: _cells(list(items.items()), score, seeds=False)} if any(items.values()) else {}


def _item_record(found: stats.Difference | None) -> Record:
    if found is None or found.margin is None:
        return {}
    low, high = found.mean - found.margin, found.mean + found.margin
    return {"items": found.n, "items_low": low, "items_high": high, "items_p_holm": found.p_holm}


def _record(
    board: Board,
    column: Column,
    focus: Row,
    score: Score,
    metric: str,
    difference: stats.Difference,
    against: str,
    against_variant: str,
) -> Record:
    margin = difference.margin
    numbers: Record = {
        "against": against,
        "metric": metric,
        "difference": difference.mean,
        "low": None if margin is None else difference.mean - margin,
        "high": None if margin is None else difference.mean + margin,
        "n": difference.n,
        "p": difference.p,
        "p_holm": difference.p_holm,
        "score": score.name,
        "against_variant": against_variant,
    }
    return cells.record(board, column, focus, numbers)


def _explain(
    table: Table, board: Board, options: Options, family: str, pairs: str = "shared crowds"
) -> Table:
    score = options.score_for(board)
    table.caption = captions.sentences(
        f"{score.title}{', where lower is better' if score.sign < 0 else ''}:",
        f"the mean difference over {pairs} ± half its 95% t interval.",
        f"p is from a two-sided paired t test, Holm-corrected {family}; the intervals are not corrected.",
        captions.protocol(board, options.formal),
        captions.epochs(score, options.metrics_for(board)),
    )
    table.hints = list(board.hints)
    table.bold_means = f"p < {stats.ALPHA}"
    table.notes = [*_key(table.lines, board), *table.notes, *captions.caveats(board)]
    return table


def _key(shown: Sequence[Line], board: Board) -> list[str]:
    found = [cell for line in shown for cell in line.cells]
    marks = " ".join(cell.mark for cell in found)
    by_item = any(line.labels[-1] == BY_ITEM for line in shown)
    notes = {
        f"{BY_ITEM}: the same difference, with its interval and test over the test items, each averaged over the "
        "seeds. It covers chance in the choice of the test set. Trust a lead that holds on both lines.": by_item,
        "[k/n]: only k of the column's n seeds have a crowd that both share.": "[" in marks,
        f"{MISSING}: no shared crowd with this score{', or no stored predictions' * by_item}.": any(
            cell.text == MISSING for cell in found
        ),
        f"{TOO_FEW}: too few seeds for an interval or a test, which need {stats.FEWEST_PAIRS}.": TOO_FEW
        in marks,
        f"{NO_SPREAD}: the differences are all the same, so a t test does not apply.": NO_SPREAD in marks,
        "A real crowd and its test set are the same for all seeds, so the intervals "
        f"{'over seeds ' * by_item}cover chance in training, and not in collecting the data.": board.columns[
            0
        ].spec.case
        == REAL,
    }
    return [note for note, used in notes.items() if used]
