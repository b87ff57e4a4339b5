"""Rows of text cells, held compactly, before any of them is taken for a header."""

import ast
import json
import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.arrays import ArrowStringArray

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted
from crowdbench.userdata.tables.limits import MAX_DEPTH, check_cells
from crowdbench.userdata.tables.values import SPACES

log = logging.getLogger(__name__)

TEXT = pd.StringDtype("pyarrow")


@dataclass(frozen=True, eq=False)
class RawRows:
    """The cells lie in one array, since a step for each of thousands of columns would be slow."""

    texts: pa.Array
    """Row after row, and then an empty one, which fills short rows."""
    lines: Ints
    widths: Ints
    """How many cells each row had in the file."""
    separator: str | None = None
    blank_lines: tuple[int, ...] = ()

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def filled(self) -> np.ndarray:
        """(rows, columns) which cells hold text."""
        filled: np.ndarray = np.arange(self.widths.max(initial=0)) < self.widths[:, None]
        filled[filled] = np.asarray(pc.not_equal(self.texts, ""))[:-1]
        return filled

    def row(self, place: int) -> list[str]:
        cells: list[str] = self.texts.slice(self._starts[place], self.widths[place]).to_pylist()
        return cells + [""] * (self.filled.shape[1] - len(cells))

    def frame(self, rows: Ints, columns: Sequence[int] | Ints) -> pd.DataFrame:
        """These rows and columns, given by place, indexed by line number."""
        starts, widths = self._starts[rows], self.widths[rows]
        places = np.asarray(columns, dtype=np.int64)[:, None]
        # A few million cells at a time, so that their places take little memory.
        for_each = np.array_split(places, 1 + places.size * len(rows) // 4_000_000)
        blocks = (np.where(some < widths, starts + some, len(self.texts) - 1).ravel() for some in for_each)
        texts = pa.chunked_array([self.texts.take(block) for block in blocks])
        return text_frame(texts, len(places), pd.Index(self.lines[rows]))


def collect_rows(
    rows: Iterable[tuple[int, Sequence[str] | None]], name: str, separator: str | None = None
) -> RawRows:
    """Collect (line number, cells or None for a blank line). Arrow's strings are a quarter of Python's size."""
    lines, counts, chunks, blank, widest = [], [], [], [], 0
    pending: list[str] = []
    for line, row in rows:
        if row is None:
            blank.append(line)
            continue
        lines.append(line)
        counts.append(len(row))
        pending += row
        widest = max(widest, len(row))
        if len(pending) > 500_000:
            check_cells(name, len(lines), widest)
            chunks.append(pa.array(pending, pa.large_string()))
            pending = []
    check_cells(name, len(lines), widest)
    texts = pa.concat_arrays([*chunks, pa.array([*pending, ""], pa.large_string())])
    return RawRows(texts, np.array(lines, np.int64), np.array(counts, np.int64), separator, tuple(blank))


def strip(texts: pa.Array, name: str) -> pa.Array:
    """The texts without surrounding spaces."""
    stripped = pc.utf8_trim(texts, SPACES)
    if not pc.any(pc.not_equal(stripped, "")).as_py():
        raise InputError(f"{name} is empty.")
    if mended := pc.sum(pc.not_equal(stripped, texts)).as_py():
        log.warning(f"{name}: removed stray spaces from {counted(mended, 'cell')}.")
    return stripped


def translate(texts: pa.Array, old: bytes, new: bytes) -> pa.Array:
    """The texts with some ASCII characters in place of others, many times faster than by a search."""
    valid, offsets, content = texts.buffers()
    changed = pa.py_buffer(content.to_pybytes().translate(bytes.maketrans(old, new)))
    return pa.Array.from_buffers(texts.type, len(texts), [valid, offsets, changed], offset=texts.offset)


def text_frame(texts: pa.ChunkedArray, width: int, index: "pd.Index[int]") -> pd.DataFrame:
    """The table whose cells these are, column after column."""
    columns = (ArrowStringArray(texts.slice(place * len(index), len(index))) for place in range(width))
    return pd.DataFrame(dict(enumerate(columns)), index=index, copy=False)


def stacked(cells: pd.DataFrame) -> "pd.Series[str]":
    """All the cells, column after column, so that one step serves thousands of columns."""
    return pd.concat([column for _, column in cells.items()], ignore_index=True)


def as_text(column: "pd.Series[Any]") -> "pd.Series[str]":
    """A typed column as the cells of a `TextTable`."""
    if column.dtype == object or isinstance(column.dtype, pd.ArrowDtype):
        # Hashing would merge True with 1, and fails on lists.
        texts = pd.array([cell_text(value) for value in column], dtype=TEXT)
    else:
        codes, values = column.array.factorize()
        texts = pd.array(
            ["", *map(cell_text, values.tolist() if column.dtype == TEXT else values)], dtype=TEXT
        )[codes + 1]
    return pd.Series(texts, index=column.index, name=column.name).str.strip(SPACES)


def first_line(marked: "pd.Series[bool]") -> int:
    """The line number of the first marked row."""
    return int(marked.index[int(marked.argmax())])


def structure(text: str) -> Any:
    """The list or record that a cell spells in JSON or in Python; otherwise its text. Numbers stay exact."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return text
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except RecursionError:
        raise too_deep(f"The cell {text[:10]!r}...") from None
    except ValueError:
        # Python would join the words of NumPy's ['a' 'b'].
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(re.sub(r"'\s+'", "', '", text))
    return text


def too_deep(name: str) -> InputError:
    return InputError(
        f"{name} is nested too deeply: the limit is {MAX_DEPTH} lists or records in each other."
    )


def _plain(value: Any, depth: int = 0) -> Any:
    """The value with text at its leaves."""
    if depth > MAX_DEPTH:
        raise too_deep("A cell")
    if isinstance(value, dict):
        return {cell_text(key): _plain(part, depth + 1) for key, part in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(part, depth + 1) for part in value]
    return cell_text(value)


def cell_text(value: Any) -> str:
    """A typed value as a text file would hold it."""
    if isinstance(value, str):
        # JSON can hold half of an emoji, as in a text that was cut short, and Arrow cannot.
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | tuple | np.ndarray | dict):
        value = _plain(value)
        # Platforms wrap a single choice in a list.
        while isinstance(value, list) and len(value) < 2:
            value = value[0] if value else ""
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if (
        isinstance(value, float | np.floating)
        and float(value).is_integer()
        and -(2**53) < float(value) < 2**53
    ):
        return str(int(value))
    return str(value)


def column_text(column: "pd.Series[Any]") -> pa.Array:
    """`cell_text` of a whole column."""
    if column.dtype == object or isinstance(column.dtype, pd.ArrowDtype):
        # Hashing would merge True with 1, and fails on lists.
        return pa.array([cell_text(value) for value in column], pa.large_string())
    codes, values = column.array.factorize()
    return pa.array(["", *map(cell_text, values)], pa.large_string()).take(codes + 1)
