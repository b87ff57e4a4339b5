"""Reading the files that come beside the labels: features, true labels and lists of ids.

They may have been saved like the labels' file or in another way. So an option given for the labels reaches
such a file only where the file needs it, and one given for its role, as in `--sheet truth=Gold`, always does.
"""

import codecs
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.tables.cells import Grid
from crowdbench.userdata.tables.decoding import read_bytes, to_utf8
from crowdbench.userdata.tables.options import OpeningError, ReadOptions, Source, TableOptions
from crowdbench.userdata.tables.table import TextTable, load, to_table
from crowdbench.userdata.tables.values import is_number_or_missing

log = logging.getLogger(__name__)

Role = Literal["inputs", "truth"]
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


@dataclass(frozen=True)
class SideFileReader:
    """How to read the files of one role."""

    role: Role
    own: TableOptions
    shared: TableOptions = field(default_factory=TableOptions)
    """The labels' options."""

    @classmethod
    def of(cls, role: Role, options: ReadOptions) -> "SideFileReader":
        own = options.get("for_inputs") if role == "inputs" else options.get("for_truth")
        if unknown := sorted(set(own or ()) - set(known := TableOptions.__annotations__)):
            raise TypeError(f"Unknown options {unknown}; choose from {list(known)}.")
        return cls(role, _given(own or {}), _given(options))

    def table(self, source: Source, is_data: Callable[[list[str]], bool] = lambda row: False) -> TextTable:
        """`is_data` knows a row of this role's values, which is never taken for the header unasked."""
        try:
            name, content = self._load(source)
            if (line := self.own.get("header_row")) is not None or not isinstance(content, Grid):
                return to_table(content, name, line)
            if (line := self.shared.get("header_row")) and _holds_names(content, line, is_data):
                return to_table(content, name, line)
            table = to_table(content, name, None)
            return to_table(content, name, 0) if table.has_header and is_data(table.columns) else table
        except OpeningError as error:
            # The plain flag would change how the labels are read.
            hint = f"To set it for {source} and not for the labels, pass {error.flag} {self.role}=VALUE."
            raise InputError(f"{error} {hint}") from error

    def column(self, source: Source) -> TextTable:
        """A file with one value per row."""
        # File names and labels may hold spaces and commas, so only a tab parts cells.
        plain = replace(self, own={"header_row": 0, "separator": "\t"}, shared=self.shared | self.own)
        if (table := plain.table(source)).columns[1:]:
            raise InputError(f"{table.name} has several columns; with --row-ids it must have one.")
        return table

    def text(self, path: Path) -> str:
        """All of a text file."""
        content = read_bytes(path.expanduser())
        return to_utf8(content, str(path), self._options(content).get("encoding")).decode()

    def _options(self, content: bytes) -> TableOptions:
        needed = (encoding := self.shared.get("encoding")) and _needs_encoding(content, encoding)
        return TableOptions(encoding=encoding) | self.own if needed else self.own

    def _load(self, source: Source) -> tuple[str, Any]:
        # A pipe can be read only once.
        if not self.shared or not isinstance(source, str | Path) or not Path(source).expanduser().is_file():
            return load(source, self.own)
        options = self._options(read_bytes(Path(source).expanduser()))
        flagged = _given({"sheet": self.shared.get("sheet"), "separator": self.shared.get("separator")})
        try:
            name, content = load(source, options)
        except InputError:
            name, content = load(source, flagged | options)
            if "sheet" in flagged and isinstance(content, Grid) and not content.separator:
                log.info(f"{name}: read the {self.role} from the sheet {flagged['sheet']!r}.")
            return name, content
        if isinstance(content, Grid) and "separator" in flagged:
            with suppress(InputError):
                content = max(content, load(source, flagged | options)[1], key=_evenness)
        return name, content


def _given(options: TableOptions) -> TableOptions:
    given = {key: options.get(key) for key in TableOptions.__annotations__}
    return cast(TableOptions, {key: value for key, value in given.items() if value is not None})


def _needs_encoding(content: bytes, encoding: str) -> bool:
    """Whether the bytes are lines of text in this encoding, and do not say that they are Unicode."""
    with suppress(UnicodeError):
        # Without its mark UTF-16 passes for UTF-8 with NULs, and ISO 2022 for UTF-8 with escapes.
        if content.startswith(_MARKS) or not re.search("[\0\x1b]", content.decode()):
            return False
    with suppress(UnicodeError, LookupError):
        return bool(re.search("[\r\n]", content.decode(encoding)))
    return False


def _evenness(rows: Grid) -> float:
    """The share of rows that have the usual number of cells, if most have several."""
    share = float(np.bincount(rows.widths, minlength=3)[2:].max() / max(np.count_nonzero(rows.widths), 1))
    return share if share > 0.5 else 0


def _holds_names(rows: Grid, line: int, is_data: Callable[[list[str]], bool]) -> bool:
    cells = [*map(str, rows.cells.loc[line])] if line in rows.cells.index else []
    names = [cell for cell in cells if cell]
    plenty = len(names) > max(1, len(cells) / 2)
    return plenty and not is_data(cells) and not any(map(is_number_or_missing, names))
