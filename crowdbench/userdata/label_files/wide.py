"""Tables with a row per item and a column per annotator, with or without a header."""

import logging
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.columns import choose_gold, likely_columns, unclear
from crowdbench.userdata.label_files.matrix import Matrix
from crowdbench.userdata.label_files.surveys import check_orientation
from crowdbench.userdata.label_files.votes import Votes
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.cells import TEXT
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)


def wide_votes(table: TextTable, given: dict[str, str], options: ReadOptions) -> Votes:
    """`given` maps roles to the columns that the user named."""
    trusted = options.get("layout") is not None
    whole = Matrix.of(table)
    item = given.get("item") or _find_item(whole, set(given.values()), trusted)
    gold = given.get("gold") or choose_gold(table, [item or ""])
    columns = [column for column in table.columns if column not in (item, gold)]
    if not trusted and "item" not in given:
        voters = [
            column for column in columns if not names.is_summary(column) and not names.is_remark(column)
        ]
        check_orientation(table, item, voters)
    if table.has_header:
        columns = _voters(whole, columns, trusted)
    if not columns:
        raise unclear(table, "found no column of labels")
    matrix = whole.only(columns)
    if not trusted:
        _check_shape(matrix, item)
    absent = matrix.minus_ones(options)
    if item is None and not table.has_header and options.get("header_row") is None and not table.from_frame:
        _check_first_row(matrix)

    items = _row_numbers(matrix, bool(absent.any())) if item is None else table.cells[item]
    if item is not None:
        log.info(f"{table.name}: read items from {item!r}, and {listed(columns)} as annotators.")
    annotators = columns if table.has_header or table.from_frame else [str(int(one) - 1) for one in columns]
    labels = matrix.labels(items if item else items.loc[table.cells.index], annotators, absent)
    listing = pd.DataFrame({"item": items, "gold": table.cells[gold] if gold else ""})
    rows = pd.concat([listing, labels.rename(columns={"row": "item", "column": "annotator"})])
    guessed = {"gold": gold} if gold and "gold" not in given else {}
    votes = Votes(table.name, rows.fillna("").astype(TEXT), table.name, table.unit, guessed)
    return replace(votes, numbered=item is None)


def _find_item(matrix: Matrix, taken: set[str], trusted: bool) -> str | None:
    table = matrix.table
    if not table.has_header:
        return None
    if found := likely_columns(table, "item", taken):
        return found[0]
    free = [column for column in table.columns if column not in taken]
    if free and names.fold(free[0]) in ("unnamed0", "index", "row"):
        return free[0]
    for column in [*filter(names.is_id, free), *free[:1]]:
        ids = table.cells[column][table.used_rows]
        if len(ids) > 2 and ids.is_unique and (ids != "").all():
            if column in matrix.foreign():
                return column
            if not trusted:
                raise InputError(
                    f"{table.name}: the column {column!r} may hold the items' ids or an annotator's labels. "
                    "Name the ids with --item-column, or pass --layout wide if there are none."
                )
    return None


def _voters(matrix: Matrix, columns: list[str], trusted: bool) -> list[str]:
    """Leave out the columns whose names say that they are no annotators'. If `trusted`, values must agree."""
    foreign = set(matrix.foreign() if trusted else columns)
    # JSON records hold `{"votes": {"ann": "cat"}}` beside the item's other fields.
    nested = {one for one in columns if "." in one and names.fold(one.split(".")[0]) in names.LABEL_LISTS}
    others = {
        column
        for column in columns
        if (name := names.fold(column)) in (*names.USUAL_LABEL, *names.TRUTH, *names.CONSENSUS)
        or names.is_summary(column)
        or re.fullmatch(r"unnamed[0-9]+", name)
        or (column in foreign and (name in names.REMARKS or name in names.ITEM))
        or (nested and column not in nested)
    }
    if others:
        hint = " --gold-column names one of known labels." if any(map(names.is_summary, others)) else ""
        log.warning(f"{matrix.table.name}: did not take {listed(sorted(others))} for annotators.{hint}")
    return [column for column in columns if column not in others]


def _check_shape(matrix: Matrix, item: str | None) -> None:
    """Refuse to guess that a table is wide unless its content agrees."""
    table, columns = matrix.table, matrix.columns
    if len(columns) < 2:
        raise unclear(table, "found no annotator column, nor a column for each of several annotators")
    if item is not None and not table.cells[item].is_unique:
        rows = table.without_empty_rows().cells.drop_duplicates()
        if rows[item].duplicated().sum() > len(rows) / 4:
            raise unclear(
                table, f"the items in {item!r} repeat, but no annotator and label columns were found"
            )
    matrix.check_labels()
    doubtful = [column for column in columns if names.may_be_summary(column)]
    if table.has_header and (doubtful := doubtful or _never_outvoted(matrix)) and doubtful != columns:
        raise InputError(
            f"{table.name}: {listed(doubtful, 30)} may hold the truth, a consensus or a model's predictions, "
            "and not an annotator's labels. Leave such a column out with --ignore-column, name known labels "
            "with --gold-column, or pass --layout wide to count every column as an annotator."
        )


def _never_outvoted(matrix: Matrix) -> list[str]:
    """Full columns that always side with the other columns' majority, which each of those often misses."""
    classes, columns = matrix.classes, matrix.columns
    if not 4 <= len(columns) <= 50:
        return []
    support = np.array([(classes == column).sum(axis=0) * (column >= 0) for column in classes])
    rival = np.array([(support * (classes != column)).max(axis=0) for column in classes])
    outvoted = ((support > 0) & (rival >= support)).sum(axis=1)
    full = (classes >= 0).mean(axis=1) > 0.95
    if (outvoted > 0).sum() < 3 or outvoted[outvoted > 0].min() < 8:
        return []
    # One of `rater1` to `rater4` is an annotator, however good.
    stems = [re.sub("[0-9]+", "", column) for column in columns]
    return [columns[at] for at in np.flatnonzero(full & (outvoted == 0)) if stems.count(stems[at]) == 1]


def _check_first_row(matrix: Matrix) -> None:
    """Annotators that are numbers make a header that looks like a row of labels."""
    top = int(matrix.table.used_rows.argmax())
    first = list(matrix.keys[matrix.codes[:, top]])
    if len(set(first)) < len(first) or {"", "-1"} & set(first) or len(first) < 3:
        return
    below = set(matrix.keys[pd.unique(matrix.codes[:, top + 1 :].ravel())])
    counting = first in ([str(start + place) for place in range(len(first))] for start in (0, 1))
    if counting or len(set(first) - below) > 1:
        line = matrix.table.cells.index[top]
        raise InputError(
            f"{matrix.table.where(line)}: {listed(first)} may be the annotators' names or the first item's "
            f"labels. Pass --header-row {line} if they are names, or --header-row 0 if they are labels."
        )


def _row_numbers(matrix: Matrix, minus_ones: bool) -> "pd.Series[str]":
    """Each line's item. An empty row is an item without labels, unless -1 marks the gaps."""
    table = matrix.table
    lines, filled = table.cells.index, table.used_rows
    top = 0 if 1 in table.blank_lines else lines[0]
    blank = [line for line in table.blank_lines if top < line < lines[-1]]
    # A program that ends its lines twice leaves a blank one after every row.
    if blank and 1 in np.diff(lines):
        kept = not minus_ones and not table.filled[filled].all()
        log.warning(
            f"{table.where(blank[0])}: {'took' if kept else 'skipped'} {counted(len(blank), 'blank line')}"
            f"{' for items without labels' if kept else ''}, which decides the numbers of the later items."
        )
        lines = lines.union(blank) if kept else lines
    log.warning(f"{table.name}: read each row as an item, numbered from 0, and each column as an annotator.")
    counted_lines = lines[filled] if minus_ones else lines
    numbers = pd.Series(np.arange(len(counted_lines)).astype(str), index=counted_lines, dtype=TEXT)
    return numbers.reindex(lines, fill_value="")
