"""Qualtrics: a row per `ResponseId`, under one or two further rows of headings."""

import logging
import re
from dataclasses import replace

from crowdbench.core.util.wording import counted
from crowdbench.userdata.label_files.columns import likely_columns, named
from crowdbench.userdata.tables.names import fold
from crowdbench.userdata.tables.options import ReadOptions, as_list
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)

_OWN_COLUMNS = re.compile(
    "(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|recipient.*"
    "|external(data)?reference|location(latitude|longitude|accuracy)|distributionchannel|userlanguage"
)
# A status is a sum: 1 for a preview, 2 for a test, 8 for spam, 4 if imported, 16 if offline and 32 in EX.
_TRIAL = r"(?i).*(preview|test|spam).*|(1|2|8|9|12|17|40)(\.0)?"
_BESIDE_A_QUESTION = re.compile(r"(?i).*_([0-9]+_TEXT|DO(_.*)?|(First|Last) Click|Page Submit|Click Count)")


def answers(table: TextTable, options: ReadOptions) -> TextTable | None:
    """The respondents' rows, with their ids and their answers; None if this is no such export."""
    ids = named(table, "responseid")
    if not ids or options.get("item"):
        return None
    cells = table.without_empty_rows().cells
    imports = cells[ids[0]].str.contains("ImportId", regex=False)
    headings = imports | (cells[ids[0]].map(fold) == "responseid")
    numbered = any(re.fullmatch("Q[0-9]+.*", column) for column in table.columns)
    if not headings.any() and not (
        ids[0] == "ResponseId" and numbered and not likely_columns(table, "annotator")
    ):
        return None
    kept = [
        column
        for column in table.columns
        if not _OWN_COLUMNS.fullmatch(fold(column)) and not _BESIDE_A_QUESTION.fullmatch(column)
    ]
    if imports.any():
        # Only a question's own id starts with QID; embedded data and scores have others.
        kinds = cells[imports].iloc[0].to_dict()
        kept = [one for one in kept if "QID" in kinds[one] or one == ids[0]]
    wanted = [name for role in ("annotator", "label") for name in as_list(options.get(role))]
    kept = list(
        dict.fromkeys([*kept, *(one for name in wanted for one in table.like(name) if "*" not in name)])
    )
    for column in named(table, "status"):
        if (trials := cells[column].str.fullmatch(_TRIAL)).any():
            log.warning(f"{table.name}: left out {counted(trials.sum(), 'preview, test or spam response')}.")
            headings |= trials
    return replace(table, cells=cells.loc[~headings, kept])
