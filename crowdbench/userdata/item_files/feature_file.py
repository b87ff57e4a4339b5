"""Opens one file of features, a table or an array, and finds the id of each row."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import read_array
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.item_files.column_types import TEXT, is_id_name, is_row_counter, is_sentence
from crowdbench.userdata.item_files.feature_table import FeatureTable
from crowdbench.userdata.item_files.numbers import looks_numeric
from crowdbench.userdata.item_files.row_ids import read_ids
from crowdbench.userdata.item_files.text_lines import text_lines
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.cells import first_line
from crowdbench.userdata.tables.options import Source
from crowdbench.userdata.tables.side_files import SideFileReader
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import clean_ids, is_number_or_missing

log = logging.getLogger(__name__)


def open_features(
    source: Source,
    row_ids: Path | None,
    id_column: str | None,
    how: SideFileReader,
    *,
    known_ids: Collection[str] = (),
    usual_id: str | None = None,
    features: Collection[str] = (),
    text: str | None = None,
) -> FeatureTable:
    """The keywords help to find the column of ids: its likely values and name, and what it is not.

    `text` names the one column that is wanted, if it is one of texts.
    """
    if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() in (".npy", ".npz"):
        table = FeatureTable.of_values(str(source), _feature_matrix(Path(source).expanduser()))
    elif not id_column and (lines := text_lines(source, how, text)):
        table = FeatureTable.of_file(lines)
    else:
        table = FeatureTable.of_file(file := _read_table(source, how, known_ids, text))
        if not row_ids:
            filled = table if (kept := file.without_empty_rows()) is file else FeatureTable.of_file(kept)
            if id_column is not None:
                return _with_ids(filled, file.find(id_column, "--id-column"))
            found = _find_ids(filled, set(known_ids), usual_id, features)
            return table if found is None else _with_ids(filled, found)
    if row_ids:
        return replace(table, ids=read_ids(row_ids, len(table.frame), table.name, how).tolist())
    return table


def _with_ids(table: FeatureTable, column: str) -> FeatureTable:
    ids = clean_ids(table.cells(column), table.name)
    if (blank := ids == "").any():
        raise InputError(f"{table.where(first_line(blank))}: the id in column {column!r} is blank.")
    return replace(table, ids=ids.tolist(), id_column=column)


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


def _find_ids(
    table: FeatureTable, known: set[str], usual: str | None, features: Collection[str]
) -> str | None:
    cells, features = table.frame, set(features)
    free = [column for column in table.columns if column not in features or not table.named]
    if usual in free and table.named:
        return usual
    by_name = sorted(filter(is_id_name, free), key=lambda column: names.bare(column) not in names.ITEM)

    def could_be_ids(column: str) -> bool:
        """Distinct, and no measurements."""
        return not table.has_fractions(column) and cells[column].is_unique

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
        return not (table.is_text(column) and table.use_of_words(column) == TEXT)

    found = fitting or [*filter(spare_id, by_name)] or [*filter(is_row_counter, possible)]
    if not found and spare_id(table.columns[0]):
        first = cells[table.columns[0]]
        # Whole numbers that match no id may be a feature, unless the features are known.
        spare = features and (table.named or len(table.columns) > len(features))
        if spare or not first.map(is_number_or_missing).all():
            found = table.columns[:1]
    if found and found[0] not in by_name:
        log.info(f"{table.name}: read the ids of {counted(len(cells), 'row')} from column {found[0]!r}.")
    return found[0] if found else None
