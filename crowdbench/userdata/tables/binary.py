"""Excel workbooks, Parquet files and NumPy arrays."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa

from crowdbench.core.util.errors import InputError, plain
from crowdbench.core.util.files import read_array
from crowdbench.core.util.wording import listed
from crowdbench.userdata.tables.cells import Grid, cell_text, collect_rows
from crowdbench.userdata.tables.limits import check_bytes, check_cells
from crowdbench.userdata.tables.options import OpeningError


def read_binary(content: bytes, name: str, sheet: str | None) -> Grid | pd.DataFrame | None:
    """The file's table, or None if it is in none of these formats. The content decides, not the name."""
    try:
        if content.startswith(b"PK\x03\x04"):
            return _read_workbook(content, name, sheet)
        if content.startswith(b"PAR1\x15") or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
            return _read_parquet(content, name)
        if content.startswith(b"\x93NUMPY"):
            return _array_frame(content, name)
    except InputError:
        raise
    except (
        ValueError,
        KeyError,
        OSError,
        EOFError,
        ParseError,
        zipfile.BadZipFile,
        pa.ArrowException,
    ) as error:
        raise InputError(f"{name} is damaged or cannot be read as a table: {error}") from error
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old (.xls) or encrypted workbook. Save it as plain .xlsx or as CSV.")
    return None


def _read_parquet(content: bytes, name: str) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(content))
    check_cells(name, file.metadata.num_rows, file.metadata.num_columns)
    # By default integers with gaps become floats, which merges ids above 2⁵³.
    frame: pd.DataFrame = file.read().to_pandas(integer_object_nulls=True)
    return frame


def _array_frame(content: bytes, name: str) -> pd.DataFrame:
    array = read_array(io.BytesIO(content), name)
    if array.ndim not in (1, 2):
        raise InputError(f"{name} has the shape {array.shape}; a table has one or two dimensions.")
    return pd.DataFrame(array)


def _read_workbook(content: bytes, name: str, sheet: str | None) -> Grid:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{name} is a zip archive but no .xlsx workbook. Unpack it, or save it as .xlsx."
            )
        check_bytes(name, sum(member.file_size for member in archive.infolist()))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions, which are not read
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        if sheet is not None:
            pages = [page for page in book.worksheets if plain(page.title) == plain(sheet)][:1]
        else:
            visible = (page for page in book.worksheets if page.sheet_state == "visible")
            pages = [page for page in visible if any(_sheet_rows(page))] or book.worksheets[:1]
        if len(pages) != 1:
            titles = listed([page.title for page in pages or book.worksheets], 20)
            lacking = "" if pages else f", and no {sheet!r}"
            raise OpeningError(
                f"{name} has the sheets {titles}{lacking}. Choose one with --sheet.", "--sheet"
            )
        return collect_rows(_sheet_rows(pages[0]), name)


def _sheet_rows(page: Any) -> Iterator[tuple[int, list[str]]]:
    page.reset_dimensions()  # some writers state a wrong size, which would cut the table short
    waiting = 1
    for line, row in enumerate(page.iter_rows(), start=1):
        cells = [_shown(cell) for cell in row]
        # Formatting can stretch a sheet far past its last value.
        if any(cells):
            yield from ((empty, [""]) for empty in range(waiting, line))
            yield line, cells
            waiting = line + 1


def _shown(cell: Any) -> str:
    text = cell_text(cell.value)
    # An id typed as 007 is stored as the number 7 with the format 000.
    if text.isdecimal() and not isinstance(cell.value, str) and re.fullmatch("0+", cell.number_format or ""):
        return text.zfill(len(cell.number_format))
    return text
