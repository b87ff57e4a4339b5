"""Any supported file, or a DataFrame, as a table of text."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.tables.binary import read_binary
from crowdbench.userdata.tables.cells import Grid, as_text, cell_text, collect_rows, filled
from crowdbench.userdata.tables.decoding import read_bytes, to_utf8
from crowdbench.userdata.tables.delimited import read_delimited
from crowdbench.userdata.tables.documents import json_frame, looks_like_json, parse_json
from crowdbench.userdata.tables.header import split_header
from crowdbench.userdata.tables.limits import check_cells
from crowdbench.userdata.tables.names import FROM_FILE, columns_like, find_column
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
    def filled(self) -> np.ndarray:
        """(rows, columns) which cells hold text."""
        return filled(self.cells)

    @cached_property
    def columns(self) -> list[str]:
        return self.cells.columns.tolist()

    @cached_property
    def used_rows(self) -> np.ndarray:
        """(rows,) which hold any text."""
        return np.asarray(self.filled.any(axis=1))

    def __getitem__(self, column: str) -> Texts:
        return self.cells[column]

    def others(self, *taken: Collection[str]) -> list[str]:
        """The file's own columns that are in none of these."""
        skipped = {FROM_FILE}.union(*taken)
        return [column for column in self.columns if column not in skipped]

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
        new = {
            title: as_text(pd.Series(list(values), dtype=object)).array for title, values in columns.items()
        }
        old = {str(title): column.array for title, column in self.cells.items()}
        return replace(self, cells=pd.DataFrame(old | new, index=self.cells.index, copy=False))

    def without(self, columns: Iterable[str]) -> "TextTable":
        return replace(self, cells=self.cells.drop(columns=list(columns)))


def read_table(source: Source, **options: Unpack[TableOptions]) -> TextTable:
    """Read delimited text, Excel, Parquet, JSON, JSON Lines, a NumPy array or a DataFrame.

    Rows of empty cells are kept, since they count where rows are matched by position.
    """
    name, content = load(source, options)
    return to_table(content, name, options.get("header_row"))


def load(source: Source, options: TableOptions) -> tuple[str, Any]:
    """The source's name, and its content as a `Grid`, a DataFrame or parsed JSON."""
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
    if isinstance(content, Grid):
        cells, has_header = split_header(content, name, header_row)
        lines, is_row = content.cells.index.to_numpy(), content.widths > 0
        above = lines[is_row & (lines < cells.index.min())].max(initial=0)
        blank = tuple(lines[~is_row & (lines > above)].tolist())
        unit = "line" if content.separator else "row"
        table = TextTable(name, cells, has_header, content.separator, unit, blank_lines=blank)
    else:
        table = _from_frame(content if isinstance(content, pd.DataFrame) else json_frame(content, name), name)
    if not table.columns or not any((column != "").any() for _, column in table.cells.items()):
        apart = f" apart from its first row, {listed(table.columns, 10)}" if table.columns else ""
        raise InputError(f"{name} is empty{apart}.")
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
    texts = {place: as_text(column).array for place, column in enumerate(columns)}
    cells = pd.DataFrame(texts, index=pd.RangeIndex(1, len(frame) + 1), copy=False)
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
