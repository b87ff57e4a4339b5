"""The pieces that all tables of a board share: its options, order, headings and summary cells."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import Board, Column, Row
from crowdbench.benchmark.report.compare.scores import ACCURACY, METRICS, Score
from crowdbench.benchmark.report.tables.captions import NOT_RECORDED
from crowdbench.benchmark.report.tables.layout import MISSING, Cell, Head, Line, Record
from crowdbench.engine.plugins.lineup import FOCUS

Numbers = Mapping[Any, Any]
"""One line of a DataFrame, by the names of its columns."""


@dataclass(frozen=True)
class Options:
    score: Score = ACCURACY
    metrics: Sequence[str] = ()
    """Empty for Best, Last and, where any run has it, Selected. A suite's tasks have Last alone."""
    focus: str = FOCUS
    published: bool = False
    mark_ties: bool = False

    def on(self, board: Board) -> "Options":
        """With the score and the metrics that this board's tables show."""
        score = self.score if board.score is ACCURACY else board.score
        selects = board.score is ACCURACY and any(
            run.selected_epoch is not None for run in board.runs["result"]
        )
        metrics = self.metrics or (("last",) if board.suite else METRICS if selects else METRICS[:2])
        return replace(
            self,
            score=score if self.score.sign else replace(self.score, peak=board.score.peak),
            metrics=metrics,
        )

    def rows_for(self, board: Board) -> list[Row]:
        """The ranked rows, with the focus last."""
        return sorted(board.ranked, key=lambda row: row.method == self.focus)


def by_index(frame: pd.DataFrame) -> dict[Any, Numbers]:
    return dict(zip(frame.index, frame.to_dict("records"), strict=True))


def fixed(number: float, digits: int, sign: str = "", absent: str = "") -> str:
    return absent if math.isnan(number) else f"{number:{sign}z.{digits}f}"


def share(have: float, expected: int) -> str:
    """The mark of a figure that rests on a part of what it should."""
    return f"[{have:.0f}/{expected}]" * bool(have < expected)


def p_value(p: float) -> str:
    return "p<0.001" if p < 0.001 else f"p={p:.3f}"


def heads(columns: Iterable[Column]) -> list[Head]:
    return [
        Head(column.group, column.heading, naming.join(column.label, column.detail)) for column in columns
    ]


def lines(name: str, cells: Mapping[str, Sequence[Cell]]) -> list[Line]:
    """A method's lines, with its name on the first."""
    return [Line(("" if index else name, label), own) for index, (label, own) in enumerate(cells.items())]


def summary_cell(found: Numbers | None, digits: int) -> Cell:
    """From a line of `Board.summary`: mean±std, marked if it lacks seeds, or else why there is none."""
    if not found:
        return Cell(MISSING)
    if not found["n"]:
        return Cell(NOT_RECORDED if found["finished"] else "failed" if found["failed"] else MISSING)
    mean, std = fixed(found["mean"], digits), fixed(found["std"], digits)
    return Cell(mean, std, share(found["n"], found["seeds"]), bold=found["rank"] == 1)


def record(board: Board, column: Column, row: Row, numbers: Record) -> Record:
    """A line of CSV: the numbers between the names that a reader needs and those that make it unique."""
    spec = board.specs[row, column]
    return {
        "dataset": spec.dataset,
        "case": spec.case,
        "method": row.method,
        **numbers,
        "role": "ceiling" if row.ceiling else "method",
        "tag": spec.tag,
        "preset": spec.display.preset,
        "settings": column.label or board.changes(column),
        "variant": row.label,
        "sweep": board.axis,
        "value": column.value,
        "column_id": spec.column_id,
        "variant_id": spec.variant_id,
        "own_learner": row.own_learner,
    }


def summary_numbers(found: Numbers) -> Record:
    missing = found["seeds"] - found["failed"] - found["finished"]
    return {**{name: found[name] for name in ("mean", "std", "n", "failed")}, "missing": missing}
