"""Tables with a row per annotator and a column per item, as survey tools write them."""

import logging
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.label_files.columns import likely_columns, named, unclear
from crowdbench.userdata.label_files.matrix import Matrix
from crowdbench.userdata.label_files.votes import Votes
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.cells import TEXT
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)

_PERSON = (
    r"(?<![a-z])(ann|annotator|rater|worker|coder|judge|label(l?er)?|expert|participant)(?![a-z]).*[0-9]"
    r"|^\S+@\S+\.[a-z]+$"
)
_ITEM = (
    r"^(q|img|image|question|task|doc|stimulus)[\W_]*[0-9]|^item(?![a-z])"
    r"|\.(jpe?g|png|wav|mp[34])$|\?|\w \S+ \w"  # a file, a question or a sentence
)


def _mostly(pattern: str, texts: Iterable[str]) -> bool:
    found = [bool(re.search(pattern, text, re.IGNORECASE)) for text in list(texts)[:200] if text]
    return sum(found) > len(found) / 2


def seem_sideways(rows: Iterable[str], columns: list[str]) -> bool:
    """Whether these names of rows read like people's, or those of the columns like items'."""
    return not _mostly(_PERSON, columns) and (_mostly(_PERSON, rows) or _mostly(_ITEM, columns))


def respondents(table: TextTable) -> str | None:
    """The column whose name says that it holds annotators, if it gives each row another."""
    rows = table.used_rows
    for column in (*likely_columns(table, "annotator", ()), *named(table, *names.RESPONDENT)):
        ids = table.cells[column][rows]
        if (ids != "").all() and ids.nunique() > 0.8 * len(ids) > 1:
            return column
    return None


def check_orientation(table: TextTable, ids: str | None, columns: list[str]) -> None:
    """Ask about a table that seems wide, but may have its annotators in the rows."""
    person = respondents(table)
    unknown = ids is not None and names.fold(ids) not in (*names.ITEM, "unnamed0", "index", "row")
    if (ids is not None and names.fold(ids) in names.ITEM and names.fold(ids) not in ("id", "uid")) or (
        person is None and _mostly(_PERSON, columns)
    ):
        return
    if (
        person is not None
        or names.fold(table.columns[0]) == "timestamp"
        or seem_sideways([] if ids is None else table.cells[ids].head(200), columns)
        or len(columns) > max(len(table.cells), 0 if unknown else 5)
    ):
        matrix = Matrix.of(table)
        _, answers = _split(matrix, person)
        foreign = matrix.only(answers).foreign() if len(answers) > 2 else []
        raise InputError(
            f"{table.name}: the annotators may be the rows of this table or its columns, "
            f"{listed(table.columns, 8)}. Pass --layout annotator-rows if each row is an annotator's, "
            "or --layout wide if each row is an item's."
            + (f" Unless {listed(foreign, 30)} hold labels, add --ignore-column for each." if foreign else "")
        )


def survey_votes(table: TextTable, given: dict[str, str], options: ReadOptions) -> Votes:
    """`given` maps roles to the columns that the user named."""
    table = table.without_empty_rows()
    whole = Matrix.of(table)
    person, columns = _split(whole, given.get("annotator") or respondents(table))
    if not columns:
        raise unclear(table, "found no column of labels")
    answered = {person, *columns}
    if others := [column for column in table.columns if column not in answered]:
        log.warning(f"{table.name}: did not take {listed(others)} for items.")
    matrix = whole.only(columns)
    if len(columns) > 2 and (foreign := matrix.foreign()):
        doubt = (
            f"{table.name}: the answers in {listed(foreign, 30)} are unlike those in the other columns. "
            "Leave out a column that is no item with --ignore-column"
        )
        if options.get("layout") is None:
            raise InputError(f"{doubt}, or pass --layout annotator-rows to keep them all.")
        log.warning(f"{doubt}.")
    numbers = pd.Series(np.arange(len(table.cells)).astype(str), dtype=TEXT)
    numbered = not table.has_header and not table.from_frame
    items = [str(place) for place in range(len(columns))] if numbered else columns
    labels = matrix.labels(table.cells[person] if person else numbers, items, matrix.minus_ones(options))
    source = f"from {person!r}" if person else "numbered from 0"
    log.info(f"{table.name}: read each row as an annotator, {source}, and {listed(items)} as items.")
    rows = labels.rename(columns={"row": "annotator", "column": "item"}).assign(gold="").astype(TEXT)
    return Votes(table.name, rows, table.name, table.unit, numbered=person is None)


def _split(matrix: Matrix, person: str | None) -> tuple[str | None, list[str]]:
    """The column of annotators, if there is one, and the columns of items."""
    table, foreign = matrix.table, set(matrix.foreign(least=0))
    unlike = [column for column in table.columns if column in foreign or not matrix.counts[column]]
    # No two respondents agree on a name or a comment, and none of those is a class.
    prose = [one for one in unlike if 2 < len(matrix.counts[one]) == matrix.counts[one].total()]
    prose = [one for one in prose if all(matrix.users[value] == 1 for value in matrix.counts[one])]
    if person is None:
        first = table.columns[0]
        ids = [first] if names.fold(first) in ("id", "unnamed0") else []
        ids += [one for one in unlike if one == first or names.is_id(one) or "name" in one.casefold()]
        person = next((one for one in ids if not names.is_remark(one) and table.cells[one].is_unique), None)
    about = {
        column for column in unlike if names.fold(column) in names.ABOUT_RESPONDENT or names.is_remark(column)
    }
    about |= set(prose)
    # A quiz in Google Forms adds two columns to each question.
    about |= {column for column in table.columns if column.endswith(("[Score]", "[Feedback]"))}
    return person, [column for column in table.columns if column != person and column not in about]
