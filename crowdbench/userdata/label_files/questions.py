"""Questions to the user: each possible answer as flags to paste, with what those flags would read."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.columns import matching
from crowdbench.userdata.label_files.nested import open_lists
from crowdbench.userdata.label_files.reading import LONG, ROLES, WIDE, Reading, common_ends, unfold
from crowdbench.userdata.tables.addresses import is_address
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import GAPS

Readings = Iterable[tuple[TextTable, Reading]]
"""Each comes with the table that has its columns."""
_ALL = ("layout", *ROLES)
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


def which(role: str, cause: str, table: TextTable, reading: Reading, *choices: Sequence[str]) -> InputError:
    """The question which of these columns play one role in the reading."""
    readings = (replace(reading, **{role: columns}) for columns in choices)  # type: ignore[arg-type]
    return ask(table, cause, ((table, one) for one in readings), [role])


def ask(table: TextTable, cause: str, readings: Readings, roles: Sequence[str] = _ALL) -> InputError:
    """The question which reading is right. Its answers name the `roles`."""
    choices: dict[str, str] = {}
    for own, reading in readings:
        with suppress(InputError, IndexError):  # a reading that gives no label
            rows = unfold(*open_lists(own, reading), absent=GAPS)[list(ROLES)]
            rows = rows[(rows != "").all(axis=1)]
            sizes = ", ".join(map(counted, rows.nunique(), ("item", "annotator", "class")))
            choices[_flags(own, reading, roles)] = f"{sizes}: {example(*rows.iloc[0])}"
        if len(choices) == _MOST_READINGS:
            break
    more = (
        f"{'Its' if table.has_header else 'It seems to have no header, so its'} columns are "
        f"{listed(table.others(), 30)}. --label-column names those that hold votes, also by a pattern such as "
        "'*_label' or a dotted path into JSON, and --item-column and --annotator-column name the ids."
    )
    cause = f"{table.name}: {cause}"
    return question(cause, choices, f"\n{more}") if choices else InputError(f"{cause}. {more}")


def _flags(table: TextTable, reading: Reading, roles: Sequence[str]) -> str:
    plain = reading.layout == LONG or (reading.layout == WIDE and reading.item and not reading.annotator)
    flags = [flag("layout", str(reading.layout))] if "layout" in roles and not (plain and roles[1:]) else []
    for role in (role for role in ROLES if role in roles):
        free = table.others(reading.columns - {*reading.label} if role == "label" else ())
        flags += _spelt(f"{role}-column", getattr(reading, role), free if role != "item" else [])
    return " ".join(flags)


def _spelt(name: str, columns: Sequence[str], free: Sequence[str]) -> list[str]:
    """The flags that name these columns among the `free`: a pattern where one is shorter than a list."""
    start, end = common_ends(columns)
    for pattern in (
        (f"{start}*{end}", f"{start}?{end}")
        if len(columns) > 3 or (columns[1:] and len(start + end) != 1)
        else ()
    ):
        found = matching(pattern, free)
        extra = [flag("ignore-column", column) for column in found if column not in columns]
        if pattern != "?" and {*columns} <= {*found} and (not extra or len(extra) + 4 < len(columns)):
            return [flag(name, pattern), *extra]
    return [flag(name, column) for column in columns]
