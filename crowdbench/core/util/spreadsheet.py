"""CSV that is safe to open in a spreadsheet."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pandas as pd

from crowdbench.core.util.outputs import Output
from crowdbench.core.util.wording import defuse_formula, printable

_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def _as_text(value: object) -> object:
    return defuse_formula(value) if isinstance(value, str) and not _NUMBER.fullmatch(value) else value


def _column_as_text(column: pd.Series) -> pd.Series:
    return column if pd.api.types.is_numeric_dtype(column) else column.astype(object).map(_as_text)


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which the readers remove."""
    safe = frame.apply(_column_as_text).rename(columns=_as_text)
    # The writer quotes a carriage return only if its own lines end in one, so those ends are replaced after.
    # Every second part lies outside quotation marks.
    parts = safe.to_csv(index=False, lineterminator="\r\n").split('"')
    parts[::2] = [part.replace("\r\n", "\n") for part in parts[::2]]
    return '"'.join(parts)


def write_csv(frame: pd.DataFrame, output: Output | None = None) -> None:
    """Write UTF-8 CSV with floats rounded to four decimals. By default it goes to standard output."""
    text = csv_text(frame.round(4))
    with output.write() if output else _stdout() as file:
        if file.isatty():
            text = "\n".join(map(printable, text.split("\n")))
        file.write(text.encode())


@contextmanager
def _stdout() -> Iterator[IO[bytes]]:
    """As bytes, since a redirected stream on Windows cannot encode every name."""
    sys.stdout.flush()
    yield sys.stdout.buffer
    sys.stdout.buffer.flush()
