"""A way to read a table, and the votes that it gives."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.tables.cells import TEXT, as_text, cell_text, stacked
from crowdbench.userdata.tables.names import count_known
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts, label_key

LAYOUTS = LONG, WIDE, ANNOTATOR_ROWS = "long", "wide", "annotator-rows"
ROLES = ("item", "annotator", "label")

_TICKS = ("1", "true", "yes", "x", "on", "checked")
_BLANKS = ("0", "false", "no", "off", "unchecked", "")


@dataclass(frozen=True)
class Reading:
    """The columns that play each role. Rows without a column of ids are numbered."""

    layout: str | None = None
    item: Sequence[str] = ()
    annotator: Sequence[str] = ()
    label: Sequence[str] = ()
    gold: Sequence[str] = ()

    @property
    def columns(self) -> set[str]:
        return {*self.item, *self.annotator, *self.label, *self.gold}


class Unclear(InputError):
    """The user has to choose among readings, which are looked for when the question is put."""

    def __init__(self, cause: str, table: TextTable | None = None, *last_resorts: Reading) -> None:
        super().__init__(cause)
        self.table, self.last_resorts = table, last_resorts


def unfold(table: TextTable, reading: Reading, absent: Collection[str] = ()) -> pd.DataFrame:
    """The `item`, `annotator` and `label` of each answer, and its `row` in the table, indexed by line.

    A blank label only says that its item and annotator exist. `absent` spells no label in a matrix.
    """
    cells, height, columns = table.cells, len(table.cells), list(reading.label)
    ids = row_ids(table, reading.annotator if reading.layout == ANNOTATOR_ROWS else reading.item).array
    if reading.layout == LONG:
        rows, titles, labels = np.arange(height), row_ids(table, reading.annotator), _answers(table, columns)
    else:
        labels = (labels := stacked(cells[columns])).mask(labels.isin(absent), "")
        kept = (labels != "").to_numpy(dtype=bool, copy=True).reshape(-1, height).T
        kept[:, 0] |= ~kept.any(axis=1)
        kept[0] |= ~kept.any(axis=0)
        rows, places = np.nonzero(kept)
        if not (table.has_header or table.from_frame) and all(map(str.isdecimal, columns)):
            columns = [str(int(column) - 1) for column in columns]
        titles = pd.Series(short_names(columns), dtype=TEXT).iloc[places]
        ids, labels = ids[rows], labels.iloc[places * height + rows]
        if reading.layout == WIDE and reading.annotator:
            titles = stacked(cells[list(reading.annotator)]).iloc[places * height + rows]
    item, annotator = (titles.array, ids) if reading.layout == ANNOTATOR_ROWS else (ids, titles.array)
    found = {"item": item, "annotator": annotator, "label": labels.array, "row": rows}
    return pd.DataFrame(found, cells.index[rows])


def row_ids(table: TextTable, columns: Sequence[str]) -> Texts:
    """The column; several joined by slashes; or with none, the number of each line from 0."""
    if not columns:
        return as_text(pd.Series(pd.factorize(table.cells.index)[0], index=table.cells.index))
    ids = table[columns[0]]
    for column in columns[1:]:
        ids = (ids + "/" + table[column]).replace("/", "")
    return ids


def common_ends(columns: Sequence[str]) -> tuple[str, str]:
    """What all the names start with, and what they all end in."""
    start, end = (os.path.commonprefix([one[::step] for one in columns]) for step in (1, -1))  # noqa: RUF071
    return start, end[::-1]


def short_names(columns: Sequence[str], marks: str = ".") -> list[str]:
    """The names without the path that all share: `ann` for `votes.ann.label`."""
    start, end = common_ends(columns)
    start, end = re.sub(f"[^{marks}]*$", "", start), re.sub("^[^.]*", "", end) if columns[1:] else ""
    short = [column.removeprefix(start).removesuffix(end) for column in columns]
    # The names of files and of a survey's questions have dots too.
    path = not re.search("[ 0-9]", start) and (start or count_known([end]))
    return short if path and all(short) else list(columns)


def _answers(table: TextTable, columns: Sequence[str]) -> Texts:
    """One answer a row: from a column, from a column per option, or from the one column that is filled."""
    if len(columns) == 1:
        return table[columns[0]]
    if are_options(table, columns):
        return ticked(table, dict(zip(columns, short_names(columns, "._"), strict=True)))
    return as_text(pd.Series([[*filter(None, row)] for row in table.cells[list(columns)].to_numpy()]))


def holds_ticks(table: TextTable, column: str) -> bool:
    """Some forms tick an option by repeating its name."""
    return {*map(label_key, table[column].unique()[:30])} <= {*_TICKS, *_BLANKS, label_key(column)}


def _marks(table: TextTable, columns: Collection[str]) -> np.ndarray:
    marks = []
    for column in columns:
        cells, blanks = table[column], {*_BLANKS} - {label_key(column)}
        marks.append(~cells.isin([mark for mark in cells.unique() if label_key(mark) in blanks]))
    return np.column_stack(marks)


def are_options(table: TextTable, columns: Sequence[str]) -> bool:
    """Whether these are the options of one question: no row ticks two, and most tick one."""
    if len(columns) < 2 or not all(holds_ticks(table, column) for column in columns):
        return False
    ticks = _marks(table, columns).sum(axis=1)
    return bool(ticks.max() == 1 and ticks.mean() >= 0.8)


def ticked(table: TextTable, classes: Mapping[str, str]) -> Texts:
    """The class that each row ticks, given the class of each column. Several ticks give a list."""
    patterns, codes = np.unique(_marks(table, classes), axis=0, return_inverse=True)
    answers = [cell_text(np.array(list(classes.values()))[pattern]) for pattern in patterns]
    return pd.Series(pd.array(answers, dtype=TEXT)[codes.ravel()], index=table.cells.index)
