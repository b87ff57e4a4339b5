"""peerannot's `{item: {annotator: label}}`."""

from dataclasses import replace
from typing import Any

import pandas as pd

from crowdbench.userdata.label_files.questions import example, question
from crowdbench.userdata.label_files.reading import ANNOTATOR_ROWS, WIDE
from crowdbench.userdata.tables.cells import cell_text
from crowdbench.userdata.tables.documents import is_nested_mapping
from crowdbench.userdata.tables.names import mostly_people
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable, to_table


def as_table(document: Any, name: str, options: ReadOptions) -> TextTable | None:
    """A row per label; None for other documents, or if the user names the keys that vote."""
    if not is_nested_mapping(document) or options.get("label") or not any(document.values()):
        return None
    layout = options.get("layout") or _layout(document, name)
    rows, places = [], []
    for place, (outer, answers) in enumerate(document.items(), start=1):
        for inner, label in answers.items() or [("", "")]:
            rows.append((inner, outer, label) if layout == ANNOTATOR_ROWS else (outer, inner, label))
            places.append(place)
    table = to_table(pd.DataFrame(rows, columns=["item", "annotator", "label"], dtype=object), name, None)
    return replace(table, cells=table.cells.set_axis(places), unit="entry")


def _layout(document: dict[str, dict[str, Any]], name: str) -> str:
    """Only the names of people tell which level holds the annotators."""
    inner = list(dict.fromkeys(key for answers in document.values() for key in answers))
    if mostly_people(document) != mostly_people(inner):
        people, items = (inner, document) if mostly_people(inner) else (document, inner)
        if len(people) <= len(items):
            return WIDE if people is inner else ANNOTATOR_ROWS
    outer, key, label = next(
        (outer, *pair) for outer, answers in document.items() for pair in answers.items()
    )
    choices = {
        WIDE: example(outer, key, cell_text(label)),
        ANNOTATOR_ROWS: example(key, outer, cell_text(label)),
    }
    cause = f"{name}: the outer keys may be items or annotators"
    raise question(cause, {f"--layout {layout}": meaning for layout, meaning in choices.items()})
