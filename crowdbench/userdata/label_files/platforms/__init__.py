"""What the exports of annotation platforms mean. Each platform is known by columns of its own."""

from crowdbench.userdata.label_files.long import Export
from crowdbench.userdata.label_files.platforms import (
    appen,
    argilla,
    label_studio,
    mturk,
    prodigy,
    toloka,
    zooniverse,
)
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable


def find_export(table: TextTable, options: ReadOptions) -> Export | None:
    """The table as the export, with a row per answer, of the platform that wrote it."""
    table = table.without_empty_rows()
    for platform in (mturk, toloka, appen, prodigy, zooniverse, argilla, label_studio):
        export: Export | None = platform.recognise(table, options)
        if export is not None:
            return export
    return None
