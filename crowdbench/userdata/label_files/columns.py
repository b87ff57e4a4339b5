"""Finding columns: those that the user names, and those whose names or values suit a role."""

import logging
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.label_files.reading import Reading, row_ids
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.addresses import holds_addresses
from crowdbench.userdata.tables.options import ReadOptions, as_list
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)

_NAMES = {
    "item": (names.USUAL_ITEM, names.ITEM),
    "annotator": (names.USUAL_ANNOTATOR, names.ANNOTATOR),
    "label": (names.USUAL_LABEL, names.LABEL),
}


def matching(wanted: object, columns: Sequence[str]) -> list[str]:
    """The columns that a name, a pattern or the path of a record stands for. Commas may part several."""
    wanted = str(wanted)
    if (found := names.columns_like(wanted, columns)) and (wanted in found or {"*", "?"}.isdisjoint(wanted)):
        return found
    pattern = wanted.casefold().replace("[", "[[]")
    for form in (pattern, f"{pattern}.*", f"*.{pattern}"):
        if found := [one for one in columns if one != names.FROM_FILE and fnmatchcase(one.casefold(), form)]:
            return found
    if "," in wanted:
        parts = [matching(part.strip(), columns) for part in wanted.split(",")]
        return [column for part in parts for column in part] if all(parts) else []
    # A path may start with the key under which the file holds its records.
    return matching(wanted.split(".", 1)[1], columns) if "." in wanted.strip(".") else []


def named_by_user(table: TextTable, options: ReadOptions) -> Reading:
    """A pattern leaves out the columns that have another role, and those of addresses."""
    roles: dict[str, list[str]] = {}
    for role in ("gold", "item", "annotator", "label"):
        taken, roles[role] = set().union(*roles.values()), []
        for wanted in as_list(options.get(role)):
            found = matching(wanted, table.columns) or [table.find(wanted, f"--{role}-column")]
            if role == "label" and found[1:]:
                found = [one for one in found if one not in taken and not is_addresses(table, one)]
            if not found or taken & {*found} or (role == "gold" and found[1:]):
                raise InputError(f"--{role}-column {wanted!r} must name a column that has no other role.")
            roles[role] += [column for column in found if column not in roles[role]]
    return Reading(options.get("layout"), **roles)


def named(table: TextTable, *wanted: str) -> list[str]:
    """The columns with these folded names, in the order of the names."""
    found = [column for column in table.columns if names.fold(column) in wanted]
    return sorted(found, key=lambda column: wanted.index(names.fold(column)))


def prefixed(table: TextTable, prefix: str) -> list[str]:
    return [column for column in table.columns if column.casefold().startswith(prefix)]


def likely_columns(table: TextTable, role: str, taken: Collection[str] = ()) -> list[str]:
    """The columns whose names suit the role, the likeliest first. A record's own `id` names no item."""
    usual, known = _NAMES[role]
    # A repeated name has had its position added, and is as good a candidate as the first.
    whole = {one: names.fold(one.rsplit(" (", 1)[0]) for one in table.columns if one not in taken}
    field = {one: names.fold(one.rsplit(".", 1)[1]) for one in whole if "." in one and role != "item"}
    for folded, fitting in ((whole, usual), (whole, known), (field, known)):
        if found := [column for column, name in folded.items() if name in fitting]:
            return sorted(found, key=lambda column: (folded[column] != "id", known.index(folded[column])))
    return []


def item_ids(table: TextTable, taken: Collection[str]) -> list[str]:
    """The column that names the rows of a table with a row per item: by its name, or else the first."""
    free, likely = table.others(taken), likely_columns(table, "item", taken)
    ids = [one for one in free if names.is_id(one) and not names.hints_at_annotators(one)]
    ids += [one for one in free if names.fold(one) in names.COUNTERS or one == names.OUTER_KEY]
    if table.has_header and free[:1] == table.columns[:1] and not like_answers(table, free[:1]):
        ids += [one for one in free[:1] if not names.is_person(one)]
    # A row that was saved twice does not make its id any less of one.
    distinct = [one for one in (*likely, *ids) if table[one].nunique() > 0.75 * table.used_rows.sum()]
    return (distinct or likely)[:1]


def respondents(table: TextTable, taken: Collection[str] = ()) -> list[str]:
    """The column whose name says that it holds annotators, if it gives each row another."""
    for column in (*likely_columns(table, "annotator", taken), *named(table, *names.RESPONDENT)):
        ids = table[column][table.used_rows]
        if column not in taken and (ids != "").all() and ids.nunique() > 0.8 * len(ids):
            return [column]
    return []


def families(table: TextTable) -> list[list[str]]:
    """Columns whose names say that they vote: `rater1` and `rater2`, or the fields of a record `votes`."""
    found: dict[str, list[str]] = {}
    # The fields of `annotations` may be questions too, unless the file also lists each item's annotators.
    records = names.LABEL_LISTS if named(table, *names.ANNOTATOR_LISTS) else ("votes",)
    for column in table.columns:
        inside = column.count(".") == 1 and names.fold(parent := column.split(".")[0]) in records
        if family := parent if inside else names.numbered_family(column):
            found.setdefault(family.casefold(), []).append(column)
    return [columns for columns in found.values() if columns[1:]]


def gold_column(table: TextTable, taken: Collection[str]) -> list[str]:
    """The column of control answers.

    A column called truth is often there to score the crowd. Taken unasked, it would make every
    consensus perfect, so it is only pointed out.
    """
    found = [column for column in table.others(taken) if names.bare(column) in names.GOLD]
    if found[1:]:
        raise InputError(f"{table.name}: the gold may be in {listed(found)}. Choose one with --gold-column.")
    for column in [one for one in table.others(taken) if names.bare(one) in names.TRUTH and not found][:1]:
        log.info(f"{table.name}: did not use {column!r}. --gold-column names a column of known labels.")
    return found


def is_addresses(table: TextTable, column: str) -> bool:
    return holds_addresses(table[column].unique()[:300].tolist())


def varies_within(table: TextTable, column: str, group: Sequence[str]) -> bool:
    """Whether the column's filled cells differ among rows that are equal in the columns `group`."""
    pairs = pd.DataFrame({"key": row_ids(table, group).array, "cell": table[column].array})
    return bool(pairs[pairs["cell"] != ""].drop_duplicates()["key"].duplicated().any())


def like_answers(table: TextTable, columns: Iterable[str]) -> list[str]:
    """The columns that could hold votes: a few recurring values, which are no remarks, times or addresses."""

    def fits(column: str) -> bool:
        values = table[column][table[column] != ""]
        distinct = pd.Series(values.unique())
        return (
            0 < len(distinct) <= min(max(len(values) / 2, 2), 100 + len(values) / 20)
            and not distinct.str.contains(r"[0-9]:[0-9]{2}|^\{").all()
            and not is_addresses(table, column)
        )

    ids = (*names.SHOWN, "fromfile", "outerkey")
    return [one for one in columns if names.bare(one) not in ids and not names.is_remark(one) and fits(one)]


def like_votes(table: TextTable, columns: Iterable[str], ids: Reading) -> list[str]:
    """The columns that could hold votes, and that are neither the items' own data nor the annotators'."""
    found = [column for column in like_answers(table, columns) if varies_within(table, column, ids.item)]
    return [column for column in found if varies_within(table, column, ids.annotator)]
