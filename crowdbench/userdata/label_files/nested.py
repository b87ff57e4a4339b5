"""Cells that hold lists or records, unpacked into rows and into columns with dotted names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import Any

import numpy as np

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted
from crowdbench.userdata.label_files.reading import LONG, WIDE, Reading
from crowdbench.userdata.tables.cells import cell_text, structure
from crowdbench.userdata.tables.documents import records_frame
from crowdbench.userdata.tables.limits import check_cells
from crowdbench.userdata.tables.table import TextTable


def members(text: str) -> list[Any]:
    """The members of a list as JSON or Python write it, or of `a,b,c`."""
    value = structure(text)
    if isinstance(value, list | dict):
        return value if isinstance(value, list) else [value]
    return [part.strip(" '\"") for part in re.split("[,;|]|'\\s+'", text.strip("[]"))] if text else []


def _sample(table: TextTable, column: str) -> list[str]:
    cells = table[column]
    cells = cells[cells != ""]
    return cells.iloc[:: len(cells) // 200 + 1].tolist()


def holds_records(table: TextTable, column: str) -> bool:
    found = [bool(re.fullmatch(r"""(?s)\[?\s*\{\s*["'].*[]}]""", text)) for text in _sample(table, column)]
    return sum(found) > len(found) / 2


def bracketed(table: TextTable, column: str) -> bool:
    return any(text[0] == "[" for text in _sample(table, column))


def holds_votes(table: TextTable, column: str) -> bool:
    """Whether the cells are lists that repeat a class, which the several choices of one answer never do."""
    lists = ([*filter(None, map(cell_text, members(text)))] for text in _sample(table, column))
    repeats = [len(set(votes)) < len(votes) for votes in lists]
    return sum(repeats) > len(repeats) / 10 and not holds_records(table, column)


def are_parallel(table: TextTable, people: str, labels: str) -> bool:
    """Whether the two columns hold lists of equal lengths."""
    lengths = table.cells[[people, labels]].head(200).map(lambda text: len(members(text))).to_numpy()
    several = lengths[lengths[:, 0] > 1]
    return bool((several[:, 0] == several[:, 1]).sum() > len(several) / 2)


def spread(table: TextTable, lists: Mapping[str, Sequence[Sequence[Any]]]) -> TextTable:
    """A row for each member of these columns of lists. A row with empty lists stays, with empty cells."""
    (first, lengths), *others = ((name, np.array([*map(len, cells)])) for name, cells in lists.items())
    for name, other in others:
        if len(uneven := np.flatnonzero(lengths != other)):
            raise InputError(
                f"{table.where(table.cells.index[uneven[0]])}: {first!r} lists "
                f"{counted(lengths[uneven[0]], 'value')} and {name!r} {other[uneven[0]]}. They must be as many."
            )
    return _repeated(table.without(lists), lengths).with_columns(
        {name: [member for cell in cells for member in cell or [""]] for name, cells in lists.items()}
    )


def _repeated(table: TextTable, times: np.ndarray) -> TextTable:
    check_cells(table.name, int(times.sum()), len(table.columns))
    return replace(table, cells=table.cells.iloc[np.repeat(np.arange(len(times)), times.clip(1))])


def unpack(table: TextTable, column: str) -> TextTable:
    """A row for each record in the column's cells, and in its place a column `COLUMN.FIELD` for each field."""
    cells = [[one for one in members(text) if isinstance(one, dict)] or [{}] for text in table[column]]
    for line, text, records in zip(table.cells.index, table[column], cells, strict=True):
        if records == [{}] and text.strip("[{}] "):
            raise InputError(f"{table.where(line)}: {column!r} holds records elsewhere, but not here.")
    fields = records_frame([record for records in cells for record in records], table.name, f"{column}.")
    table = _repeated(table.without([column]), np.array([*map(len, cells)]))
    return table.with_columns({str(name): values for name, values in fields.items()})


def open_paths(table: TextTable, paths: Iterable[object]) -> TextTable:
    """Unpack the records that these dotted paths lead through."""
    steps = [str(path).casefold().split(".") for path in paths]
    starts = {".".join(path[first:end]) for path in steps for first in (0, 1) for end in range(len(path) + 1)}
    for column in table.columns:
        named = any(fnmatchcase(column.casefold(), start) for start in starts - {"*"})
        if named and holds_records(table, column):
            return open_paths(unpack(table, column), paths)
    return table


def open_lists(table: TextTable, reading: Reading) -> tuple[TextTable, Reading]:
    """If the one column of labels holds lists of votes: a row for each vote, or else a column for each place."""
    if len(reading.label) != 1 or len(reading.annotator) > 1:
        return table, reading
    column = reading.label[0]
    if reading.annotator and are_parallel(table, reading.annotator[0], column):
        lists = {name: [*map(members, table[name])] for name in (reading.annotator[0], column)}
        return spread(table, lists), replace(reading, layout=LONG)
    if not reading.annotator and holds_votes(table, column):
        votes = [*map(members, table[column])]
        check_cells(table.name, len(votes), max(map(len, votes)))
        places = {f"position.{at}": values for at, values in enumerate(zip_longest(*votes))}
        return table.without([column]).with_columns(places), replace(reading, layout=WIDE, label=[*places])
    return table, reading
