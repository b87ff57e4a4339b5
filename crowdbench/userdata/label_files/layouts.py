"""Which layout a table has, and which columns vote. Names and flags decide; where they do not, the user does."""

import logging
from collections.abc import Collection
from dataclasses import replace

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.label_files import nested
from crowdbench.userdata.label_files.columns import item_ids, likely_columns, named, named_by_user
from crowdbench.userdata.label_files.long import long_reading
from crowdbench.userdata.label_files.matrix import Matrix
from crowdbench.userdata.label_files.reading import ANNOTATOR_ROWS, LONG, WIDE, Reading, Unclear, are_options
from crowdbench.userdata.label_files.wide import families, survey_reading, wide_reading
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)


def choose_reading(
    table: TextTable, options: ReadOptions, texts: Collection[str]
) -> tuple[TextTable, Reading]:
    """The table with its lists and records unpacked, and how to read it. `texts` hold no votes."""
    if not options.get("label"):
        table = _with_records_unpacked(table)
    given = named_by_user(table, options)
    if given.layout == ANNOTATOR_ROWS:
        return _survey(table.without_empty_rows(), given)
    if lists := _listed_votes(table, given):
        return lists
    voters = [] if given.label else [one for one in families(table) if given.columns.isdisjoint(one)]
    if (given.layout or _layout(table, given, bool(voters))) == LONG:
        table = table.without_empty_rows()
        return table, long_reading(table, given)
    if given.annotator and len(given.annotator) != len(given.label):
        raise InputError(
            "With a column per annotator, --annotator-column needs a column for each --label-column."
        )
    if voters[1:]:
        raise Unclear(f"the votes may be in {' or in '.join(listed(one, 2) for one in voters[:4])}")
    return table, wide_reading(table, given, voters[0] if voters else [], texts)


def _layout(table: TextTable, given: Reading, voters: bool) -> str:
    people = likely_columns(table, "annotator", given.columns)
    if given.label[1:]:
        options = people and are_options(table, given.label)
        return LONG if len(given.annotator) == 1 or (options and not given.annotator) else WIDE
    labels = likely_columns(table, "label", given.columns)
    if voters and not given.annotator:
        # A column `annotators` beside them only lists who voted.
        one = any(names.fold(column) not in names.ANNOTATOR_LISTS for column in people)
        return (
            LONG
            if one and (labels or names.fold(people[0].rpartition(".")[2]) in names.USUAL_ANNOTATOR)
            else WIDE
        )
    if (
        people
        and not labels
        and not likely_columns(table, "item")
        and not given.columns
        and table.cells[people[0]].is_unique
    ):
        return WIDE  # a survey, about which `wide_reading` asks
    alone = names.FROM_FILE in table.columns and len(table.columns) == 3
    return LONG if people or labels or alone or given.annotator or given.label else WIDE


def _with_records_unpacked(table: TextTable) -> TextTable:
    """A column such as `annotations` may hold a record for each vote, or one record of all."""
    labels = likely_columns(table, "label")
    if likely_columns(table, "annotator") and labels and not nested.holds_records(table, labels[0]):
        columns = named(table, *names.ANNOTATOR_LISTS)
    else:
        columns = [*named(table, *names.LABEL_LISTS, *names.ANNOTATOR_LISTS), *labels]
    column = next((one for one in columns if nested.holds_records(table, one)), None)
    return nested.unpack(table, column) if column else table


def _listed_votes(table: TextTable, given: Reading) -> tuple[TextTable, Reading] | None:
    """The reading of a table with a row per item whose votes stand in lists; None for any other."""
    plural = named(table, *names.LABEL_LISTS)
    labels = given.label or [*plural, *likely_columns(table, "label", plural)]
    if given.label[1:] or given.annotator[1:]:
        return None
    people = given.annotator or [*named(table, *names.ANNOTATOR_LISTS), *likely_columns(table, "annotator")]
    people = [column for column in people if column not in labels]
    for label in labels:
        parallel = [column for column in people if nested.are_parallel(table, column, label)][:1]
        sure = given.label or label in plural or table.cells[label].head(200).str.startswith("[").any()
        if parallel or (sure and not people and nested.holds_votes(table, label)):
            table = table.without_empty_rows()
            item = given.item or item_ids(table, {*given.columns, label, *parallel})
            table, reading = nested.open_lists(
                table, replace(given, item=item, annotator=parallel, label=[label])
            )
            if not parallel:
                if not given.label and (doubt := Matrix(table, reading.label).doubt()):
                    raise Unclear(f"in {label!r}, {doubt}")
                log.warning(
                    f"{table.name}: {listed([label])} lists votes without their annotators, so took each place "
                    "in the lists for one annotator. What is said of annotators holds only if that is so."
                )
            return table, reading
    for column in [] if given.annotator or families(table) else named(table, *names.ANNOTATOR_LISTS)[:1]:
        if any(nested.are_parallel(table, column, one) for one in table.columns[:100] if one != column):
            raise Unclear(f"{column!r} seems to list several annotators, but no list of labels was found")
    return None


def _survey(table: TextTable, given: Reading) -> tuple[TextTable, Reading]:
    if given.item or given.gold:
        raise InputError(f"--{'item' if given.item else 'gold'}-column is not for --layout {ANNOTATOR_ROWS}.")
    reading, foreign = survey_reading(table, given)
    if foreign or not reading.label:
        usual = replace(reading, label=[column for column in reading.label if column not in foreign])
        cause = f"the answers in {listed(foreign, 8)} are unlike those in the other columns"
        raise Unclear(cause if foreign else "found no column of labels", table, [usual, reading], ["label"])
    if not given.label and (
        others := [one for one in table.columns if one not in (*reading.columns, names.FROM_FILE)]
    ):
        log.warning(f"{table.name}: did not take {listed(others)} for items.")
    return table, reading
