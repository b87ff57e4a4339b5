"""Toloka: `INPUT:`, `OUTPUT:`, `GOLDEN:` and `ASSIGNMENT:` columns."""

from crowdbench.userdata.label_files.columns import named, prefixed
from crowdbench.userdata.label_files.long import Export
from crowdbench.userdata.label_files.platforms.assignments import find_items, withdrawn
from crowdbench.userdata.tables.names import fold
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable


def recognise(table: TextTable, options: ReadOptions) -> Export | None:
    answers, workers = prefixed(table, "output:"), named(table, "assignmentworkerid")
    if not answers or not workers:
        return None
    gold = {
        answer: one for answer in answers for one in named(table, "golden" + fold(answer[len("output:") :]))
    }
    table, items = find_items(table, named(table, "assignmenttaskid"), "input:", workers, options)
    return Export(table, items, workers, answers, gold, withdrawn(table))
