"""Tables with a column per annotator, or with a column per item as surveys have."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.columns import (
    gold_column,
    is_addresses,
    item_ids,
    likely_columns,
    named,
)
from crowdbench.userdata.label_files.matrix import Matrix
from crowdbench.userdata.label_files.questions import question
from crowdbench.userdata.label_files.reading import ANNOTATOR_ROWS, WIDE, Reading, Unclear, short_names
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.cells import stacked
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import GAPS, label_key

log = logging.getLogger(__name__)

_ITEM = re.compile(
    r"(?i)^(q|img|image|question|task|doc|stimulus)[\W_]*[0-9]|^item(?![a-z])"
    r"|\.(jpe?g|png|wav|mp[34])$|\?|\w \S+ \w"  # a file, a question or a sentence
)


def mostly_people(texts: Iterable[str]) -> bool:
    found = [names.is_person(text) for text in list(texts)[:200] if text]
    return sum(found) > len(found) / 2


def families(table: TextTable) -> list[list[str]]:
    """Columns whose names say that they vote: `rater1` and `rater2`, or the fields of a record `votes`."""
    found: dict[str, list[str]] = {}
    for column in table.columns:
        inside = column.count(".") == 1 and names.fold(parent := column.split(".")[0]) in names.LABEL_LISTS
        if family := parent if inside else names.numbered_family(column):
            found.setdefault(family.casefold(), []).append(column)
    return [columns for columns in found.values() if len(columns) > 1]


def wide_reading(table: TextTable, given: Reading, voters: Sequence[str], texts: Collection[str]) -> Reading:
    """`voters` are the columns whose names say that they vote, if any do. `texts` hold no votes."""
    taken = {*given.columns, *voters}
    item = given.item or item_ids(table, taken)
    gold = given.gold or gold_column(table, {*taken, *item})
    rest = [one for one in table.columns if one not in {*taken, *item, *gold, names.FROM_FILE}]
    if not item and table.has_header and table.columns[0] in rest and _names_rows(table, rest, given):
        item, rest = rest[:1], rest[1:]
    reading = replace(given, layout=WIDE, item=item, gold=gold, label=given.label or voters)
    if given.label:
        if not (given.layout or given.item or given.annotator) and (
            respondents(table, taken) or item == [names.OUTER_KEY]
        ):
            raise _which_way(table, given, reading)
        return reading
    rest = _may_vote(table, [column for column in rest if column not in texts], voters, given)
    if not (reading := replace(reading, label=voters or rest)).label:
        raise Unclear("found no column of labels")
    matrix = Matrix(table, reading.label)
    if given.layout:
        if len(reading.label) > 1 and (foreign := matrix.foreign(least=10)):
            raise Unclear(f"the values in {listed(foreign, 8)} are unlike those in other columns")
        return reading
    if not given.item and _may_be_sideways(table, reading):
        raise _which_way(table, given, reading)
    if len(reading.label) < 2:
        raise Unclear("found no annotator column, nor a column for each of several annotators")
    if doubt := matrix.doubt():
        raise Unclear(doubt)
    if not item and not voters and matrix.may_be_long():
        raise Unclear(
            "each row may hold one label with its item and annotator, or several labels of one item"
        )
    doubtful = [
        one for one in short_names(reading.label) if names.may_be_summary(one) or names.may_be_model(one)
    ]
    doubtful = [one for one in reading.label if one.endswith(tuple(doubtful))] or matrix.never_outvoted()
    if voters and rest:
        doubtful += next((one for one in Matrix(table, [*voters, *rest]).groups() if voters[0] in one), [])
        doubtful = [column for column in doubtful if column not in voters]
    if table.has_header and doubtful and doubtful != reading.label:
        sure = [column for column in reading.label if column not in doubtful]
        cause = (
            f"{listed(doubtful, 8)} may hold votes, or else the truth, a consensus or a model's predictions"
        )
        raise Unclear(cause, table, [replace(reading, label=one) for one in (sure, [*sure, *doubtful])])
    return reading


def _names_rows(table: TextTable, columns: list[str], given: Reading) -> bool:
    """Whether the first column, under a name of its own, holds ids: all distinct, and unlike the labels."""
    ids = table.cells[columns[0]][table.used_rows]
    others = [*given.label, *columns[1:]][:200]
    return len(ids) > 2 and ids.is_unique and columns[0] in Matrix(table, [columns[0], *others]).foreign()


def _may_vote(table: TextTable, columns: list[str], voters: Sequence[str], given: Reading) -> list[str]:
    """Leave out the columns of addresses, and those whose names say that they are no annotators'."""
    if not table.has_header or not columns:
        return [column for column in columns if not is_addresses(table, column)]
    foreign = Matrix(table, columns).foreign() if given.layout else columns
    others = [
        column
        for column in columns
        if (name := names.fold(column)) in (*names.USUAL_LABEL, *names.TRUTH, *names.CONSENSUS)
        or names.is_summary(column)
        or re.fullmatch(r"unnamed[0-9]+", name)
        or (column in foreign and (name in names.REMARKS or name in names.ITEM))
        or is_addresses(table, column)
    ]
    if others and (not voters or any(map(names.is_summary, others))):
        hint = " --gold-column names one of known labels." if any(map(names.is_summary, others)) else ""
        log.warning(f"{table.name}: did not take {listed(sorted(others))} for annotators.{hint}")
    return [column for column in columns if column not in others]


def respondents(table: TextTable, taken: Collection[str]) -> list[str]:
    """The column whose name says that it holds annotators, if it gives each row another."""
    for column in (*likely_columns(table, "annotator", taken), *named(table, *names.RESPONDENT)):
        ids = table.cells[column][table.used_rows]
        if column not in taken and (ids != "").all() and ids.nunique() > 0.8 * len(ids):
            return [column]
    return []


def _may_be_sideways(table: TextTable, reading: Reading) -> bool:
    """Whether the annotators may be the rows. The names of the columns or of the ids may rule that out."""
    ids = reading.item[0] if reading.item else ""
    plain = names.fold(ids) in ("", "id", "uid", *names.COUNTERS)
    if mostly_people(reading.label) or (not plain and (names.fold(ids) in names.ITEM or names.is_id(ids))):
        return False
    if any(names.bare(column) in names.SHOWN for column in table.columns):
        return False
    return not plain or _seems_survey(table, reading)


def _seems_survey(table: TextTable, wide: Reading) -> bool:
    return (
        bool(respondents(table, ()) or any(mostly_people(table.cells[ids].head(200)) for ids in wide.item))
        or names.fold(table.columns[0]) == "timestamp"
        or sum(bool(_ITEM.search(column)) for column in wide.label) > len(wide.label) / 2
        or len(wide.label) > max(len(table.cells), 5)
    )


def _which_way(table: TextTable, given: Reading, wide: Reading) -> Unclear:
    across, foreign = survey_reading(table, given)
    items = [column for column in across.label if column not in foreign]
    spare = [column for column in wide.label if column not in (*items, *across.annotator)]
    wide = replace(wide, label=[column for column in wide.label if column in items])
    if not given.label and not (items[1:] and Matrix(table, items).groups()):
        return Unclear("cannot tell which columns hold the items, annotators and labels")
    readings = [replace(across, label=items), wide]
    readings = readings if _seems_survey(table, wide) else readings[::-1]
    cause = "the annotators may be the rows of this table or its columns"
    if spare:
        return Unclear(cause, table, [*readings, *([across] if foreign else [])])
    return Unclear(cause, table, readings, ["layout"])


def survey_reading(table: TextTable, given: Reading) -> tuple[Reading, list[str]]:
    """A row per annotator, and the columns among its items whose answers are unlike the others'."""
    person = given.annotator or respondents(table, given.label)
    columns = [one for one in table.columns if one not in (*person, names.FROM_FILE)]
    if not columns:
        raise Unclear("found no column of labels")
    matrix = Matrix(table, columns)
    sizes = dict(zip(columns, matrix.counts.sum(axis=1), strict=True))
    unlike = {*matrix.foreign(least=0), *(column for column in columns if not sizes[column])} - {*given.label}
    ids = [
        one
        for one in columns[:1]
        if names.fold(one) in ("id", "unnamed0") or one in (*unlike, names.OUTER_KEY)
    ]
    ids += [one for one in columns if one in unlike and (names.is_id(one) or "name" in one.casefold())]
    person = person or [one for one in ids if not names.is_remark(one) and table.cells[one].is_unique][:1]
    about = {
        column
        for column in unlike
        if names.fold(column) in names.ABOUT_RESPONDENT
        or names.is_remark(column)
        or is_addresses(table, column)
        or 2 < sizes[column] == table.cells[column].nunique()  # no two agree on a name or a comment
    }
    # A quiz in Google Forms adds two columns to each question.
    items = [
        one for one in columns if one not in (*person, *about) and not one.endswith(("[Score]", "[Feedback]"))
    ]
    foreign = Matrix(table, items).foreign() if len(items) > 2 and not given.label else []
    return Reading(ANNOTATOR_ROWS, annotator=person, label=given.label or items), foreign


def minus_ones(table: TextTable, reading: Reading, options: ReadOptions) -> list[str]:
    """The spellings of -1, if that stands for no label in this matrix."""
    cells = table.cells.loc[table.used_rows, list(reading.label)]
    cells = stacked(
        cells.loc[:, (stacked(cells) != "").to_numpy(dtype=bool).reshape(-1, len(cells)).any(axis=1)]
    )
    if not (found := [text for text in cells[cells.str.match("[-−]1")].unique() if label_key(text) == "-1"]):
        return []
    if (missing := options.get("missing")) is not None or options.get("classes"):
        return found if "-1" in map(label_key, missing or ()) else []
    keys = set(map(label_key, cells.unique()))
    if any(key[0] == "-" for key in keys - GAPS):
        return []
    # A table that marks gaps in another way has no need of -1 for them.
    if keys & (GAPS - {"-1"}) or keys - GAPS == {"1"} or (table.has_header and keys - GAPS == {"0", "1"}):
        raise question(
            f"{table.name}: -1 may be a class",
            {"--missing=''": "it is one", "--missing=-1": "it is no label"},
        )
    log.warning(
        f"{table.name}: read -1 as no label in {counted(cells.isin(found).sum(), 'cell')}. "
        "If it is a class, pass --missing=''."
    )
    return found


def numbered_rows(table: TextTable, options: ReadOptions, minus_ones: bool) -> TextTable:
    """The rows of a matrix without ids. An empty row is an item without labels, unless -1 marks the gaps."""
    lines, top = table.cells.index, int(table.used_rows.argmax())
    if not (table.has_header or table.from_frame or options.get("header_row") is not None):
        first, below = table.cells.iloc[top].tolist(), set(stacked(table.cells.iloc[top + 1 :]).unique())
        counting = first in ([str(start + place) for place in range(len(first))] for start in (0, 1))
        if len(set(first) - GAPS) == len(first) > 2 and (counting or len(set(first) - below) > 1):
            raise question(
                f"{table.where(lines[top])}: {listed(first)} may be the annotators' names or the first item's labels",
                {f"--header-row {lines[top]}": "they are names", "--header-row 0": "they are labels"},
            )
    blank = [
        line for line in table.blank_lines if (0 if 1 in table.blank_lines else lines[0]) < line < lines[-1]
    ]
    # A program that ends its lines twice leaves a blank one after every row.
    if blank and 1 in np.diff(lines):
        kept = not minus_ones and not table.filled[table.used_rows].all()
        log.warning(
            f"{table.where(blank[0])}: {'took' if kept else 'skipped'} {counted(len(blank), 'blank line')}"
            f"{' for items without labels' if kept else ''}, which decides the numbers of the later items."
        )
        table = replace(
            table, cells=table.cells.reindex(lines.union(blank) if kept else lines, fill_value="")
        )
    return table.without_empty_rows() if minus_ones else table
