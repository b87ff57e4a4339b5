"""The pieces that all tables of a board share: its options, order, headings and summary cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import Board, Column, Row
from crowdbench.benchmark.report.compare.scores import ACCURACY, METRICS, Pool, Score
from crowdbench.benchmark.report.compare.stats import Summary, summarise
from crowdbench.benchmark.report.tables.captions import Legend
from crowdbench.benchmark.report.tables.layout import MISSING, Cell, Head, Line, Record
from crowdbench.engine.plugins.lineup import FOCUS

NOT_RECORDED = "n/a"


@dataclass(frozen=True)
class Options:
    score: Score = ACCURACY
    metrics: Sequence[str] = ()
    """Empty for Best, Last and, where any run has it, Selected. The suite's tasks have Last alone."""
    focus: str = FOCUS
    published: bool = False
    mark_ties: bool = False
    formal: bool = False
    """Whether captions are for a paper."""

    def score_for(self, board: Board) -> Score:
        if not self.score.sign:
            return replace(self.score, peak=board.score.peak)
        return self.score if board.score is ACCURACY else board.score

    def metrics_for(self, board: Board) -> Sequence[str]:
        selects = board.score is ACCURACY and any(
            result.selected_epoch is not None for column in board.columns for result in column.results
        )
        if board.suite:
            return self.metrics or ("last",)
        return self.metrics or (METRICS if selects else METRICS[:2])

    def rows_for(self, board: Board) -> list[Row]:
        """The ranked rows, with the focus last."""
        return sorted(board.ranked, key=lambda row: row.method == self.focus)


def fixed(number: float, digits: int, sign: str = "") -> str:
    return f"{number:{sign}z.{digits}f}"


def heads(board: Board, legend: Legend) -> list[Head]:
    return [Head(column.group, column.heading, legend.column(column)) for column in board.columns]


def lines(name: str, cells: Mapping[str, Sequence[Cell]]) -> list[Line]:
    """A method's lines, with its name on the first."""
    return [Line(("" if index else name, label), own) for index, (label, own) in enumerate(cells.items())]


def summaries(column: Column, rows: Iterable[Row], score: Score, metric: str) -> dict[Row, Summary]:
    return {row: found for row in rows if (found := summarise(column.values(row, score, metric).values()))}


def summary_cell(column: Column, pool: Pool | None, summary: Summary | None, digits: int) -> Cell:
    """Mean±std, marked with its count of seeds if it lacks some; otherwise why there is none."""
    if summary is None:
        if pool is not None and pool.seeds:
            return Cell(NOT_RECORDED)
        return Cell("failed" if pool is not None and pool.failures else MISSING)
    spread = "" if summary.std is None else fixed(summary.std, digits)
    partial = f"[{summary.n}/{len(column.seeds)}]" if summary.n < len(column.seeds) else ""
    return Cell(fixed(summary.mean, digits), spread, partial)


def gap_notes(shown: Iterable[Line]) -> list[str]:
    """The key to whichever signs of a gap the lines hold."""
    cells = [cell for line in shown for cell in line.cells]
    key = {
        "[k/n]: only k of the column's n seeds.": any(cell.mark.startswith("[") for cell in cells),
        f"{MISSING}: no finished seed.": any(cell.text == MISSING for cell in cells),
        f"{NOT_RECORDED}: these runs do not have this score.": any(c.text == NOT_RECORDED for c in cells),
    }
    text = " ".join(note for note, used in key.items() if used)
    return [text] if text else []


def record(board: Board, column: Column, row: Row, numbers: Record) -> Record:
    """A line of CSV: the numbers between the names that a reader needs and those that make it unique."""
    pool = column.pools.get(row)
    return {
        "dataset": column.spec.dataset,
        "case": column.spec.case,
        "method": row.method,
        **numbers,
        "role": "ceiling" if row.ceiling else "method",
        "tag": column.spec.tag,
        "preset": (pool or column).spec.display.preset,
        "settings": column.label or naming.write_settings(naming.shared_changes(column.spec, board.swept)),
        "variant": row.label,
        "sweep": board.axis,
        "value": column.value if board.axis else None,
        "column_id": column.spec.column_id,
        "variant_id": pool.spec.variant_id if pool else None,
    }


def summary_numbers(column: Column, pool: Pool | None, summary: Summary | None) -> Record:
    failed = len({result.spec.seed for result in pool.failures}) if pool else 0
    return {
        "mean": summary.mean if summary else None,
        "std": summary.std if summary else None,
        "n": summary.n if summary else 0,
        "failed": failed,
        "missing": len(column.seeds) - failed - (len(pool.seeds) if pool else 0),
    }
