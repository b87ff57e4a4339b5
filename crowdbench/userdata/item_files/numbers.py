"""A column of text as numbers, under a decimal point or a decimal comma."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdbench.core.crowds.annotations import Floats
from crowdbench.userdata.tables.values import MISSING, Texts

OTHER_MARK = {".": ",", ",": "."}
FORMS = {
    mark: rf"[+-]?(nan|inf|infinity|(([0-9]+|[1-9][0-9]{{0,2}}(\{other}[0-9]{{3}})+)(\{mark}[0-9]*)?|\{mark}[0-9]+)"
    "(e[+-]?[0-9]+)?)"
    for mark, other in OTHER_MARK.items()
}
"""What a number looks like under each decimal mark, once it is tidy."""
_ROUGH = re.compile(r"(?i)[-+−(]?([\d.,'’\s]+(e[+-]?\d+)?|inf|infinity)[-)]?|true|false")


def is_gap(cell: str) -> bool:
    return not cell or cell.lower() in MISSING


def looks_numeric(cell: str) -> bool:
    """Whether the cell is meant as a number or a gap, even in a form that cannot be read."""
    return is_gap(cell) or bool(_ROUGH.fullmatch(cell))


def tidy(cells: Texts) -> Texts:
    """With `nan` for a gap, 1 and 0 for true and false, and no spaces or apostrophes between thousands."""
    text = cells.str.lower()
    text = text.mask(text.isin(["", *MISSING]), "nan").replace({"true": "1", "false": "0"})
    return text.str.replace("−", "-").str.replace("[ '’\u00a0\u202f]([0-9]{3})", r"\1", regex=True)


def readings(cells: Texts) -> dict[str, Floats]:
    """The numbers under each decimal mark that all the cells fit. It is empty if a cell is no number."""
    found, column = {}, pa.array(cells)
    column = pc.if_else(pc.equal(column, ""), None, column)
    start = column[:10].drop_null().to_pylist()
    for mark, other in OTHER_MARK.items():
        if not all(re.fullmatch(FORMS[mark], cell.lower()) for cell in start):
            continue
        text = column
        if pc.any(pc.match_substring(text, other)).as_py():
            if not pc.all(pc.match_substring_regex(text, f"(?i)^({FORMS[mark]})$")).as_py():
                continue
            text = pc.replace_substring(text, other, "")
        with suppress(pa.ArrowInvalid):
            text = text if mark == "." else pc.replace_substring(text, ",", ".")
            found[mark] = np.asarray(text.cast(pa.float64()).fill_null(np.nan))
    return found
