"""Label Studio: its JSON, which is laid out here like its CSV, and that CSV."""

import logging
from dataclasses import replace
from typing import Any

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files.columns import named, prefixed
from crowdbench.userdata.label_files.long import Export
from crowdbench.userdata.label_files.platforms.assignments import find_items
from crowdbench.userdata.tables.cells import cell_text, structure
from crowdbench.userdata.tables.options import ReadOptions, as_list
from crowdbench.userdata.tables.table import TextTable, to_table

log = logging.getLogger(__name__)

_OWN_COLUMNS = (
    "id",
    "annotationid",
    "annotator",
    "createdat",
    "updatedat",
    "leadtime",
    "agreement",
    "fromfile",
)


def as_table(document: Any, name: str) -> TextTable | None:
    """A row per annotation, with `data.FIELD` and `result.CONTROL` columns; None for other documents."""
    tasks = [*map(_as_task, document if isinstance(document, list) else [document])]
    if not all(isinstance(task, dict) for task in tasks) or not any(
        isinstance(task.get("data"), dict) and isinstance(task.get("annotations"), list) for task in tasks
    ):
        return None
    rows, places = [], []
    try:
        for place, task in enumerate(tasks, start=1):
            data = {f"data.{field}": value for field, value in (task.get("data") or {}).items()}
            for annotation in task.get("annotations") or [{}]:
                rows.append(
                    {"id": task.get("id"), "project": task.get("project"), **_annotation(annotation), **data}
                )
                places.append(place)
    except (AttributeError, TypeError, KeyError) as error:
        raise InputError(
            f"{name} looks like a Label Studio export but departs from its format ({error})."
        ) from error
    table = to_table(pd.DataFrame(rows, dtype=object), name, None)
    return replace(table, cells=table.cells.set_axis(places), unit="task")


def _as_task(record: Any) -> Any:
    """A target storage holds a file for each annotation, with its task inside."""
    stored = isinstance(record, dict) and isinstance(record.get("task"), dict) and "result" in record
    return record["task"] | {"annotations": [record]} if stored else record


def _annotation(annotation: dict[str, Any]) -> dict[str, Any]:
    author = annotation.get("completed_by")
    row: dict[str, Any] = {
        "annotation_id": annotation.get("id"),
        "annotator": author.get("id", author.get("email")) if isinstance(author, dict) else author,
        "updated_at": annotation.get("updated_at") or annotation.get("created_at"),
        "was_cancelled": annotation.get("was_cancelled"),
        "ground_truth": annotation.get("ground_truth"),
    }
    for part in annotation.get("result") or []:
        if (choices := _choices(part.get("value") or {})) is not None:
            row.setdefault(f"result.{part.get('from_name', '')}", []).extend(choices)
    return row


def _choices(value: dict[str, Any]) -> list[Any] | None:
    if "taxonomy" in value:
        return [" > ".join(path) for path in value["taxonomy"]]
    return [value["rating"]] if "rating" in value else value.get("choices")


def recognise(table: TextTable, options: ReadOptions) -> Export | None:
    if table.unit == "task":
        return _from_json(table, options)
    if not all(named(table, name) for name in ("id", "annotationid", "annotator", "leadtime")):
        return None
    free = [column for column in table.columns if column not in named(table, *_OWN_COLUMNS)]
    # Ratings, taxonomies and several choices stand in the CSV as JSON.
    packed = [one for one in free if table[one].str.match(r'\[?\{"(rating|taxonomy|choices)"').any()]
    table = table.with_columns({column: [*map(_unpack, table[column])] for column in packed})
    return Export(table, named(table, "id"), named(table, "annotator"), free, mixed=True)


def _unpack(text: str) -> Any:
    value = structure(cell_text(structure(text)))
    return (_choices(value) or text) if isinstance(value, dict) else text


def _from_json(table: TextTable, options: ReadOptions) -> Export:
    if not prefixed(table, "result."):
        raise InputError(
            f"{table.name} holds no choices, ratings or taxonomy answers, which are what can be read."
        )
    # Each project numbers its tasks anew, so a project for each person has the same task under several ids.
    if any(table[column].nunique() > 1 for column in named(table, "project", "fromfile")):
        table, _ = find_items(table, ["id"], "data.", ["annotator"], options)
    cells = table.cells
    cancelled = cells["was_cancelled"] == "true"
    official = cells["ground_truth"].where(~cancelled, "")
    marked = cells["id"][official == "true"]
    # A person can mark one annotation of a task as the truth. An import marks them all.
    if marked.duplicated().any() or 0 < len(marked) == (~cancelled & (cells["annotator"] != "")).sum():
        log.warning(
            f"{table.name}: counted the annotations marked ground_truth as votes, since Label Studio gives "
            "that mark to all that it imports."
        )
        official = official.str.slice(0, 0)
    # A control may be called like a field of `data`.
    controls = {name: f"result.{name}" for name in as_list(options.get("label"))}
    table = table.with_columns({name: cells[one] for name, one in controls.items() if one in cells})
    left_out = cancelled.map({True: "cancelled annotation", False: ""})
    return Export(table, ["id"], ["annotator"], prefixed(table, "result."), {}, left_out, official)
