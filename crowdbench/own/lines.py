"""A `.txt` file with a text on each line, which no separator or quotation mark splits."""

import re
from pathlib import Path

import pandas as pd

from crowdbench.own.words import is_sentence, is_text_name, plain_name
from crowdbench.readers import Source, TextTable, names
from crowdbench.readers.beside import Beside
from crowdbench.readers.limits import check_cells
from crowdbench.readers.table.cells import TEXT
from crowdbench.readers.values import SPACES

COLUMN = "text"


def text_lines(source: Source, how: Beside, wanted: str | None) -> TextTable | None:
    """The lines as the column `wanted`; None for a table. Unless a text is `wanted`, they must be sentences."""
    if isinstance(source, pd.DataFrame) or not str(source).lower().endswith((".txt", ".txt.gz")):
        return None
    if {"separator", "header_row"} & set(how.own) or not Path(source).expanduser().is_file():
        return None
    lines = [line.strip(SPACES) for line in re.split(r"\r\n?|\n", how.text(Path(source)).rstrip(SPACES))]
    sample = [line for line in lines[:200] if line]

    def is_name(cell: str) -> bool:
        return is_text_name(cell) or plain_name(cell) == plain_name(wanted or COLUMN)

    if not sample or sum("\t" in line for line in sample) > len(sample) / 2:
        return None
    cells = re.split("[,;|]", sample[0])
    headed = any(map(is_name, cells)) or (names.count_known(cells[:1]) and len(cells) > 1)
    if headed and len(cells) > 1:
        return None
    # A row of a table with spaces between its cells has numbers, and may have a few words.
    prose = [line for line in sample if is_sentence(line) and sum(map(str.isdigit, line)) < len(line) / 10]
    if wanted is None and len(prose) <= len(sample) / 2:
        return None
    start = lines.index(sample[0]) + 1 if headed else 0
    check_cells(str(source), len(lines), 1)
    texts = pd.Series(lines[start:], index=range(start + 1, len(lines) + 1), dtype=TEXT)
    return TextTable(str(source), texts.to_frame(wanted or COLUMN), has_header=True)
