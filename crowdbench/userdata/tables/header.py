"""Finding where a table starts and ends among titles, comments and totals, and its column names."""

import logging
import re

import numpy as np
import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.tables.cells import Grid, filled
from crowdbench.userdata.tables.names import count_known, fold
from crowdbench.userdata.tables.options import OpeningError
from crowdbench.userdata.tables.values import is_number_or_missing

log = logging.getLogger(__name__)

_SEARCHED_ROWS = 30
_SAMPLED_ROWS = 1000
_SAMPLED_CELLS = 100_000
_TOTALS = ("total", "totals", "grandtotal", "sum", "subtotal")


def split_header(grid: Grid, name: str, header_row: int | None) -> tuple[pd.DataFrame, bool]:
    """The table's rows under their column names, and whether the file gave those names."""
    if grid.cells.empty or not (used := filled(grid.cells)).any():
        raise InputError(f"{name} is empty.")
    if grid.stripped:
        log.warning(f"{name}: removed stray spaces from {counted(grid.stripped, 'cell')}.")
    cells, lines, counts = grid.cells, grid.cells.index, used.sum(axis=1)
    length = min(_SAMPLED_ROWS, max(2 * _SEARCHED_ROWS, _SAMPLED_CELLS // cells.shape[1]))
    sample = np.flatnonzero(counts)[: length + (header_row or 0)]
    rows: list[list[str]] = cells.iloc[: sample[-1] + 1].to_numpy()[sample].tolist()
    if header_row is None:
        start, has_header = _find_start(rows)
    elif header_row == 0 or header_row in lines[sample]:
        start, has_header = int(np.searchsorted(lines[sample], header_row)), header_row > 0
    else:
        message = f"{name} has no column names on line {header_row}. Check --header-row."
        raise OpeningError(message, "--header-row")
    if start:
        titles = (" ".join(filter(None, row)) for row in rows[:start])
        log.warning(f"{name}: skipped {counted(start, 'line')} above the table: {listed(titles, 2)}.")

    top, names = sample[start], rows[start]
    body = (np.arange(len(cells)) >= (top + 1 if has_header else top if start else 0)) & (grid.widths > 0)
    for kind, marked in _remarks(cells, counts, names if has_header else None).items():
        if (marked := marked & body).any():
            log.warning(f"{name}: skipped {counted(marked.sum(), kind)}, from line {lines[marked][0]}.")
            body &= ~marked
    widths = grid.widths[body]
    if (
        grid.separator == " "
        and widths.size
        and (odd := widths != (usual := np.bincount(widths).argmax())).any()
    ):
        raise InputError(
            f"{name}, line {lines[body][odd][0]}: {counted(widths[odd][0], 'cell')} where other rows have "
            f"{usual}. With spaces between cells, every row must be complete and names with spaces must be quoted."
        )
    if not has_header:
        names = [str(place + 1) if place < widths.max(initial=0) else "" for place in range(len(names))]
    elif grid.separator and (overflow := body & used[:, grid.widths[top] :].any(axis=1)).any():
        raise InputError(
            f"{name}, line {lines[overflow][0]}: {grid.widths[overflow][0]} cells under "
            f"{counted(grid.widths[top], 'column name')}. Give every column a name, and put a cell that "
            f"contains {grid.separator!r} in quotation marks."
        )
    kept = np.flatnonzero(used[body].any(axis=0) | np.array([*map(bool, names)]))
    return cells.loc[body, kept].set_axis([names[place] for place in kept], axis=1), has_header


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


def _remarks(cells: pd.DataFrame, counts: np.ndarray, names: list[str] | None) -> dict[str, np.ndarray]:
    """Which rows are comments, the header where joined files repeat it, or closing totals."""
    first = cells[0]
    remarks = {"comment": first.str.startswith("# ").to_numpy(dtype=bool) & (counts == 1)}
    if names is not None:
        repeats = ((first == names[0]) & (cells[len(names) - 1] == names[-1])).to_numpy(dtype=bool, copy=True)
        if repeats.sum() > 1:  # the header itself is one
            repeats[repeats] = (cells[repeats].to_numpy() == names).all(axis=1)
        title, *rest = cells.iloc[last := np.flatnonzero((counts > 0) & ~remarks["comment"])[-1]]
        total = (
            fold(title) in _TOTALS and (first == title).sum() == 1 and all(map(is_number_or_missing, rest))
        )
        remarks |= {"repeated header": repeats, "row of totals": (np.arange(len(cells)) == last) & total}
    return remarks
