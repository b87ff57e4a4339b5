"""Which layout a table has, and which columns vote. Names and flags decide; where they do not, the user does."""

import logging
from collections.abc import Collection

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.label_files import columns, nested
from crowdbench.userdata.label_files.columns import likely_columns, named
from crowdbench.userdata.label_files.long import long_reading
from crowdbench.userdata.label_files.matrix import Matrix
from crowdbench.userdata.label_files.reading import ANNOTATOR_ROWS, LONG, WIDE, Reading, Unclear, are_options
from crowdbench.userdata.label_files.wide import survey_reading, wide_reading
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)


def choose_reading(table: TextTable, given: Reading, texts: Collection[str]) -> tuple[TextTable, Reading]:
    """The table with its lists and records unpacked, and how to read it. `texts` hold no votes."""
    if not given.label and (column := _records_of_votes(table, given)):
        table = nested.unpack(table, column)
    filled = table.without_empty_rows()
    if given.layout == ANNOTATOR_ROWS:
        return filled, survey_reading(filled, given)
    voters = [one for one in columns.families(table) if not given.label and given.columns.isdisjoint(one)]
    if not (voters or given.label[1:] or given.annotator[1:]) and (lists := _listed_votes(filled, given)):
        return lists
    if (given.layout or _layout(filled, given, bool(voters))) == LONG:
        return filled, long_reading(filled, given)
    if given.annotator and len(given.annotator) != len(given.label):
        raise InputError("In a wide table, --annotator-column needs a column for each --label-column.")
    if voters[1:]:
        raise Unclear(f"the votes may be in {' or in '.join(listed(one, 2) for one in voters[:4])}")
    return table, wide_reading(table, given, voters[0] if voters else [], texts)


def _layout(table: TextTable, given: Reading, voters: bool) -> str:
    people, labels = (likely_columns(table, role, given.columns) for role in ("annotator", "label"))
    if given.label[1:]:
        options = people and not given.annotator and are_options(table, given.label)
        return LONG if len(given.annotator) == 1 or options else WIDE
    if voters and not given.annotator:
        # A column `annotators` beside the voters only lists who voted.
        fields = {names.fold(column.rpartition(".")[2]) for column in people} - {*names.ANNOTATOR_LISTS}
        return LONG if fields and (labels or fields & {*names.USUAL_ANNOTATOR}) else WIDE
    if columns.respondents(table) and not (labels or given.columns or likely_columns(table, "item")):
        return WIDE  # a survey, about which `wide_reading` asks
    own_file = names.FROM_FILE in table.columns and len(table.others()) <= 2
    return LONG if people or labels or own_file or given.annotator or given.label else WIDE


def _records_of_votes(table: TextTable, given: Reading) -> str | None:
    """A column such as `annotations` may hold a record for each vote, or one record of all."""
    labels = likely_columns(table, "label")[:1]
    plain = labels and likely_columns(table, "annotator")
    found = [*named(table, *names.ANNOTATOR_LISTS, *(() if plain else names.LABEL_LISTS)), *labels]
    return next((one for one in found if one not in given.columns and nested.holds_records(table, one)), None)


def _listed_votes(table: TextTable, given: Reading) -> tuple[TextTable, Reading] | None:
    """The reading of a table with a row per item whose votes stand in lists; None for any other."""
    plural, lists = named(table, *names.LABEL_LISTS), named(table, *names.ANNOTATOR_LISTS)
    labels = given.label or [*plural, *likely_columns(table, "label", plural)]
    people = [
        one for one in given.annotator or lists + likely_columns(table, "annotator") if one not in labels
    ]
    for label in labels:
        parallel = [column for column in people if nested.are_parallel(table, column, label)]
        # `Smith, Ann` is one annotator, unless the column's name or brackets say otherwise.
        parallel = [
            one for one in parallel if one in (*lists, *given.annotator) or nested.bracketed(table, one)
        ][:1]
        sure = given.label or label in plural or nested.bracketed(table, label)
        if parallel or (sure and not people and nested.holds_votes(table, label)):
            item = given.item or columns.item_ids(table, {*given.columns, label, *parallel})
            table, reading = nested.open_lists(table, Reading(WIDE, item, parallel, [label], given.gold))
            if not parallel and not given.label and (doubt := Matrix(table, reading.label).doubt()):
                raise Unclear(f"in {label!r}, {doubt}")
            if not parallel:
                log.warning(
                    f"{table.name}: {listed([label])} lists votes without their annotators, so took each place "
                    "in the lists for one annotator. What is said of annotators holds only if that is so."
                )
            return table, reading
    if lists and not given.annotator and nested.are_parallel(table, lists[0], lists[0]):
        raise Unclear(f"{lists[0]!r} seems to list several annotators, but found no list of their labels")
    return None
