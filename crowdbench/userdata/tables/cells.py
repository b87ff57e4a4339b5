"""Cells as text: from the rows of a file, from typed values, and back to the lists that they spell."""

import ast
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.errors import InputError
from crowdbench.userdata.tables.limits import MAX_DEPTH, check_cells
from crowdbench.userdata.tables.values import SPACES, Texts

TEXT = pd.StringDtype("pyarrow")
_BLOCK = 2_000_000
"""Cells that are held as Python's strings at once. In a frame they take a quarter of the memory."""


@dataclass(frozen=True, eq=False)
class Grid:
    """A file's rows, indexed by line, before any of them is taken for a header."""

    cells: pd.DataFrame
    widths: Ints
    """How many cells each row had in the file; 0 for a blank line."""
    separator: str | None
    stripped: int
    """How many cells had spaces around them."""


def collect_rows(rows: Iterable[tuple[int, Sequence[str]]], name: str, separator: str | None = None) -> Grid:
    """The grid of these line numbers and cells."""
    lines: list[int] = []
    widths: list[int] = []
    blocks, stripped, rows = list[pd.DataFrame](), 0, iter(rows)
    while True:
        start, cells = len(lines), list[str]()
        for line, row in rows:
            lines.append(line)
            widths.append(len(row))
            cells += row
            if len(cells) > _BLOCK:
                break
        if not (sizes := np.array(widths[start:], dtype=np.int64)).size and blocks:
            break
        check_cells(name, len(lines), widest := max(widths, default=0))
        given = pd.Series([*cells, ""], dtype=TEXT)
        texts = given.str.strip(SPACES)
        stripped += int((texts != given).sum())
        place = np.arange(widest)[:, None]
        padded = texts.array.take(np.where(place < sizes, sizes.cumsum() - sizes + place, -1).ravel())
        columns = {at: padded[at * len(sizes) : (at + 1) * len(sizes)] for at in range(widest)}
        blocks.append(pd.DataFrame(columns, index=pd.Index(lines[start:], dtype=np.int64), copy=False))
    frame = pd.concat(blocks).fillna("") if blocks[1:] else blocks[0]
    return Grid(frame, np.array(widths, dtype=np.int64), separator, stripped)


def stacked(cells: pd.DataFrame) -> Texts:
    """All the cells, column after column, so that one step serves thousands of columns."""
    return pd.concat([column for _, column in cells.items()], ignore_index=True)


def filled(cells: pd.DataFrame) -> np.ndarray:
    """(rows, columns) which cells hold text."""
    return (stacked(cells) != "").to_numpy(dtype=bool).reshape(cells.shape[::-1]).T


def as_text(column: "pd.Series[Any]") -> Texts:
    """A typed column as the cells of a `TextTable`."""
    if column.dtype == object or isinstance(column.dtype, pd.ArrowDtype):
        # Hashing would merge True with 1, and fails on lists.
        known = column.notna().to_numpy()
        codes, values = np.where(known, known.cumsum() - 1, -1), list(column[known])
    else:
        codes, distinct = column.array.factorize()
        values = list(np.asarray(distinct) if isinstance(column.dtype, pd.StringDtype) else distinct)
    texts = pd.array(["", *(cell_text(value).strip(SPACES) for value in values)], dtype=TEXT)
    return pd.Series(texts[codes + 1], index=column.index, name=column.name)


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
