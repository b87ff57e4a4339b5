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

from crowdbench.core.util.errors import InputError, match_name
from crowdbench.core.util.files import read_array
from crowdbench.core.util.wording import listed
from crowdbench.userdata.tables.cells import RawRows, cell_text, collect_rows
from crowdbench.userdata.tables.limits import check_bytes, check_cells


def read_binary(content: bytes, name: str, sheet: str | None) -> RawRows | pd.DataFrame | None:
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


def _read_workbook(content: bytes, name: str, sheet: str | None) -> RawRows:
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
        sheets = {page.title: page for page in book.worksheets}
        if sheet is None:
            filled = [
                title
                for title, page in sheets.items()
                if page.sheet_state == "visible" and any(any(row) for _, row in _sheet_rows(page))
            ]
            if len(filled) > 1:
                raise InputError(f"{name} has the sheets {listed(filled, 20)}. Choose one with --sheet.")
            if not filled:
                return collect_rows([], name)
            sheet = filled[0]
        return collect_rows(_sheet_rows(sheets[match_name(sheet, sheets, "sheet")]), name)


def _sheet_rows(page: Any) -> Iterator[tuple[int, list[str]]]:
    page.reset_dimensions()  # some writers state a wrong size, which would cut the table short
    waiting = 1
    for line, row in enumerate(page.iter_rows(), start=1):
        cells = [_shown(cell) for cell in row]
        # Formatting can stretch a sheet far past its last value.
        if any(cells):
            yield from ((empty, []) for empty in range(waiting, line))
            yield line, cells
            waiting = line + 1


def _shown(cell: Any) -> str:
    text = cell_text(cell.value)
    # An id typed as 007 is stored as the number 7 with the format 000.
    if text.isdecimal() and not isinstance(cell.value, str) and re.fullmatch("0+", cell.number_format or ""):
        return text.zfill(len(cell.number_format))
    return text
