"""How well methods estimate each simulated annotator's accuracy."""

from collections.abc import Callable
from dataclasses import replace

from crowdbench.benchmark.report.compare.boards import Board, Column, Row
from crowdbench.benchmark.report.compare.stats import Summary, summarise
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.cells import Options
from crowdbench.benchmark.report.tables.layout import Cell, Record, Table
from crowdbench.benchmark.store.records import Recovery

# The heading, the name in CSV, the number, its decimals, and -1 where lower is better.
MEASURES: tuple[tuple[str, str, Callable[[Recovery], float | None], int, int], ...] = (
    ("Error", "mean_absolute_error", lambda recovery: 100 * recovery.mean_absolute_error, 2, -1),
    ("Correlation", "rank_correlation", lambda recovery: recovery.rank_correlation, 3, 1),
)


def recovery_tables(board: Board, options: Options) -> list[Table]:
    """One table, or none if no method on the board gave estimates."""
    rows = [
        row
        for row in options.rows_for(board)
        if any(run.recovery for c in board.columns if row in c.pools for run in c.pools[row].results)
    ]
    if not rows:
        return []
    shown: dict[Row, dict[str, list[Cell]]] = {row: {measure[0]: [] for measure in MEASURES} for row in rows}
    records = []
    for column in board.columns:
        for heading, name, read, digits, sign in MEASURES:
            found = {row: summary for row in rows if (summary := _summary(column, row, read))}
            printed = {row: sign * round(summary.mean, digits) for row, summary in found.items()}
            for row in rows:
                pool = column.pools.get(row)
                cell = cells.summary_cell(column, pool, found.get(row), digits)
                top = len(printed) > 1 and printed.get(row) == max(printed.values())
                shown[row][heading].append(replace(cell, bold=top))
                if row in found:
                    numbers: Record = {"metric": name, **cells.summary_numbers(column, pool, found[row])}
                    records.append(cells.record(board, column, row, numbers))

    legend = captions.Legend()
    lines = [line for row in rows for line in cells.lines(legend.row(row), shown[row])]
    heads = cells.heads(board, legend)
    caption = captions.sentences(
        "Each method's estimates of annotator accuracy against the simulated crowd's own.",
        "Error is the mean absolute error in percentage points, where lower is better;",
        "Correlation is the rank correlation. Methods that offer no estimate are left out.",
        captions.protocol(board, options.formal),
        captions.spread(board.columns),
    )
    notes = [*cells.gap_notes(lines), *legend.notes, *captions.caveats(board)]
    title = f"{board.title}: recovery of annotator accuracy"
    return [Table(title, caption, ("Method", ""), heads, [lines], notes, records, hints=list(board.hints))]


def _summary(column: Column, row: Row, read: Callable[[Recovery], float | None]) -> Summary | None:
    values = []
    for seed in column.seeds_of(row):
        folds = [value for run in seed.runs if run.recovery and (value := read(run.recovery)) is not None]
        if len(folds) == len(seed.runs):
            values.append(sum(folds) / len(folds))
    return summarise(values)
