"""Finding where a table starts and ends among titles, comments and totals, and its column names."""

import logging
import re

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.tables.cells import RawRows
from crowdbench.userdata.tables.names import count_known, fold
from crowdbench.userdata.tables.values import is_number_or_missing

log = logging.getLogger(__name__)

_SEARCHED_ROWS = 30
_SAMPLED_ROWS = 1000
_SAMPLED_CELLS = 100_000
_TOTALS = ("total", "totals", "grandtotal", "sum", "subtotal")


def split_header(raw: RawRows, name: str, header_row: int | None) -> tuple[pd.DataFrame, bool]:
    """The table's rows under their column names, and whether the file gave those names."""
    length = min(_SAMPLED_ROWS, max(2 * _SEARCHED_ROWS, _SAMPLED_CELLS // raw.filled.shape[1]))
    sample = np.flatnonzero(raw.filled.any(axis=1))[: length + (header_row or 0)]
    rows = [raw.row(place) for place in sample]
    if header_row is None:
        start, has_header = _find_start(rows)
    elif header_row == 0 or header_row in raw.lines[sample]:
        start, has_header = int(np.searchsorted(raw.lines[sample], header_row)), header_row > 0
    else:
        raise InputError(f"{name} has no column names on line {header_row}. Check --header-row.")
    if start:
        titles = (" ".join(filter(None, row)) for row in rows[:start])
        log.warning(f"{name}: skipped {counted(start, 'line')} above the table: {listed(titles, 2)}.")

    top = sample[start]
    body = np.arange(top + 1 if has_header else top if start else 0, len(raw.lines))
    body = _without_remarks(raw, body, name, rows[start] if has_header else None)
    widths, named_width = raw.widths[body], int(raw.widths[top])
    if raw.separator == " " and len(set(widths)) > 1:
        usual = pd.Series(widths).mode().iloc[-1]
        odd = body[widths != usual][0]
        raise InputError(
            f"{name}, line {raw.lines[odd]}: {counted(raw.widths[odd], 'cell')} where other rows have {usual}. "
            "With spaces between cells, every row must be complete and names with spaces must be quoted."
        )
    if not has_header:
        columns = range(widths.max(initial=0))
        return raw.frame(body, columns).set_axis([str(place + 1) for place in columns], axis=1), False

    names, filled = rows[start], raw.filled[body]
    if names[0] == "#" and raw.separator == " " and (widths < named_width).all():
        names, named_width = [*names[1:], ""], named_width - 1  # NumPy writes its header as a comment
    if raw.separator and len(overflow := body[filled[:, named_width:].any(axis=1)]):
        first = raw.frame(body, [0])[0]
        row_names = list(first) == [str(row + 1) for row in range(len(body))] or (
            first.is_unique and not count_known(names[:1])
        )
        if not (row_names and (widths == named_width + 1).all()):
            raise InputError(
                f"{name}, line {raw.lines[overflow[0]]}: {raw.widths[overflow[0]]} cells under "
                f"{counted(named_width, 'column name')}. Put a cell that contains {raw.separator!r} in "
                "quotation marks."
            )
        names = ["", *names[:-1]]  # R gives its column of row names no header cell
    used = np.flatnonzero(filled.any(axis=0) | np.array([bool(title) for title in names]))
    return raw.frame(body, used).set_axis([names[place] for place in used], axis=1), True


def _find_start(rows: list[list[str]]) -> tuple[int, bool]:
    """The first row of the table, and whether it holds column names."""
    start = 0
    while start < min(_SEARCHED_ROWS, len(rows) - 1) and _is_title(rows, start):
        start += 1
    named = [count_known(row) for row in rows[:_SEARCHED_ROWS]]
    if max(named) > max(named[start], 1) and not _is_data(rows, named.index(max(named))):
        start = named.index(max(named))
    return start, named[start] > 1 or not _is_data(rows, start)


def _is_data(rows: list[list[str]], place: int) -> bool:
    """Column names differ from each other and from what stands under them; labels and annotators recur."""
    row = rows[place]
    cells = [cell for cell in row if cell]
    if all(map(is_number_or_missing, cells)):
        # pandas leaves the corner above its index empty, and numbers columns and rows from 0.
        numbered = row == ["", *map(str, range(len(row) - 1))]
        return not (numbered and all(later[0] for later in rows[place + 1 :]))
    if (
        not count_known(row)
        and all(map(is_number_or_missing, row[1:]))
        and re.search("[.,]", "".join(row[1:]))
    ):
        return True  # an id followed by measurements
    # Joined files repeat their header, but so does a single column its first label.
    alone = len(row) == 1 and not count_known(row)
    below = [later for later in rows[place + 1 :] if alone or later != row]
    recurring = [cell for at, cell in enumerate(row) if cell and any(later[at] == cell for later in below)]
    if count_known(row):
        return count_known(recurring) == count_known(row)
    seen = {cell for later in below for cell in later}
    return bool(recurring) or len(set(cells)) < len(cells) or set(cells) <= seen


def _is_title(rows: list[list[str]], place: int) -> bool:
    row, below = rows[place], rows[place + 1 :]
    cells = [cell for cell in row if cell]
    if count_known(row) > 1:
        return False
    if re.match(r"(#|//) ", row[0]) or (row[0] == "#" and not any(later[0].isdecimal() for later in below)):
        return True
    if all(map(is_number_or_missing, cells)) or cells[-1] in {cell for later in below for cell in later}:
        return False
    widest = max(sum(map(bool, later)) for later in below[:_SEARCHED_ROWS])
    return widest > 1 and (len(cells) == 1 or (bool(row[0]) and len(cells) == 2 and widest > 3))


def _without_remarks(raw: RawRows, body: Ints, name: str, names: list[str] | None) -> Ints:
    """Drop comments, a closing row of totals, and the header where joined files repeat it."""
    first, filled = raw.frame(body, [0])[0], raw.filled[body].sum(axis=1)
    comments = body[first.str.startswith("# ").to_numpy(dtype=bool) & (filled == 1)].tolist()
    repeats, totals = [], []
    if names is not None and filled.any():
        ends = raw.frame(body, [len(names) - 1])[0]
        alike = body[((first == names[0]) & (ends == names[-1])).to_numpy(dtype=bool)]
        repeats = [place for place in alike if raw.row(place) == names]
        title, *rest = raw.row(last := body[filled > 0][-1])
        if fold(title) in _TOTALS and (first == title).sum() == 1 and all(map(is_number_or_missing, rest)):
            totals = [last]
    for rows, kind in ((comments, "comment"), (repeats, "repeated header"), (totals, "row of totals")):
        if rows:
            log.warning(f"{name}: skipped {counted(len(rows), kind)}, from line {raw.lines[rows[0]]}.")
    return body[~np.isin(body, [*comments, *repeats, *totals])]
