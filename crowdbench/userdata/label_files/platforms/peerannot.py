"""peerannot's `{item: {annotator: label}}`."""

from dataclasses import replace
from typing import Any

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files.surveys import seem_sideways
from crowdbench.userdata.tables.documents import is_nested_mapping
from crowdbench.userdata.tables.table import TextTable, to_table


def as_table(document: Any, name: str, layout: str | None) -> TextTable | None:
    """A row per label; None for other documents. The outer keys are annotators with `annotator-rows`."""
    if not is_nested_mapping(document):
        return None
    if layout is None and seem_sideways(document, [key for inner in document.values() for key in inner]):
        raise InputError(
            f"{name}: the outer keys may be annotators or items. Pass --layout annotator-rows if they are "
            "annotators, or --layout wide if they are items."
        )
    rows, places = [], []
    for place, (outer, answers) in enumerate(document.items(), start=1):
        for inner, label in answers.items() or [("", "")]:
            rows.append((inner, outer, label) if layout == "annotator-rows" else (outer, inner, label))
            places.append(place)
    table = to_table(pd.DataFrame(rows, columns=["item", "annotator", "label"], dtype=object), name, None)
    return replace(table, cells=table.cells.set_axis(places), unit="entry")
