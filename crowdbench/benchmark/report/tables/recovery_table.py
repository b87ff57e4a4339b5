"""How well methods estimate each simulated annotator's accuracy."""

from crowdbench.benchmark.report.compare.boards import Board
from crowdbench.benchmark.report.compare.scores import Score
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.cells import Options
from crowdbench.benchmark.report.tables.layout import Table

# Each is named for its column in the board's runs.
MEASURES = (
    Score("mean_absolute_error", "Error", "", sign=-1),
    Score("rank_correlation", "Correlation", "", digits=3),
)


def recovery_tables(board: Board, options: Options) -> list[Table]:
    """One table, or none if no method on the board gave estimates."""
    estimating = set(board.runs.dropna(subset=MEASURES[0].name)["row"])
    if not (rows := [row for row in options.rows_for(board) if row in estimating]):
        return []
    found = {one: cells.by_index(board.summary(one)) for one in MEASURES}
    lines = []
    for row in rows:
        own = {
            m.title: [cells.summary_cell(found[m].get((row, c)), m.digits) for c in board.columns]
            for m in MEASURES
        }
        lines += cells.lines(row.heading, own)
    records = [
        cells.record(board, column, row, {"metric": measure.name, **cells.summary_numbers(numbers)})
        for column in board.columns
        for measure in MEASURES
        for row in rows
        if (numbers := found[measure].get((row, column))) and numbers["n"]
    ]
    caption = captions.sentences(
        "Each method's estimates of annotator accuracy against the true ones: the mean absolute error in",
        "percentage points, and the rank correlation.",
        captions.spread(board.columns),
    )
    table = Table(
        "recovery of annotator accuracy", caption, ("Method", ""), cells.heads(board.columns), [lines]
    )
    table.records = records
    return [captions.explained(table, board)]
