"""Questions to the user: each possible answer as flags to paste, with what those flags would read."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.columns import matching
from crowdbench.userdata.label_files.nested import open_lists
from crowdbench.userdata.label_files.reading import LONG, ROLES, WIDE, Reading, unfold
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.addresses import is_address
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import GAPS

_MOST_READINGS = 8


def flag(name: str, value: str) -> str:
    return f"--{name}{'=' if value[:1] in ('-', '') else ' '}{shlex.quote(value)}"


def question(cause: str, choices: Mapping[str, str], more: str = "") -> InputError:
    """`choices` has the flags of each answer, and what they mean."""
    lines = "".join(f"\n  {flags}\n      {meaning}" for flags, meaning in choices.items())
    return InputError(
        f"{cause}. Give the flags that are right, in place of any of the same name:{lines}{more}"
    )


def example(item: str, annotator: str, label: str) -> str:
    who = "an annotator (address hidden)" if is_address(annotator) else f"the annotator {listed([annotator])}"
    return f"{who} gave the item {listed([item])} the label {listed([label])}"


def ask(
    table: TextTable, cause: str, readings: Iterable[tuple[TextTable, Reading]], roles: Sequence[str]
) -> InputError:
    """The question which reading is right. Each comes with the table that has its columns."""
    described = (_describe(own, reading, roles) for own, reading in readings if reading.label)
    choices = dict(islice(filter(None, described), _MOST_READINGS))
    columns = listed([column for column in table.columns if column != names.FROM_FILE], 30)
    more = (
        f"{'Its columns are' if table.has_header else 'It seems to have no header, so its columns are'} {columns}. "
        f"{'If no reading fits, name' if choices else 'Name'} the columns that hold votes with --label-column, "
        "which takes patterns such as '*_label' and dotted paths into JSON, and the ids with --item-column and "
        "--annotator-column."
    )
    cause = f"{table.name}: {cause}"
    return question(cause, choices, f"\n{more}") if choices else InputError(f"{cause}. {more}")


def _describe(table: TextTable, reading: Reading, roles: Sequence[str]) -> tuple[str, str] | None:
    with suppress(InputError):
        rows = unfold(*open_lists(table, reading), absent=GAPS)
        if len(rows := rows[(rows[list(ROLES)] != "").all(axis=1)]):
            return _flags(table, reading, roles), _summary(rows)
    return None


def _summary(rows: pd.DataFrame) -> str:
    sizes = map(counted, rows[list(ROLES)].nunique(), ("item", "annotator", "class"))
    return f"{', '.join(sizes)}: {example(*rows.iloc[0][list(ROLES)])}"


def _flags(table: TextTable, reading: Reading, roles: Sequence[str]) -> str:
    plain = reading.layout == LONG or (reading.layout == WIDE and reading.item and not reading.annotator)
    flags = [flag("layout", str(reading.layout))] if "layout" in roles and not (plain and roles[1:]) else []
    for role in ROLES:
        if role in roles:
            taken = reading.columns - {*reading.label} if role == "label" else set()
            flags += _spelt(role, getattr(reading, role), [one for one in table.columns if one not in taken])
    return " ".join(flags)


def _spelt(role: str, columns: Sequence[str], others: Sequence[str]) -> list[str]:
    """The flags that name these columns: a pattern if one fits, or else the shorter of two lists."""
    if role != "item" and len(columns) > 1:
        first, last = min(columns), min(column[::-1] for column in columns)[::-1]
        start = next(
            first[:n] for n in range(len(first), -1, -1) if all(c.startswith(first[:n]) for c in columns)
        )
        end = next(last[n:] for n in range(len(last) + 1) if all(c.endswith(last[n:]) for c in columns))
        for pattern in (f"{start}*{end}", f"{start}?{end}", f"{start}??{end}"):
            if pattern.strip("?") and {*matching(pattern, others)} == {*columns}:
                return [flag(f"{role}-column", pattern)]
        found = matching(pattern := f"{start}*{end}", others)
        extra = [column for column in found if column not in columns]
        if {*columns} <= {*found} and len(extra) + 4 < len(columns):
            return [flag(f"{role}-column", pattern), *(flag("ignore-column", column) for column in extra)]
    return [flag(f"{role}-column", column) for column in columns]
