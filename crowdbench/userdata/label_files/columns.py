"""Which column of a table plays which role: guesses from names, and their checks against the values."""

import logging
from collections.abc import Collection, Sequence

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)

_NAMES = {
    "item": (names.USUAL_ITEM, names.ITEM),
    "annotator": (names.USUAL_ANNOTATOR, names.ANNOTATOR),
    "label": (names.USUAL_LABEL, names.LABEL),
}


def unclear(table: TextTable, cause: str) -> InputError:
    """The error for a table whose columns the user has to explain."""
    found = "Its columns are" if table.has_header else "It seems to have no header, so its columns are called"
    return InputError(
        f"{table.name}: {cause}. {found} {listed(table.columns, 30)}. If each row holds one label, name the "
        "columns with --item-column, --annotator-column and --label-column. If each annotator has a column, "
        "pass --layout wide, and if each has a row, --layout annotator-rows; then leave out the columns that "
        "hold neither ids nor labels with --ignore-column."
    )


def named(table: TextTable, *wanted: str) -> list[str]:
    """The columns with these folded names, in the order of the names."""
    found = [column for column in table.columns if names.fold(column) in wanted]
    return sorted(found, key=lambda column: wanted.index(names.fold(column)))


def prefixed(table: TextTable, prefix: str) -> list[str]:
    return [column for column in table.columns if column.casefold().startswith(prefix)]


def likely_columns(table: TextTable, role: str, taken: Collection[str]) -> list[str]:
    """The columns whose names suit the role, the likeliest first."""
    usual, known = _NAMES[role]
    # A repeated name has had its position added, and is as good a candidate as the first.
    folded = {
        column: names.fold(column.rsplit(" (", 1)[0]) for column in table.columns if column not in taken
    }
    found = [column for column, name in folded.items() if name in usual]
    found = found or [column for column, name in folded.items() if name in known]
    return sorted(found, key=lambda column: (folded[column] != "id", known.index(folded[column])))


def choose(table: TextTable, role: str, found: Sequence[str]) -> str | None:
    """One of the role's candidates. Several are no obstacle if they group the rows in the same way."""
    if len(found) > 1:
        groups = len(table.cells[list(found)].drop_duplicates())
        if any(table.cells[column].nunique() != groups for column in found):
            raise which(table, role, found)
    return found[0] if found else None


def which(table: TextTable, role: str, found: Sequence[str]) -> InputError:
    return InputError(
        f"{table.name}: the {role}s may be in {listed(found, 30)}. Choose one with --{role}-column."
    )


def choose_gold(table: TextTable, taken: Collection[str]) -> str | None:
    """The column of control answers.

    A column called truth is often there to score the crowd. Taken unasked, it would make every
    consensus perfect, so it is only pointed out.
    """
    free = [column for column in table.columns if column not in taken]
    found = [column for column in free if names.bare(column) in names.GOLD]
    if len(found) > 1:
        raise which(table, "gold", found)
    if not found and (truth := [column for column in free if names.bare(column) in names.TRUTH]):
        log.warning(
            f"{table.name}: did not use {truth[0]!r}. If it holds known labels, name it with --gold-column."
        )
    return found[0] if found else None


def varies_within(table: TextTable, column: str, group: str) -> bool:
    """Whether the column's filled cells differ among rows with the same value in `group`."""
    pairs = table.cells.loc[table.cells[column] != "", [group, column]].drop_duplicates()
    return bool(pairs[group].duplicated().any())


def like_answers(table: TextTable, columns: Sequence[str], item: str, annotator: str) -> list[str]:
    """The columns that behave as votes do: a few recurring values, on which annotators sometimes differ."""
    worked = table.cells[annotator] != ""

    def votes_fit(column: str) -> bool:
        values = table.cells[column][worked & (table.cells[column] != "")]
        return (
            values.nunique() <= min(len(values) / 2, 50 + len(values) / 20)
            and not values.str.contains(r"[0-9]:[0-9]{2}").all()
            and varies_within(table, column, item)
            and varies_within(table, column, annotator)
        )

    return [column for column in columns if not names.is_remark(column) and votes_fit(column)]
