"""Tables with a column per annotator, or with a column per item as surveys have."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.columns import families, gold_column, is_addresses, item_ids, respondents
from crowdbench.userdata.label_files.matrix import Matrix
from crowdbench.userdata.label_files.questions import ask, question, which
from crowdbench.userdata.label_files.reading import ANNOTATOR_ROWS, WIDE, Reading, Unclear, short_names
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.cells import filled, stacked
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import GAPS, label_key

log = logging.getLogger(__name__)

# A survey's questions: numbered ones, files and sentences.
_QUESTION = re.compile(r"(?i)^(q|img|image|question|task|doc|item)[\W_]*\d|^item_|\.\w{3}$|\?|\w \S+ \w")


def wide_reading(table: TextTable, given: Reading, voters: Sequence[str], texts: Collection[str]) -> Reading:
    """`voters` are the columns whose names say that they vote, if any do. `texts` hold no votes."""
    item = given.item or item_ids(table, {*given.columns, *voters})
    reading = replace(given, layout=WIDE, item=item, label=given.label or voters)
    reading = replace(reading, gold=given.gold or gold_column(table, reading.columns))
    if not given.label:
        rest = _may_vote(table, table.others(reading.columns, texts), given, quiet=bool(voters))
        reading = replace(reading, label=voters or rest)
        _check_values(table, reading, given, rest if voters else [])
    if not (given.layout or given.item or given.annotator) and (order := _orientation(table, reading, given)):
        across = Reading(ANNOTATOR_ROWS, (), respondents(table, reading.label) or item, reading.label)
        readings = [(table, one) for one in (reading, across)[::order]]
        raise ask(table, "the annotators may be the rows of this table or its columns", readings, ["layout"])
    return reading


def _may_vote(table: TextTable, columns: list[str], given: Reading, quiet: bool) -> list[str]:
    """Leave out the columns of addresses, and those whose names say that they are no annotators'."""
    foreign = Matrix(table, columns).foreign() if given.layout and columns else columns
    others = [
        column
        for column in columns
        if (name := names.fold(column)) in (*names.USUAL_LABEL, *names.TRUTH, *names.CONSENSUS)
        or names.is_summary(column)
        or re.fullmatch(r"unnamed[0-9]+", name)
        or (column in foreign and (name in names.REMARKS or name in names.ITEM))
        or is_addresses(table, column)
    ]
    hint = " --gold-column names one of known labels." if any(map(names.is_summary, others)) else ""
    if hint or (others and not quiet):
        log.warning(f"{table.name}: did not take {listed(sorted(others))} for annotators.{hint}")
    return [column for column in columns if column not in others]


def _check_values(table: TextTable, reading: Reading, given: Reading, beside: list[str]) -> None:
    """The user did not name the voting columns, so their values must look like votes. Others stand `beside`."""
    columns = list(reading.label)
    if len(columns) < (1 if given.layout else 2):
        raise Unclear("found no annotator column, nor a column for each of several annotators")
    matrix = Matrix(table, columns)
    if given.layout:
        if columns[1:] and (foreign := matrix.foreign(least=10)):
            raise Unclear(f"the values in {listed(foreign)} are unlike those in other columns", None, reading)
        return
    if doubt := matrix.doubt():
        raise Unclear(doubt)
    if table.has_header and not names.mostly_people(columns):
        if short_names(columns) != columns and columns not in families(table):
            raise Unclear(f"{listed(columns)} may be annotators or questions", None, reading)
        if matrix.agreement(least=60) < 2 and not _orientation(table, reading, given):
            raise Unclear(
                f"{listed(columns)} agree only by chance, as questions or items would", None, reading
            )
    if not reading.item and not names.mostly_people(columns) and matrix.may_be_long():
        raise Unclear("a row may hold one label with its ids, or several labels of one item", None, reading)
    odd = [one for one, name in zip(columns, short_names(columns), strict=True) if names.may_be_summary(name)]
    odd = odd or matrix.never_outvoted()
    for group in Matrix(table, [*columns, *beside]).groups() if beside else ():
        odd += [column for column in group if column in beside and columns[0] in group]
    if table.has_header and odd and (sure := [column for column in columns if column not in odd]):
        cause = f"{listed(odd)} may hold votes, or else the truth, a consensus or a model's predictions"
        raise which("label", cause, table, reading, sure, [*sure, *odd])


def _orientation(table: TextTable, wide: Reading, given: Reading) -> int:
    """0 if the rows are items. If they may be annotators: 1 where that is the less likely, and else -1."""
    ids = names.fold(wide.item[0]) if wide.item else ""
    plain = ids in ("", "id", "uid", *names.COUNTERS)
    people = respondents(table, wide.label)
    if not plain and (ids in names.ITEM or names.is_id(wide.item[0])) and people != wide.item:
        return 0
    if names.mostly_people(wide.label) or any(names.bare(one) in names.SHOWN for one in table.columns):
        return 0
    people = people or [column for column in wide.item if names.mostly_people(table[column])]
    questions = sum(bool(_QUESTION.search(column)) for column in wide.label) > len(wide.label) / 2
    broad = not given.label and len(wide.label) > max(len(table.cells), 5)
    if people or questions or broad or ids == "timestamp":
        return -1
    return int(not plain)


def survey_reading(table: TextTable, given: Reading) -> Reading:
    """A row per annotator. All the columns are items, but for those about the respondent."""
    if given.item or given.gold:
        raise InputError(f"--{'item' if given.item else 'gold'}-column is not for --layout {ANNOTATOR_ROWS}.")
    person = given.annotator or respondents(table, given.label) or item_ids(table, given.label)
    if given.label:
        return replace(given, annotator=person)
    columns = table.others(person)
    unlike = Matrix(table, columns).foreign(least=0) if columns else []
    about = [one for one in unlike if names.fold(one) in names.ABOUT_RESPONDENT or names.is_remark(one)]
    # A quiz in Google Forms adds two columns to each question.
    about += [one for one in columns if one.endswith(("[Score]", "[Feedback]")) or is_addresses(table, one)]
    reading = Reading(ANNOTATOR_ROWS, (), person, items := table.others(person, about))
    if (foreign := Matrix(table, items).foreign() if items[2:] else []) or not items:
        cause = f"the answers in {listed(foreign) or 'all columns'} are unlike those to other questions"
        raise which("label", cause, table, reading, table.others(person, about, foreign), items)
    if about:
        log.warning(f"{table.name}: did not take {listed(about)} for items.")
    return reading


def minus_ones(table: TextTable, reading: Reading, options: ReadOptions) -> list[str]:
    """The spellings of -1, if that stands for no label in this matrix."""
    block = table.cells.loc[table.used_rows, list(reading.label)]
    counts = stacked(block).value_counts()
    if not (found := [text for text in counts.index if text[:2] in ("-1", "−1") and label_key(text) == "-1"]):
        return []
    if (missing := options.get("missing")) is not None or options.get("classes"):
        return found if "-1" in map(label_key, missing or ()) else []
    keys = set(map(label_key, stacked(block.iloc[:, np.flatnonzero(filled(block).any(axis=0))]).unique()))
    if any(key[0] == "-" for key in keys - GAPS):
        return []
    # A table that marks gaps in another way has no need of -1 for them.
    if keys & (GAPS - {"-1"}) or keys - GAPS == {"1"} or (table.has_header and keys - GAPS == {"0", "1"}):
        choices = {"--missing=''": "it is one", "--missing=-1": "it is no label"}
        raise question(f"{table.name}: -1 may be a class", choices)
    cells = counted(counts[found].sum(), "cell")
    log.warning(f"{table.name}: read -1 as no label in {cells}. If it is a class, pass --missing=''.")
    return found


def numbered_rows(table: TextTable, options: ReadOptions, minus_ones: bool) -> TextTable:
    """The rows of a matrix without ids. An empty row is an item without labels, unless -1 marks the gaps."""
    lines, top = table.cells.index, int(table.used_rows.argmax())
    first = table.cells.iloc[top].tolist()
    guessed = not (table.has_header or table.from_frame or "header_row" in options)
    if guessed and len(set(first) - GAPS) == len(first) > 2:
        counting = first in ([str(start + place) for place in range(len(first))] for start in (0, 1))
        if counting or len(set(first) - set(stacked(table.cells.iloc[top + 1 :]).unique())) > 1:
            choices = {f"--header-row {lines[top]}": "they are names", "--header-row 0": "they are labels"}
            raise question(f"{table.where(lines[top])}: {listed(first)} may be annotators' names", choices)
    start = 0 if 1 in table.blank_lines else lines[0]
    # A program that ends its lines twice leaves a blank one after every row.
    if (blank := [line for line in table.blank_lines if start < line < lines[-1]]) and 1 in np.diff(lines):
        kept = not minus_ones and not table.filled[table.used_rows].all()
        log.warning(
            f"{table.where(blank[0])}: {'took' if kept else 'skipped'} {counted(len(blank), 'blank line')}"
            f"{' for items without labels' if kept else ''}, which decides the numbers of the later items."
        )
        lines = lines.union(pd.Index(blank * kept, dtype=lines.dtype))
        table = replace(table, cells=table.cells.reindex(lines, fill_value=""))
    return table.without_empty_rows() if minus_ones else table
