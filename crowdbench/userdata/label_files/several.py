"""A crowd in several files: batches of one job, or a file per annotator."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted
from crowdbench.userdata.tables.cells import TEXT
from crowdbench.userdata.tables.names import FROM_FILE
from crowdbench.userdata.tables.options import CrowdSource
from crowdbench.userdata.tables.table import TextTable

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
        elif not (inside := sorted(filter(_is_table, path.iterdir()), key=_natural)):
            raise InputError(f"The folder {one} holds no CSV, TSV, text, JSON, Excel or Parquet file.")
        else:
            files += inside
    if not files:
        raise InputError("The list of label files is empty.")
    return list({file.resolve(): file for file in files}.values())


def _is_table(file: Path) -> bool:
    """Hidden files, Excel's locks and read-me files are none. Label Studio's storage only numbers its files."""
    known = _ENDING.search(file.name) or (file.name.isdecimal() and file.is_file())
    return bool(known) and not re.match(r"(?i)\.|~\$|readme|licen[cs]e", file.name)


def _natural(file: Path) -> str:
    """So that week2 comes before week10."""
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), file.name)


def batches_of(paths: Sequence[Path], tables: Sequence[TextTable]) -> list[TextTable]:
    """Files with the same columns as one table, so that one reading holds for all. A column names the file."""
    if len(tables) == 1:
        return list(tables)
    people = [_ENDING.sub("", path.name) for path in paths]
    if len(set(people)) < len(people):
        folders = [path.resolve().parent.name for path in paths]
        alike = len(set(people)) == 1
        people = folders if alike else [f"{one}/{other}" for one, other in zip(folders, people, strict=True)]
    batches: dict[object, list[TextTable]] = {}
    for person, table in zip(people, tables, strict=True):
        cells = table.cells.set_axis(table.cells.index.astype(str) + f" of {table.name}")
        cells = cells.copy().assign(**{FROM_FILE: pd.array([person] * len(cells), dtype=TEXT)})
        key = table.unit if table.unit == "task" else tuple(table.columns)
        batches.setdefault(key, []).append(replace(table, cells=cells[table.used_rows], blank_lines=()))
    return [joined(batch) for batch in batches.values()]


def joined(tables: Sequence[TextTable]) -> TextTable:
    """The rows of all the tables, under all their columns."""
    if len(tables) == 1:
        return tables[0]
    cells = pd.concat([table.cells for table in tables]).fillna("")
    return replace(
        tables[0],
        name=f"The {counted(cells[FROM_FILE].nunique(), 'file')}" if FROM_FILE in cells else tables[0].name,
        cells=cells,
    )
