"""What the exports of annotation platforms mean. Each platform is known by columns of its own."""

from typing import Any

from crowdbench.userdata.label_files.long import Export
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable

from . import appen, argilla, label_studio, mturk, peerannot, prodigy, qualtrics, toloka, zooniverse

__all__ = ["as_table", "find_export", "qualtrics"]


def as_table(document: Any, name: str, options: ReadOptions) -> TextTable | None:
    """The table of a platform's nested JSON."""
    return label_studio.as_table(document, name) or peerannot.as_table(document, name, options)


def find_export(table: TextTable, options: ReadOptions) -> Export | None:
    """The table as the export, with a row per answer, of the platform that wrote it."""
    table = table.without_empty_rows()
    for platform in (mturk, toloka, appen, prodigy, zooniverse, argilla, label_studio):
        export: Export | None = platform.recognise(table, options)
        if export is not None:
            return export
    return None
