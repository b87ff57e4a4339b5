"""Each method's mean rank across a board's complete columns, beside its cost."""

import math
from statistics import geometric_mean

from crowdbench.benchmark.report.compare.boards import Board, Row
from crowdbench.benchmark.report.compare.scores import Score
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.cells import Options
from crowdbench.benchmark.report.tables.layout import MISSING, Cell, Head, Line, Record, Table
from crowdbench.core.settings.shared import REAL


def rank_table(board: Board, options: Options) -> Table:
    score, metrics, rows = options.score, options.metrics, options.rows_for(board)
    ranks = {metric: _mean_ranks(board, score, metric) for metric in metrics}
    ratios, spec = board.costs().to_dict(), board.columns[0].spec
    shown, records = [], list[Record]()
    for row in rows:
        costs = [ratios[row, column] for column in board.columns if (row, column) in ratios]
        cost, own = geometric_mean(costs) if costs else None, []
        for metric, (means, columns) in ranks.items():
            mean = means.get(row, math.nan)
            top = len(rows) > 1 and round(mean, 2) == round(min(means.values(), default=0), 2)
            own.append(Cell(cells.fixed(mean, 2, absent=MISSING), bold=top))
            records.append(
                {"crowds": REAL if spec.case == REAL else "simulated", "method": row.method, "metric": metric}
                | {"mean_rank": mean, "columns": columns, "cost": cost, "cost_columns": len(costs)}
                | {"score": score.name, "tag": spec.tag, "variant": row.label, "own_learner": row.own_learner}
            )
        own.append(
            Cell(f"{cost:.2f}×", mark=cells.share(len(costs), len(board.columns))) if cost else Cell(MISSING)
        )
        shown.append(Line((row.heading,), own))

    heads = [Head("Mean rank", m.title(), f"{ranks[m][1]} of {len(board.columns)}") for m in metrics]
    caption = captions.sentences(
        f"The mean rank by {captions.lower(score.title)}, over the columns in which every method has every seed.",
        captions.epochs(score, metrics),
        f"Cost is training time relative to {board.baseline_title}'s.",
    )
    table = Table(
        "mean rank and cost", caption, ("Method",), [*heads, Head("", "Cost")], [shown], records=records
    )
    table.bold_means = "the top rank"
    return captions.explained(table, board, unit="columns, which were timed on one machine")


def _mean_ranks(board: Board, score: Score, metric: str) -> tuple[dict[Row, float], int]:
    """Ties share their ranks. Also gives the number of columns that count."""
    whole = board.summary(score, metric).query("n == seeds")["merit"].dropna()
    columns = whole.groupby(level="column", sort=False)
    ranks = columns.rank(ascending=False)[columns.transform("size") == len(board.ranked)]
    means = ranks.groupby(level="row", sort=False).mean()
    return dict(zip(means.index, means, strict=True)), len(ranks) // len(board.ranked)
