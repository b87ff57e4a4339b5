"""Tables with a row per label, from a known platform or from none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from crowdbench.core.util.wording import listed
from crowdbench.userdata.label_files.columns import (
    gold_column,
    is_addresses,
    like_answers,
    likely_columns,
    varies_within,
)
from crowdbench.userdata.label_files.nested import holds_records
from crowdbench.userdata.label_files.reading import LONG, Reading, Unclear, are_options, holds_ticks
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts, is_number_or_missing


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
    """The columns by their names. One that is lacking may be the only column that is left."""
    if not table.has_header and given.layout == LONG and len(table.columns) == 3:
        free = iter(column for column in table.columns if column not in given.columns)
        return Reading(
            LONG, *(one or [next(free, "1")] for one in (given.item, given.annotator, given.label))
        )
    item = given.item or _one_of(table, "item", likely_columns(table, "item", given.columns))
    people = likely_columns(table, "annotator", given.columns) or table.like(names.FROM_FILE)
    annotator = given.annotator or _one_of(table, "annotator", people)
    reading = replace(given, layout=LONG, item=item, annotator=annotator)
    reading = replace(reading, gold=given.gold or gold_column(table, reading.columns))
    spare = [one for one in table.columns if one not in (*reading.columns, names.FROM_FILE)]
    spare = [one for one in spare if not names.is_remark(one) and not names.is_summary(one)]
    if not given.label:
        # In a list of votes, the label is the field beside the annotator.
        record = annotator[0].rpartition(".")[0] if annotator else ""
        beside = [column for column in spare if column.startswith(f"{record}.")]
        outside = [column for column in table.columns if column not in beside]
        found = likely_columns(table, "label", outside) or likely_columns(table, "label", reading.columns)
        reading = replace(reading, label=_one_of(table, "label", found))
    spare = [one for one in spare if one not in reading.label and (table.cells[one] != "").any()]
    # A file of two columns is an item and a label, whatever they are called.
    if not item and not reading.label and annotator == [names.FROM_FILE] and len(table.columns) == 3:
        reading, spare = replace(reading, item=table.columns[:1], label=table.columns[1:2]), []
    elif not item and reading.label and not table.cells.index.is_unique:
        pass  # each record held the votes on one item
    elif not item and reading.label and len(spare) == 1 and table.has_header:
        reading, spare = replace(reading, item=spare), []
    elif not item:
        raise Unclear("found no item column")
    if not annotator:
        raise Unclear("found no annotator column")
    if not reading.label:
        ticks = [column for column in spare if holds_ticks(table, column)]
        answers = [column for column in like_answers(table, spare) if varies_within(table, column, item)]
        if not are_options(table, ticks) and not (
            len(spare) == 1 and (answers or table.cells[item[0]].is_unique)
        ):
            raise Unclear("found no label column")
        reading, spare = replace(reading, label=ticks if ticks[1:] else spare), []
    if not given.label:
        _check_guess(table, reading, spare, given)
    return check_one_answer(table, reading)


def export_reading(export: Export, given: Reading) -> Reading:
    """The user's columns come before the platform's."""
    table = export.table
    items, people, labels = (
        [column for column in found if column not in given.columns]
        for found in (export.items, export.annotators or table.like(names.FROM_FILE), export.labels)
    )
    reading = replace(
        given, layout=LONG, item=given.item or items[:1], annotator=given.annotator or people[:1]
    )
    if not reading.item or not reading.annotator:
        raise Unclear(f"found no {'annotator' if reading.item else 'item'} column", table)
    reading = replace(reading, label=given.label or _question(export, labels, reading))
    if not given.item and _differ(table, items):
        readings = [replace(reading, item=one) for one in (items, *([column] for column in items))]
        raise Unclear(f"the items may be in {listed(items, 8)}", table, readings, ["item"])
    gold = (
        gold_column(table, reading.columns)
        if export.gold is None
        else [export.gold.get(reading.label[0], "")]
    )
    gold = given.gold or [column for column in gold if column in table.columns]
    return check_one_answer(table, replace(reading, gold=gold))


def check_one_answer(table: TextTable, reading: Reading) -> Reading:
    """Several columns of labels must be the options of one question, or have one filled in each row."""
    columns = list(reading.label)
    if columns[1:] and not are_options(table, columns) and (table.cells[columns] != "").sum(axis=1).max() > 1:
        cause = f"{listed(columns)} hold several answers in a row. Multi-label answers cannot be read"
        raise Unclear(cause, table, [replace(reading, label=[one]) for one in columns], ["label"])
    return reading


def _differ(table: TextTable, columns: Sequence[str]) -> bool:
    """Whether the columns group the rows in different ways."""
    groups = len(table.cells[list(columns)].drop_duplicates()) if columns[1:] else 0
    return bool(groups) and any(table.cells[column].nunique() != groups for column in columns)


def _one_of(table: TextTable, role: str, found: list[str]) -> list[str]:
    if role == "item" and found[1:] and not table.cells[found[0]].is_unique:
        # Two items may have the same text.
        found = found[:1] + [one for one in found[1:] if varies_within(table, one, found[:1])]
    if _differ(table, found):
        raise Unclear(f"the {role}s may be in {listed(found, 8)}")
    return found[:1]


def _question(export: Export, found: list[str], reading: Reading) -> list[str]:
    """The one question that the export answers. Comments, known labels and empty columns are none."""
    table = export.table
    found = [one for one in found if (table.cells[one] != "").any() and not is_addresses(table, one)]
    found = [one for one in found if not names.is_remark(one) and not names.is_summary(one)] or found
    if export.mixed:
        # With a single answer to each item, the values tell nothing, and the names have to.
        by_name = [column for column in found if (export.gold or {}).get(column) in table.columns]
        by_name = by_name or [column for column in found if names.fold(column) in names.LABEL]
        found = like_votes(table, found, reading) or by_name or found
    elif len(usual := [column for column in found if names.fold(column).endswith("label")]) == 1:
        rivals = like_votes(table, [column for column in found if column not in usual], reading)
        found = usual if not rivals or varies_within(table, usual[0], reading.item) else rivals + usual
    if len(found) != 1:
        cause = f"the labels may be in {listed(found, 8)}" if found else "found no answers that are classes"
        raise Unclear(cause, table, [replace(reading, label=[column]) for column in found], ["label"])
    return found


def like_votes(table: TextTable, columns: Sequence[str], reading: Reading) -> list[str]:
    """The columns that could hold votes, and that are neither the items' own data nor the annotators'."""
    found = like_answers(table, columns)
    return [
        one for one in found if all(varies_within(table, one, by) for by in (reading.item, reading.annotator))
    ]


def _check_guess(table: TextTable, reading: Reading, spare: list[str], given: Reading) -> None:
    """A column of the items' own data can be called `label`, and a wide table's annotator `expert`."""
    label, annotator, cells = reading.label[0], reading.annotator[0], table.cells
    if is_addresses(table, label):
        raise Unclear(
            f"{label!r} holds e-mail or IP addresses, which are classes only if --label-column names it"
        )
    shared = set(cells[annotator].unique().tolist()) & set(cells[label].unique().tolist())
    unsure = not given.annotator and names.fold(annotator) not in names.USUAL_ANNOTATOR
    if (
        unsure
        and shared - {""}
        and (
            cells[reading.item[0] if reading.item else label].is_unique
            or not all(map(is_number_or_missing, shared))
        )
    ):
        raise Unclear(f"{annotator!r} and {label!r} hold the same values")
    if not spare or reading.label[1:]:
        return
    unanimous = not varies_within(table, label, reading.item)
    rivals = (
        [one for one in spare if holds_records(table, one) and varies_within(table, one, reading.item)]
        if unanimous
        else []
    )
    if annotator == names.FROM_FILE:
        rivals += [
            one for one in like_answers(table, spare) if unanimous or varies_within(table, one, reading.item)
        ]
        if rivals:
            raise Unclear(f"each file's labels may be in {listed([label, *rivals], 8)}")
    elif unanimous and (rivals := rivals + like_votes(table, spare, reading)):
        raise Unclear(
            f"all annotators of an item have the same value in {label!r}, but differ in {listed(rivals)}"
        )
