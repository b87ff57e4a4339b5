"""Any supported file, or a DataFrame, as a table of text."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.tables.binary import read_binary
from crowdbench.userdata.tables.cells import (
    TEXT,
    RawRows,
    cell_text,
    collect_rows,
    column_text,
    strip,
    text_frame,
    translate,
)
from crowdbench.userdata.tables.decoding import read_bytes, to_utf8
from crowdbench.userdata.tables.delimited import read_delimited
from crowdbench.userdata.tables.documents import json_frame, looks_like_json, parse_json
from crowdbench.userdata.tables.header import split_header
from crowdbench.userdata.tables.limits import check_cells
from crowdbench.userdata.tables.names import columns_like, find_column
from crowdbench.userdata.tables.options import Source, TableOptions
from crowdbench.userdata.tables.values import SPACES, Texts

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TextTable:
    """Cells as text without surrounding spaces; an empty cell is `""`."""

    name: str
    """What messages call the file."""
    cells: pd.DataFrame
    """Indexed by line or row number. A file without a header has the columns "1", "2" and so on."""
    has_header: bool
    separator: str | None = None
    unit: str = "line"
    from_frame: bool = False
    """The source kept its column names apart from its rows. If it had none, they count from "0"."""
    blank_lines: tuple[int, ...] = ()
    """Lines under the header that hold not even a separator. They are no rows, but may stand for one."""

    @cached_property
    def stacked(self) -> pa.Array:
        """All the cells, column after column."""
        columns = (pa.array(column.array) for _, column in self.cells.items())
        return pa.concat_arrays(
            [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
        )

    def stack_of(self, places: Ints) -> pa.Array:
        """The cells of the columns in these places, column after column."""
        rows = len(self.cells)
        runs = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
        return pa.concat_arrays([self.stacked.slice(run[0] * rows, len(run) * rows) for run in runs])

    @cached_property
    def shapes(self) -> tuple[Texts, np.ndarray]:
        """The distinct cells once each digit but 0 is a 1, and (columns, rows) each cell's place among them."""
        found = translate(self.stacked, b"23456789", b"1" * 8).dictionary_encode()
        return pd.Series(found.dictionary, dtype=TEXT), np.asarray(found.indices).reshape(
            self.cells.shape[::-1]
        )

    @cached_property
    def filled(self) -> np.ndarray:
        """(rows, columns) which cells hold text."""
        return np.asarray(pc.not_equal(self.stacked, "")).reshape(self.cells.shape[::-1]).T

    @cached_property
    def columns(self) -> list[str]:
        return self.cells.columns.tolist()

    @cached_property
    def used_rows(self) -> np.ndarray:
        """(rows,) which hold any text."""
        return np.asarray(self.filled.any(axis=1))

    def is_unique(self, column: str) -> bool:
        rows = len(self.cells)
        cells = self.stacked.slice(self.columns.index(column) * rows, rows)
        return all(len(some.unique()) == len(some) for some in (cells.slice(0, 30), cells))

    def where(self, line: object) -> str:
        """`labels.csv, line 7`, for a value of the index."""
        return f"{self.name}, {self.unit} {line}"

    def like(self, wanted: str) -> list[str]:
        """The column of this name, or else those that have it in another case or spacing."""
        return columns_like(wanted, self.columns)

    def find(self, wanted: str, flag: str) -> str:
        """The column that a user named with `flag`."""
        return find_column(wanted, self.columns, flag, self.name)

    def by_position(self, values: Texts, count: int) -> Texts:
        """A column's last `values`, with blank lines as empty ones if that makes `count`. Any at the end are spare."""
        above = self.cells.index[self.cells.index < values.index.min()].to_numpy().max(initial=0)
        blank = [line for line in self.blank_lines if line > above]
        spaced = values.reindex(values.index.union(blank), fill_value="")
        if len(values) < count <= len(spaced) and (spaced.iloc[count:] == "").all():
            return spaced.iloc[:count]
        return values

    def without_empty_rows(self) -> "TextTable":
        return self if self.used_rows.all() else replace(self, cells=self.cells.loc[self.used_rows])

    def with_columns(self, columns: Mapping[str, Iterable[Any]]) -> "TextTable":
        """The table with these columns added or replaced. They give a value of any type for each row."""
        cells = self.cells.copy(deep=False)
        for title, values in columns.items():
            cells[title] = pd.array([cell_text(value).strip(SPACES) for value in values], dtype=TEXT)
        return replace(self, cells=cells)


def read_table(source: Source, **options: Unpack[TableOptions]) -> TextTable:
    """Read delimited text, Excel, Parquet, JSON, JSON Lines, a NumPy array or a DataFrame.

    Rows of empty cells are kept, since they count where rows are matched by position.
    """
    name, content = load(source, options)
    return to_table(content, name, options.get("header_row"))


def load(source: Source, options: TableOptions) -> tuple[str, Any]:
    """The source's name, and its content as a `RawRows`, a DataFrame or parsed JSON."""
    if isinstance(source, pd.DataFrame):
        return "The DataFrame", source
    if not isinstance(source, str | Path):
        raise InputError(f"Expected a path or a pandas DataFrame, not {type(source).__name__}.")
    name, content = str(source), read_bytes(Path(source).expanduser())
    if (table := read_binary(content, name, options.get("sheet"))) is not None:
        return name, table
    content = to_utf8(content, name, options.get("encoding"))
    if content.strip() and looks_like_json(content, name):
        return name, parse_json(content, name)
    return name, read_delimited(content, name, options.get("separator"))


def to_table(content: Any, name: str, header_row: int | None) -> TextTable:
    if isinstance(content, list) and content and all(isinstance(row, list) for row in content):
        content = collect_rows(enumerate(([*map(cell_text, row)] for row in content), start=1), name)
    if isinstance(content, RawRows):
        cells, has_header = split_header(replace(content, texts=strip(content.texts, name)), name, header_row)
        above = content.lines[content.lines < cells.index.min()].max(initial=0)
        blank = tuple(line for line in content.blank_lines if line > above)
        unit = "line" if content.separator else "row"
        table = TextTable(name, cells, has_header, content.separator, unit, blank_lines=blank)
    else:
        table = _from_frame(content if isinstance(content, pd.DataFrame) else json_frame(content, name), name)
    if not table.columns or not any((column != "").any() for _, column in table.cells.items()):
        raise InputError(f"{name} is empty apart from its first row, {listed(table.columns, 10)}.")
    if (titles := _distinct(table.columns, name)) == table.columns:
        return table
    return replace(table, cells=table.cells.set_axis(titles, axis=1))


def _from_frame(frame: pd.DataFrame, name: str) -> TextTable:
    check_cells(name, *frame.shape)
    titles = [
        " ".join(map(cell_text, title)) if isinstance(title, tuple) else cell_text(title) for title in frame
    ]
    columns = [column for _, column in frame.items()]
    if any(frame.index.names) or not frame.index.equals(pd.RangeIndex(len(frame))):
        for level, title in reversed(list(enumerate(frame.index.names))):
            if title is None or cell_text(title) not in titles:
                titles.insert(0, cell_text(title))
                columns.insert(0, pd.Series(frame.index.get_level_values(level)))
    texts = strip(pa.chunked_array(map(column_text, columns), pa.large_string()), name)
    cells = text_frame(texts, len(columns), pd.RangeIndex(1, len(frame) + 1))
    has_header = titles != [str(place) for place in range(len(titles))]
    titles = [title.strip(SPACES) for title in titles]
    return TextTable(name, cells.set_axis(titles, axis=1), has_header, unit="row", from_frame=True)


def _distinct(titles: list[str], name: str) -> list[str]:
    """Columns without a name are called as pandas calls them; repeated names are numbered."""
    distinct: dict[str, None] = {}
    for place, title in enumerate(titles):
        if title in distinct:
            log.warning(
                f"{name}: the column {title!r} occurs again, and is there called '{title} ({place + 1})'."
            )
            title = f"{title} ({place + 1})"
        distinct[title or f"Unnamed: {place}"] = None
    return list(distinct)
