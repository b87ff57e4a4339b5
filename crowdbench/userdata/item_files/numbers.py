"""Columns of text as numbers, however the file marks decimals and thousands.

A table may have thousands of columns, so each step takes all of them at once, and patterns are tried on the
cells' few shapes.
"""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdbench.core.crowds.annotations import Floats
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.tables.cells import TEXT, first_line, translate
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import MISSING, Texts

log = logging.getLogger(__name__)

_OTHER = {".": ",", ",": "."}
_FORMS = {
    mark: rf"[+-]?(nan|inf|infinity|(([0-9]+|[1-9][0-9]{{0,2}}(\{other}[0-9]{{3}})+)(\{mark}[0-9]*)?|\{mark}[0-9]+)"
    "(e[+-]?[0-9]+)?)"
    for mark, other in _OTHER.items()
}
"""What a number looks like under each decimal mark."""


_ROUGH = r"(?i)[-+−(]?([\d.,'’\s]+(e[+-]?\d+)?|inf|infinity)[-)]?|true|false"


def looks_numeric(cell: str) -> bool:
    """Whether the cell is meant as a number or a gap, even in a form that `read_numbers` refuses."""
    return cell.lower() in ("", *MISSING) or bool(re.fullmatch(_ROUGH, cell))


def text_columns(table: TextTable) -> set[str]:
    """A column with a few stray words is not among them: those are mistakes, which `read_numbers` points out."""
    shapes, codes = table.shapes
    tidy = _tidy(shapes)
    plain = _flags(tidy.str.fullmatch(_FORMS["."]) & (tidy == shapes.str.lower()) & ~tidy.str.contains(","))
    doubtful = np.flatnonzero(~plain[codes].all(axis=1))
    numeric, given = (
        _flags(marked)[codes[doubtful]].sum(axis=1)
        for marked in (tidy.str.fullmatch("[+-]?[0-9.,'’ \u00a0\u202f]+(e[+-]?[0-9]+)?"), tidy != "nan")
    )
    return {table.columns[place] for place in doubtful[numeric < given / 2]}


def measured_columns(table: TextTable) -> set[str]:
    """Those in which a number has a fraction."""
    shapes, codes = table.shapes
    fraction = _flags(shapes.str.fullmatch(r"[+-]?[0-9]*[.,][0-9]*[1-9][0-9]*(e.*)?"))
    return {table.columns[place] for place in np.flatnonzero(fraction[codes].any(axis=1))}


def read_numbers(table: TextTable, columns: Sequence[str]) -> Floats:
    """(rows, columns) the cells as numbers, NaN where missing; an error names a cell that is neither.

    A column shows its own decimal mark, unless all its cells are like `1.234` or `1,234`.
    """
    shapes, codes = table.shapes
    tidy = _tidy(shapes)
    fits = {mark: _flags(tidy.str.fullmatch(form))[codes].all(axis=1) for mark, form in _FORMS.items()}
    in_file = {mark for mark, other in _OTHER.items() if (fits[mark] & ~fits[other]).any()}
    marked = _flags(tidy.str.contains("[.,]"))
    places = table.cells.columns.get_indexer(pd.Index(columns))
    marks = np.where(fits["."][places], ".", ",")
    for at in np.flatnonzero((fits["."] == fits[","])[places]).tolist():
        place, column = places[at], columns[at]
        if not fits["."][place]:
            raise _no_number(table, column, _tidy(table.cells[column]))
        if (lines := marked[codes[place]]).any():
            marks[at] = _settle(table, column, table.cells.index[lines.argmax()], in_file)

    gaps = _flags(tidy == "nan")
    untidy = _flags(tidy != shapes) & ~gaps
    values = np.empty((len(table.cells), len(columns)))
    for mark, other in _OTHER.items():
        if not len(own := places[marks == mark]):
            continue
        cells, kinds = table.stack_of(own), codes[own].ravel()
        if (odd := untidy[kinds]).any():
            mended = _tidy(pd.Series(cells.filter(odd), dtype=TEXT))
            cells = pc.replace_with_mask(cells, odd, pa.chunked_array(mended).combine_chunks())
        if (absent := gaps[kinds]).any():
            cells = pc.if_else(absent, None, cells)
        if _flags(tidy.str.contains(other, regex=False))[kinds].any():
            cells = pc.replace_substring(cells, other, "")
        if mark == ",":
            cells = translate(cells, b",", b".")
        values[:, marks == mark] = np.asarray(cells.cast(pa.float64())).reshape(len(own), -1).T
    return values


def _flags(marked: "pd.Series[bool]") -> np.ndarray:
    return marked.to_numpy(dtype=bool)


def _tidy(cells: Texts) -> Texts:
    # Programs built on Windows print NaN as -nan(ind).
    text = cells.str.lower().str.replace(r"^([+-]?nan)\(\w*\)$", r"\1", regex=True)
    text = text.mask(text.isin(["", *MISSING]), "nan").replace({"true": "1", "false": "0"})
    return text.str.replace("−", "-").str.replace("[ '’\u00a0\u202f]([0-9]{3})", r"\1", regex=True)


def _settle(table: TextTable, column: str, line: int, elsewhere: set[str]) -> str:
    """The decimal mark of a column that fits both, from the marks that the other columns show."""
    cell = table.cells[column][line]
    own = "," if "," in cell else "."
    # Semicolons are the separator of places that write decimal commas.
    likely = elsewhere or ({","} if table.separator == ";" else {"."})
    # Between commas, and among a workbook's true numbers, a point hardly ever marks thousands.
    usual = own == "." and table.separator in (",", None)
    if likely == {own} or (usual and own in likely):
        return own
    if len(elsewhere) != 1 or usual:
        raise _unclear(table, column, line)
    log.warning(
        f"{table.name}: in column {column!r}, read {cell!r} as {cell.replace(own, '')}, since the other "
        f"columns mark decimals with {_OTHER[own]!r}."
    )
    return _OTHER[own]


def _unclear(table: TextTable, column: str, line: int) -> InputError:
    return InputError(
        f"{table.where(line)}: in column {column!r}, the mark in {table.cells[column][line]!r} may stand for "
        "decimals or thousands. Save the file with commas between cells, decimal points throughout and no "
        "thousands separators."
    )


def _no_number(table: TextTable, column: str, text: Texts) -> InputError:
    points, commas = (text.str.fullmatch(form) for form in _FORMS.values())
    if (points | commas).all():
        return _unclear(table, column, first_line(~points))
    line = first_line(~(points | commas))
    cell = listed([table.cells[column][line]])
    return InputError(f"{table.where(line)}: {cell} in column {column!r} is not a number.")
