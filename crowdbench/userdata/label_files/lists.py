"""Tables with a row per item, whose votes stand in lists."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.columns import choose, likely_columns, named
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.cells import cell_text, structure
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)

_SAMPLE = 200


def members(text: str) -> list[Any]:
    """The members of a list as JSON or Python write it, or of `a,b,c`."""
    value = structure(text)
    if isinstance(value, list | dict):
        return value if isinstance(value, list) else [value]
    return [part.strip(" '\"") for part in re.split("[,;|]|'\\s+'", text.strip("[]"))] if text else []


def spread(table: TextTable, lists: Mapping[str, Sequence[Sequence[Any]]]) -> TextTable:
    """A row for each member of these columns of lists. A row with empty lists stays, with empty cells."""
    (first, lengths), *others = ((name, np.array([*map(len, cells)])) for name, cells in lists.items())
    for name, other in others:
        if len(uneven := np.flatnonzero(lengths != other)):
            raise InputError(
                f"{table.where(table.cells.index[uneven[0]])}: {first!r} lists "
                f"{counted(lengths[uneven[0]], 'value')} and {name!r} {other[uneven[0]]}. They must be as many."
            )
    table = replace(table, cells=table.cells.iloc[np.repeat(np.arange(len(lengths)), lengths.clip(1))])
    return table.with_columns(
        {name: [member for cell in cells for member in cell or [""]] for name, cells in lists.items()}
    )


def spread_records(table: TextTable, column: str) -> TextTable:
    """A row for each record of a column of lists of records, and a column for each of their fields."""
    cells = [[one for one in members(text) if isinstance(one, dict)] for text in table.cells[column]]
    fields = dict.fromkeys(str(field) for cell in cells for one in cell for field in one)
    # A record's `id` is its own, and must not displace the item's.
    wanted = [field for field in fields if names.fold(field) not in names.ITEM]
    return spread(table, {name: [[one.get(name) for one in cell] for cell in cells] for name in wanted})


def unpack_lists(table: TextTable, options: ReadOptions) -> tuple[TextTable, ReadOptions] | None:
    """The table with a row per vote, and the options that name its columns; None if it holds no lists."""
    if not table.has_header or options.get("layout") not in (None, "long"):
        return None
    plural = named(table, *names.LABEL_LISTS)
    answers = [*plural, *likely_columns(table, "label", plural)]
    voters = named(table, *names.ANNOTATOR_LISTS)
    singular = likely_columns(table, "annotator", ())
    if not (answers or voters or singular or options.get("label") or options.get("annotator")):
        return None
    sample = table.cells.head(_SAMPLE)
    for column in dict.fromkeys([*answers, *voters]):
        first = next((one for text in sample[column] if text[:1] in "[{" for one in members(text)), None)
        if isinstance(first, dict) and any(names.fold(str(key)) in names.ANNOTATOR for key in first):
            table = spread_records(_with_ids(table, options), column)
            return replace(table, cells=table.cells.drop(columns={column} - set(first))), options

    if (label := options.get("label")) is not None:
        answers = plural = [table.find(label, "--label-column")]
    if (annotator := options.get("annotator")) is not None:
        voters = [table.find(annotator, "--annotator-column")]
    voters += [column for column in singular if sample[column].str.startswith("[").any()]
    for voter in voters:
        lengths = sample[voter].map(members).map(len)
        if not (lengths > 1).any():
            continue
        # The answers may have a name of their own; then the lengths of the lists tell.
        for columns in (answers, table.columns if label is None else []):
            found = [
                column
                for column in columns
                if column != voter
                and (sample[column].map(members).map(len) == lengths)[lengths > 1].mean() > 0.5
            ]
            if column_found := choose(table, "label", found):
                lists = {name: [*map(members, table.cells[name])] for name in (voter, column_found)}
                named_columns: ReadOptions = {"annotator": voter, "label": column_found}
                return spread(_with_ids(table, options), lists), options | named_columns
    if voters or singular:
        return None
    return _unnamed_votes(table, options, [c for c in answers if c in plural or _bracketed(sample[c])])


def _bracketed(cells: "pd.Series[str]") -> bool:
    return bool(cells.str.startswith("[").any())


def _unnamed_votes(
    table: TextTable, options: ReadOptions, columns: list[str]
) -> tuple[TextTable, ReadOptions] | None:
    """Votes repeat a class, which the several labels of one answer never do."""
    for column in columns:
        cells = [[*map(cell_text, members(text))] for text in table.cells[column]]
        if not any(len(set(cell)) < len(cell) for cell in cells):
            continue
        numbers = len(cells) > 5 and all(one.isdecimal() for cell in cells for one in cell)
        if numbers and len({(len(cell), sum(map(int, cell))) for cell in cells}) == 1:
            raise InputError(
                f"{table.name}: all lists in {column!r} have the same sum, like counts of votes. "
                "List the votes themselves."
            )
        log.warning(
            f"{table.name}: {listed([column])} lists votes without their annotators, so took each place in "
            "the lists for one annotator. What is said of annotators holds only if that is so."
        )
        lists: dict[str, Sequence[Sequence[Any]]] = {
            column: cells,
            "annotator": [range(len(cell)) for cell in cells],
        }
        named_columns: ReadOptions = {"annotator": "annotator", "label": column}
        return spread(_with_ids(table, options), lists), options | named_columns
    return None


def _with_ids(table: TextTable, options: ReadOptions) -> TextTable:
    """Each row is an item here, so a column that names the rows is their id, and otherwise their number."""
    table = table.without_empty_rows()
    if options.get("item") is not None or likely_columns(table, "item", ()):
        return table
    ids = [column for column in table.columns if names.is_id(column) and table.cells[column].is_unique]
    log.warning(f"{table.name}: {f'read items from {ids[0]!r}' if ids else 'numbered the items from 0'}.")
    return table.with_columns({"item": table.cells[ids[0]] if ids else range(len(table.cells))})
