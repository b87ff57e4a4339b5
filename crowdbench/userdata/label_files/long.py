"""Tables with a row per label, from a known platform or from none."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from crowdbench.core.util.wording import listed
from crowdbench.userdata.label_files import columns
from crowdbench.userdata.label_files.nested import holds_records
from crowdbench.userdata.label_files.questions import question, which
from crowdbench.userdata.label_files.reading import LONG, Reading, Unclear, are_options, holds_ticks, row_ids
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts


@dataclass(frozen=True, eq=False)
class Export:
    """A platform's file with its answers unpacked, and the columns that may play each role."""

    table: TextTable
    items: Sequence[str]
    annotators: Sequence[str]
    labels: Sequence[str]
    gold: Mapping[str, str] | None = None
    """The column of gold labels for each column of labels. With None, it is looked for by its name."""
    left_out: "Texts | None" = None
    """Why a row does not count, as in `rejected answer`; empty for those that do."""
    official: "Texts | None" = None
    """`true` in the rows whose answer is a gold label and not a vote."""
    mixed: bool = False
    """The items' own data stand among the `labels`, so that the values have to tell them apart."""


def long_reading(table: TextTable, given: Reading) -> Reading:
    """The columns by their names. The item's or the label's may also be the only column that is left."""
    if not table.has_header and given.layout == LONG and len(table.columns) == 3 and not given.columns:
        return Reading(LONG, *([column] for column in table.columns))
    annotator = given.annotator or _by_name(table, "annotator", given.columns) or table.like(names.FROM_FILE)
    item = given.item or _by_name(table, "item", given.columns)
    # In a list of votes, the label is the field beside the annotator.
    record = f"{annotator[0].rpartition('.')[0]}." if annotator else "."
    outside = [column for column in table.columns if not column.startswith(record)]
    label = given.label or _by_name(table, "label", outside) or _by_name(table, "label", given.columns)
    gold = given.gold or columns.gold_column(table, {*item, *annotator, *label})
    spare = _answered(table, table.others(item, annotator, label, gold))
    own_file = annotator == [names.FROM_FILE]
    if not item and len(spare) == 2 - len(label) and (own_file or (label and table.has_header)):
        item, spare = spare[:1], spare[1:]
    if own_file and not item and len(table.others()) == 1:
        choice = {f"--item-column {names.LINE}": "each file lists the same items in the same order"}
        raise question(f"{table.name} have no ids", choice)
    if not annotator or not (item or table.cells.index.has_duplicates):
        raise Unclear(f"found no {'item' if annotator else 'annotator'} column")
    if not label:
        label = spare if len(spare) == 1 else [column for column in spare if holds_ticks(table, column)]
        single = len(spare) == 1 and (own_file or _may_be_votes(table, spare[0], item))
        if not (single or are_options(table, label)):
            raise Unclear("found no label column")
        spare = []
    reading = Reading(LONG, item, annotator, label, gold)
    if not given.label and not label[1:]:
        _check_guess(table, reading, spare)
    return _one_answer(table, reading)


def export_reading(export: Export, given: Reading) -> Reading:
    """The user's columns come before the platform's."""
    table, people = export.table, export.annotators or export.table.like(names.FROM_FILE)
    items = [column for column in export.items if column not in given.columns]
    reading = Reading(LONG, given.item or items[:1], given.annotator or people[:1])
    if not reading.item or not reading.annotator:
        raise Unclear(f"found no {'annotator' if reading.item else 'item'} column", table)
    reading = replace(reading, label=given.label or _question(export, reading, given))
    if not given.item and _differ(table, items):
        cause = f"the items may be in {listed(items)}"
        raise which("item", cause, table, reading, items, *([column] for column in items))
    if export.gold is None:
        gold = given.gold or columns.gold_column(table, reading.columns)
    else:
        gold = given.gold or table.like(export.gold.get(reading.label[0], ""))
    return _one_answer(table, replace(reading, gold=gold))


def _answered(table: TextTable, found: Sequence[str]) -> list[str]:
    """Without the columns of comments and of known labels, and the empty ones."""
    found = [column for column in found if not names.is_remark(column) and not names.is_summary(column)]
    return [column for column in found if (table[column] != "").any()]


def _may_be_votes(table: TextTable, column: str, item: Sequence[str]) -> bool:
    return row_ids(table, item).is_unique or columns.varies_within(table, column, item)


def _one_answer(table: TextTable, reading: Reading) -> Reading:
    """Several columns of labels must be the options of one question, or have one filled in each row."""
    found = list(reading.label)
    if found[1:] and not are_options(table, found) and (table.cells[found] != "").sum(axis=1).max() > 1:
        cause = f"{listed(found)} hold several answers in a row. Multi-label answers cannot be read"
        raise which("label", cause, table, reading, *([column] for column in found))
    return reading


def _differ(table: TextTable, found: Sequence[str]) -> bool:
    """Whether the columns group the rows in different ways."""
    return len(found) > 1 and len({row_ids(table, found).nunique(), *table.cells[list(found)].nunique()}) > 1


def _by_name(table: TextTable, role: str, taken: Collection[str]) -> list[str]:
    found = columns.likely_columns(table, role, taken)
    if role == "item" and found[1:] and not table[found[0]].is_unique:
        # Two items may have the same text.
        found = found[:1] + [one for one in found[1:] if columns.varies_within(table, one, found[:1])]
    if _differ(table, found):
        raise Unclear(f"the {role}s may be in {listed(found)}")
    return found[:1]


def _question(export: Export, ids: Reading, given: Reading) -> list[str]:
    """The one question that the export answers."""
    table = export.table
    found = [
        one for one in export.labels if one not in given.columns and not columns.is_addresses(table, one)
    ]
    found = _answered(table, found) or found
    if export.mixed:
        # With a single answer to each item, the values tell nothing, and the names have to.
        by_name = [column for column in found if column in (export.gold or ())]
        by_name = by_name or [column for column in found if names.fold(column) in names.LABEL]
        found = columns.like_votes(table, found, ids) or by_name or found
    elif len(usual := [column for column in found if names.fold(column).endswith("label")]) == 1:
        rivals = columns.like_votes(table, found, ids)
        found = usual if usual[0] in rivals else rivals + usual
    if len(found) != 1:
        cause = f"the labels may be in {listed(found, 8)}" if found else "found no answers that are classes"
        raise which("label", cause, table, ids, *([column] for column in found))
    return found


def _check_guess(table: TextTable, reading: Reading, spare: list[str]) -> None:
    """A column of the items' own data can be called `label`, and a wide table's annotator `expert`."""
    (label,), annotator = reading.label, reading.annotator[0]
    if columns.is_addresses(table, label):
        raise Unclear(f"{label!r} holds e-mail or IP addresses, which are classes only if you name it")
    odd = names.fold(annotator) not in names.USUAL_ANNOTATOR and row_ids(table, reading.item).is_unique
    if odd and ({*table[annotator].unique()} & {*table[label].unique()}) - {""}:
        raise Unclear(f"{annotator!r} and {label!r} hold the same values", None, reading)
    unanimous = spare and not columns.varies_within(table, label, reading.item)
    if annotator == names.FROM_FILE:
        rivals = (
            columns.like_answers(table, spare) if unanimous else columns.like_votes(table, spare, reading)
        )
        if rivals:
            raise Unclear(f"each file's labels may be in {listed([label, *rivals])}")
    elif unanimous:
        forms = [one for one in spare if holds_records(table, one)]
        forms = [one for one in forms if columns.varies_within(table, one, reading.item)]
        named = [one for one in spare if re.search("(?i)label|annot", one) or names.fold(one) in names.LABEL]
        single = columns.like_answers(table, named) if row_ids(table, reading.item).is_unique else []
        if rivals := columns.like_votes(table, spare, reading) + forms + single:
            raise Unclear(f"no two annotators differ in {label!r}, so the labels may be in {listed(rivals)}")
