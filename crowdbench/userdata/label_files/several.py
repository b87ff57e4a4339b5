"""A crowd in several files: batches of one job, or a file per annotator."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.votes import Votes
from crowdbench.userdata.tables.options import CrowdSource
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)

_ENDING = re.compile(r"\.(csv|tsv|tab|txt|xlsx?|ods|parquet|jsonl?|ndjson|npy)(\.gz)?$", re.IGNORECASE)


def label_files(source: CrowdSource) -> list[Path]:
    """The files that `read_crowd` reads for this source: of a folder, the tables that lie directly in it."""
    files = []
    for one in source if isinstance(source, list | tuple) else [source]:
        if not isinstance(one, str | Path):
            if one is source:
                return []
            raise InputError(f"Expected the paths of files, not {type(one).__name__}.")
        if not (path := Path(one).expanduser()).is_dir():
            files.append(path)
        elif not (inside := [file for file in sorted(path.iterdir()) if _is_table(file)]):
            raise InputError(f"The folder {one} holds no CSV, TSV, text, JSON, Excel or Parquet file.")
        else:
            files += inside
    if not files:
        raise InputError("The list of label files is empty.")
    return list({file.resolve(): file for file in files}.values())


def _is_table(file: Path) -> bool:
    """Hidden files, Excel's locks and read-me files are none."""
    return bool(_ENDING.search(file.name)) and not re.match(r"(?i)\.|~\$|readme|licen[cs]e", file.name)


def join_files(
    paths: Sequence[Path], tables: Sequence[TextTable], read: Callable[[TextTable, Mapping[str, str]], Votes]
) -> Votes:
    """The votes of all the files. `read` gets a table, and the annotator of each line if it names none."""
    people = [_ENDING.sub("", path.name) for path in paths]
    if len(set(people)) < len(people):
        folders = [path.resolve().parent.name for path in paths]
        alike = len(set(people)) == 1
        people = folders if alike else [f"{one}/{other}" for one, other in zip(folders, people, strict=True)]
    # Files with the same columns are read as one table, so that one choice of columns holds for all.
    batches: dict[tuple[str, ...], list[TextTable]] = {}
    authors: dict[str, str] = {}
    for person, table in zip(people, tables, strict=True):
        lines = table.cells.index.astype(str) + f" of {table.name}"
        authors |= dict.fromkeys(lines, person)
        batches.setdefault(tuple(table.columns), []).append(replace(table, cells=table.cells.set_axis(lines)))
    parts = []
    for batch in batches.values():
        cells = pd.concat([table.cells for table in batch])
        parts.append(read(replace(batch[0], name=_name(batch), cells=cells, blank_lines=()), authors))
        if parts[-1].numbered:
            raise InputError(f"{_name(batch)}: rows without ids cannot be joined to those of other files.")
    guessed = {role: column for part in parts for role, column in part.guessed.items()}
    return Votes(
        _name(tables), pd.concat([part.rows for part in parts]), _name(tables), parts[0].unit, guessed
    )


def _name(tables: Sequence[TextTable]) -> str:
    return tables[0].name + (f" and {counted(len(tables) - 1, 'more file')}" if tables[1:] else "")


def signed(table: TextTable, authors: Mapping[str, str]) -> TextTable:
    """The table with a column `annotator` that names each line's file."""
    people = [authors[line] for line in table.cells.index]
    log.info(f"{table.name}: took the files' names for their annotators: {listed(dict.fromkeys(people))}.")
    return table.with_columns({"annotator": people})
