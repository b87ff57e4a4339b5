"""Each method's mean rank across a board's complete columns, beside its cost."""

from statistics import fmean, geometric_mean

from crowdbench.benchmark.report.compare import stats
from crowdbench.benchmark.report.compare.boards import Board, Row
from crowdbench.benchmark.report.compare.scores import Score
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.cells import Options
from crowdbench.benchmark.report.tables.layout import MISSING, Cell, Head, Line, Record, Table
from crowdbench.core.settings.shared import REAL


def rank_table(board: Board, options: Options) -> Table:
    score, metrics, rows = options.score_for(board), options.metrics_for(board), options.rows_for(board)
    places = {metric: _places(board, score, metric) for metric in metrics}
    means = {m: {row: fmean(own[row] for own in places[m]) for row in rows if places[m]} for m in metrics}
    first = {metric: round(min(means[metric].values(), default=0), 2) for metric in metrics}

    legend, shown, records = captions.Legend(), [], []
    for row in rows:
        costs = [cost for column in board.columns if (cost := column.relative_cost(row)) is not None]
        cost = geometric_mean(costs) if costs else None
        own = [
            Cell(f"{means[m][row]:.2f}", bold=len(rows) > 1 and round(means[m][row], 2) == first[m])
            if places[m]
            else Cell(MISSING)
            for m in metrics
        ]
        partial = f"[{len(costs)}/{len(board.columns)}]" if len(costs) < len(board.columns) else ""
        own.append(Cell(MISSING) if cost is None else Cell(f"{cost:.2f}×", mark=partial))
        shown.append(Line((legend.row(row),), own))
        for metric in metrics:
            record: Record = {
                "crowds": REAL if board.columns[0].spec.case == REAL else "simulated",
                "method": row.method,
                "metric": metric,
                "mean_rank": means[metric].get(row),
                "columns": len(places[metric]),
                "cost": cost,
                "cost_columns": len(costs),
                "score": score.name,
                "tag": board.columns[0].spec.tag,
                "variant": row.label,
            }
            records.append(record)

    heads = [Head("Mean rank", m.title(), f"{len(places[m])} of {len(board.columns)}") for m in metrics]
    caption = captions.sentences(
        f"{score.title}: 1 is the top, and ties share their places.",
        "Ranks are averaged over the columns in which every method has every seed, counted in the heading.",
        f"Cost is training time relative to {board.baseline_title}'s on the same crowd, hardware and threads,",
        "as a geometric mean over columns.",
        captions.protocol(board, options.formal),
        captions.epochs(score, metrics),
    )
    found = [cell for line in shown for cell in line.cells]
    key = {
        "[k/n]: only k of the n columns have comparable times.": any(cell.mark for cell in found),
        f"{MISSING}: no complete column, or no comparable time.": any(c.text == MISSING for c in found),
    }
    notes = [*(note for note, used in key.items() if used), *legend.notes, *captions.caveats(board)]
    title = f"{board.title}: mean rank and cost"
    return Table(
        title,
        caption,
        ("Method",),
        [*heads, Head("", "Cost")],
        [shown],
        notes,
        records,
        "the top rank",
        list(board.hints),
    )


def _places(board: Board, score: Score, metric: str) -> list[dict[Row, float]]:
    places = []
    for column in board.columns:
        found = cells.summaries(column, board.ranked, score, metric)
        if all(row in found and found[row].n == len(column.seeds) for row in board.ranked):
            places.append(
                stats.ranks({row: score.sign * round(found[row].mean, score.digits) for row in found})
            )
    return places
