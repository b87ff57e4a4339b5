"""A `.txt` file with a text on each line, which no separator or quotation mark splits."""

import re
from pathlib import Path

import pandas as pd

from crowdbench.userdata.item_files.column_types import is_sentence, is_text_name
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.cells import TEXT
from crowdbench.userdata.tables.limits import check_cells
from crowdbench.userdata.tables.options import Source
from crowdbench.userdata.tables.side_files import SideFileReader
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import SPACES

COLUMN = "text"


def text_lines(source: Source, how: SideFileReader, wanted: str | None) -> TextTable | None:
    """The lines as the column `wanted`; None for a table. Unless a text is `wanted`, they must be sentences."""
    if isinstance(source, pd.DataFrame) or not str(source).lower().endswith((".txt", ".txt.gz")):
        return None
    if {"separator", "header_row"} & set(how.own) or not Path(source).expanduser().is_file():
        return None
    lines = [line.strip(SPACES) for line in re.split(r"\r\n?|\n", how.text(Path(source)).rstrip(SPACES))]
    sample = [line for line in lines[:200] if line.strip()]
    if not sample or _is_table(sample, wanted):
        return None
    start = lines.index(sample[0]) + 1 if _is_heading(sample[0], wanted) else 0
    check_cells(str(source), len(lines), 1)
    texts = pd.Series(lines[start:], index=range(start + 1, len(lines) + 1), dtype=TEXT)
    return TextTable(str(source), texts.to_frame(wanted or COLUMN), has_header=True)


def _is_heading(cell: str, wanted: str | None) -> bool:
    return is_text_name(cell) or names.bare(cell) == names.bare(wanted or COLUMN)


def _is_table(lines: list[str], wanted: str | None) -> bool:
    titles = re.split("[,;|]", lines[0])
    if sum("\t" in line for line in lines) > len(lines) / 2:
        return True
    if len(titles) > 1 and (names.count_known(titles[:1]) or any(_is_heading(one, wanted) for one in titles)):
        return True
    if wanted is not None:
        return False
    # A table's rows may hold words too, but they start with an id, or have many digits.
    words = [line.split() for line in lines]
    spaced = len({*map(len, words)}) == 1 and len({first for first, *_ in words}) == len(lines) > 5
    with_ids = spaced or all(re.match(r"[^\s,;|]*[,;|]", line) for line in lines)
    prose = [line for line in lines if is_sentence(line) and sum(map(str.isdigit, line)) < len(line) / 10]
    return with_ids or len(prose) <= len(lines) / 2
