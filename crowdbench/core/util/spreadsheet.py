"""CSV that is safe to open in a spreadsheet."""

import re
import sys
from pathlib import Path

import pandas as pd

from crowdbench.core.util.files import write_atomically
from crowdbench.core.util.wording import defuse_formula

_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def _as_text(value: object) -> object:
    return defuse_formula(value) if isinstance(value, str) and not _NUMBER.fullmatch(value) else value


def _column_as_text(column: pd.Series) -> pd.Series:
    return column if pd.api.types.is_numeric_dtype(column) else column.astype(object).map(_as_text)


def write_csv(frame: pd.DataFrame, path: Path | None = None) -> None:
    """Write UTF-8 CSV to `path`, or to standard output, with floats rounded to four decimals.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which the readers remove.
    """
    safe = frame.round(4).apply(_column_as_text).rename(columns=_as_text)
    # The writer quotes a carriage return only if its own lines end in one, so those ends are replaced after.
    # Every second part lies outside quotation marks.
    parts = safe.to_csv(index=False, lineterminator="\r\n").split('"')
    parts[::2] = [part.replace("\r\n", "\n") for part in parts[::2]]
    content = '"'.join(parts).encode()
    if path is None:
        # As bytes, since a redirected stream on Windows cannot encode every name.
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        with write_atomically(path) as file:
            file.write(content)
