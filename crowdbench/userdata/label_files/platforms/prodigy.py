"""Prodigy's `db-out`: a JSON record per answer, with `_input_hash` and `answer`."""

import logging

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.label_files.columns import named, varies_within
from crowdbench.userdata.label_files.long import Export
from crowdbench.userdata.label_files.reading import row_ids
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)


def recognise(table: TextTable, options: ReadOptions) -> Export | None:
    if not {"_input_hash", "answer"} <= set(table.columns):
        return None
    cells, choices = table.cells, "accept" in table.columns
    views = cells.get("_view_id")
    drawn = "label" not in cells if views is None else views.str.contains("manual").any()
    if not choices and drawn and "spans" in cells and not options.get("label"):
        raise InputError(f"{table.name} holds Prodigy's spans. Only choices and accept/reject can be read.")
    # One text has several questions where they differ in their label, spans or options.
    if "_task_hash" not in cells:
        asked = ["_input_hash", *([] if choices else named(table, "label", "spans"))]
        table = table.with_columns({"_task_hash": row_ids(table, asked)})
    item = "_task_hash" if varies_within(table, "_task_hash", ["_input_hash"]) else "_input_hash"
    if not choices and "label" in cells and cells["label"].nunique() > 1:
        log.warning(
            f"{table.name}: the answers accept or reject the proposals {listed(cells['label'].unique())}, "
            "so the classes are 'accept' and 'reject', and each text with each proposal is an item."
        )
    ids = [
        column
        for column in named(table, "id", "metaid")
        if (cells[column] != "").all()
        and not varies_within(table, column, [item])
        and not varies_within(table, item, [column])
    ]
    answer = cells["answer"].str.lower()
    left_out = answer.map({"ignore": "ignored task", "reject": "rejected task" if choices else ""}).fillna("")
    people = [column for column in named(table, "annotatorid", "sessionid") if (cells[column] != "").any()]
    return Export(table, ids[:1] or [item], people[:1], ["accept" if choices else "answer"], {}, left_out)
