"""One file of features, a table or an array, with an id for each row."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import read_array
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.item_files.column_types import TEXT, count_conflicts, is_sentence, use_of
from crowdbench.userdata.item_files.numbers import looks_numeric, measured_columns, read_numbers, text_columns
from crowdbench.userdata.item_files.row_ids import read_ids
from crowdbench.userdata.item_files.text_lines import text_lines
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.cells import first_line
from crowdbench.userdata.tables.options import Source
from crowdbench.userdata.tables.side_files import SideFileReader
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts, clean_ids, is_number_or_missing

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    content: TextTable | NDArray[Any]
    ids: Sequence[str] | None
    """None if the rows have nothing but their places."""
    id_column: str | None = None
    per_label: bool = False
    """It is a file of labels, so an item has as many rows as it has labels."""

    @property
    def named(self) -> bool:
        return isinstance(self.content, TextTable) and self.content.has_header

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.content.cells if isinstance(self.content, TextTable) else self.content).shape

    @property
    def columns(self) -> list[str]:
        """All but the ids. Without a header they are called "1", "2" and so on."""
        if isinstance(self.content, TextTable):
            return [column for column in self.content.columns if column != self.id_column]
        return [str(place + 1) for place in range(self.shape[1])]

    def is_text(self, column: str) -> bool:
        return column in self._text_columns

    @cached_property
    def _text_columns(self) -> set[str]:
        return text_columns(self.content) if isinstance(self.content, TextTable) else set()

    def use_of_words(self, column: str) -> str:
        """As `use_of`, where an item that has several rows counts once."""
        cells = self._cells(column)
        pairs = pd.DataFrame({"id": self.ids or cells.index, "cell": cells.array})
        return use_of(column, pairs.drop_duplicates()["cell"])

    def varies(self, column: str, *, may_conflict: bool = False) -> bool:
        """Whether the rows of one item differ here; with `may_conflict`, whether those of most items do."""
        differing, several = count_conflicts(self.ids, self._cells(column)) if self.ids else (0, 0)
        return differing > (several / 2 if may_conflict else 0)

    def words(self, column: str) -> NDArray[Any]:
        return self._cells(column).to_numpy(dtype=object)

    def _cells(self, column: str) -> Texts:
        if not isinstance(self.content, TextTable):
            raise InputError(f"{self.name} is an array of numbers, and cannot hold texts or categories.")
        return self.content.cells[column]

    def numbers(self, columns: Sequence[str]) -> NDArray[Any]:
        """(rows, columns) floats, NaN where missing."""
        if isinstance(self.content, TextTable):
            values = read_numbers(self.content, columns)
        else:
            values = self.content[:, [int(column) - 1 for column in columns]]
        if len(infinite := np.argwhere(np.isinf(values))):
            row, place = infinite[0]
            where = f"{self.name}, row {row} (from 0)"
            if isinstance(self.content, TextTable):
                where = self.content.where(self.content.cells.index[row])
            raise InputError(f"{where}: the value in column {columns[place]!r} is infinite.")
        return values


def is_row_counter(column: str) -> bool:
    """The names under which programs write their own numbering of the rows."""
    return bool(re.fullmatch(r"unnamed[0-9]+|index|idx|row|rownumber|level0|", names.fold(column)))


def is_id_name(column: str) -> bool:
    return names.bare(column) in names.ITEM or bool(re.search(r"[\W_](?i:id)$|[a-z](Id|ID)$", column))


def open_sheet(
    source: Source,
    row_ids: Path | None,
    id_column: str | None,
    how: SideFileReader,
    *,
    known_ids: Collection[str] = (),
    usual_id: str | None = None,
    features: Collection[str] = (),
    text: str | None = None,
) -> Sheet:
    """The keywords help to find the column of ids: its likely values and name, and what it is not.

    `text` names the one column that is wanted, if it is one of texts.
    """
    if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() in (".npy", ".npz"):
        array = _feature_matrix(Path(source).expanduser())
        return Sheet(
            str(source), array, read_ids(row_ids, len(array), source, how).tolist() if row_ids else None
        )
    lines = None if id_column else text_lines(source, how, text)
    table = lines or _read_table(source, how, known_ids, text)
    if row_ids:
        return Sheet(table.name, table, read_ids(row_ids, len(table.cells), table.name, how).tolist())
    if lines:
        return Sheet(table.name, table, None)
    filled = table.without_empty_rows()
    if id_column is not None:
        id_column = table.find(id_column, "--id-column")
    elif (id_column := _find_ids(filled, set(known_ids), usual_id, features)) is None:
        return Sheet(table.name, table, None)
    ids = clean_ids(filled.cells[id_column], table.name)
    if (blank := ids == "").any():
        raise InputError(f"{table.where(first_line(blank))}: the id in column {id_column!r} is blank.")
    return Sheet(table.name, filled, ids.tolist(), id_column)


def _feature_matrix(path: Path) -> NDArray[Any]:
    try:
        with path.open("rb") as file:
            array = read_array(file, path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if array.dtype.kind not in "biuf" or array.ndim < 2 or not array.size:
        raise InputError(
            f"{path} holds {array.dtype} of shape {array.shape}; features are numbers, (items, features)."
        )
    if array.ndim > 2:
        log.warning(f"{path}: flattened each row of shape {array.shape[1:]} into features.")
    return array.reshape(len(array), -1).astype(np.float64 if array.itemsize > 4 else np.float32, copy=False)


def _read_table(
    source: Source, how: SideFileReader, known_ids: Collection[str], text: str | None
) -> TextTable:
    def is_a_row(cells: list[str]) -> bool:
        """The reader finds headers by what labels look like; numbers that never recur mislead it."""
        first, *rest = (cell.rsplit(" (", 1)[0] for cell in cells)
        if text and text not in cells and not names.count_known(cells) and any(map(is_sentence, cells)):
            return True
        if not rest or is_id_name(first) or is_row_counter(first) or _counts(rest):
            return False
        return all(map(looks_numeric, rest)) or (first in known_ids and not _counts(cells[:2]))

    table = how.table(source, is_a_row)
    if table.has_header:
        return table
    cells = table.cells
    guessing = table.unit == "line" and "header_row" not in how.own
    if guessing and cells.shape[1] > 2 and _counts(list(cells.iloc[0]), starts=(0,)):
        log.warning(f"{table.name}: took the first row, 0, 1, 2 and so on, for the columns' numbers.")
        cells = cells.iloc[1:]
    return replace(table, cells=cells.set_axis([str(place + 1) for place in range(cells.shape[1])], axis=1))


def _counts(cells: list[str], starts: tuple[int, ...] = (0, 1)) -> bool:
    return any(cells == [str(start + place) for place in range(len(cells))] for start in starts)


def _find_ids(table: TextTable, known: set[str], usual: str | None, features: Collection[str]) -> str | None:
    cells, features = table.cells, set(features)
    free = [column for column in table.columns if column not in features or not table.has_header]
    if usual in free and table.has_header:
        return usual
    by_name = sorted(filter(is_id_name, free), key=lambda column: names.bare(column) not in names.ITEM)
    measured = measured_columns(table)

    def could_be_ids(column: str) -> bool:
        """Distinct, and no measurements."""
        return column not in measured and table.is_unique(column)

    def shared(column: str) -> int:
        values = cells[column].drop_duplicates()
        return len(known.intersection(values.tolist()) or known.intersection(values.str.removesuffix(".0")))

    possible = [column for column in free if column in by_name or could_be_ids(column)]
    matches = {column: shared(column) for column in possible}
    enough = {column: 1 if column in by_name else min(len(cells), len(known)) / 2 for column in possible}
    fitting = [column for column in possible if matches[column] >= max(enough[column], 1)]
    fitting = [column for column in fitting if names.bare(column) in names.ITEM] or fitting
    fitting = [column for column in fitting if matches[column] >= max(map(matches.__getitem__, fitting)) / 2]
    if any(not cells[column].equals(cells[fitting[0]]) for column in fitting):
        raise InputError(f"{table.name}: the ids may be in {listed(fitting)}. Choose one with --id-column.")

    def spare_id(column: str) -> bool:
        """Texts name their items only where the labels use them so, and a person with several rows never does."""
        if column not in possible or (names.bare(column) in names.ANNOTATOR and not cells[column].is_unique):
            return False
        return not (column in text_columns(table) and use_of(column, cells[column]) == TEXT)

    found = fitting or [*filter(spare_id, by_name)] or [*filter(is_row_counter, possible)]
    if not found and spare_id(table.columns[0]):
        first = cells[table.columns[0]]
        # Whole numbers that match no id may be a feature, unless the features are known.
        spare = features and (table.has_header or len(table.columns) > len(features))
        if spare or not first.map(is_number_or_missing).all():
            found = table.columns[:1]
    if found and found[0] not in by_name:
        log.info(f"{table.name}: read the ids of {counted(len(cells), 'row')} from column {found[0]!r}.")
    return found[0] if found else None
