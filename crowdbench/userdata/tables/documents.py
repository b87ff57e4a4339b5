"""JSON and JSON Lines: parsing them, and laying records out as a table."""

import json
import re
from collections import Counter
from typing import Any

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.tables.cells import too_deep
from crowdbench.userdata.tables.limits import MAX_DEPTH, check_cells
from crowdbench.userdata.tables.names import (
    ANNOTATOR_LISTS,
    ITEM,
    LABEL_LISTS,
    USUAL_LABEL,
    count_known,
    fold,
)


def looks_like_json(content: bytes, name: str) -> bool:
    return bool(re.match(rb'\s*(\{\s*["}]|\[\s*[\[{\]"])', content)) or bool(
        re.search(r"\.(json|jsonl|ndjson)(\.gz)?$", name.lower())
    )


def parse_json(content: bytes, name: str) -> Any:
    """The document, or a list of them for JSON Lines. Numbers stay text, so that long ids stay exact."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{name} has the key {key!r} twice in one object. Keep one of them.")
        return mapping

    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=without_repeats)
    text, gap = content.decode(), re.compile(r"\s*")
    documents, position = [], len(text) - len(text.lstrip())
    try:
        while position < len(text):
            document, end = decoder.raw_decode(text, position)
            documents.append(document)
            position = spaces.end() if (spaces := gap.match(text, end)) else end
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except RecursionError:
        raise too_deep(name) from None
    level: list[Any] = [documents]
    for _ in range(MAX_DEPTH + 1):
        inside = (one.values() if isinstance(one, dict) else one for one in level)
        level = [part for parts in inside for part in parts if isinstance(part, list | dict)]
    if level:
        raise too_deep(name)
    return _unwrap(documents[0]) if len(documents) == 1 else documents


def _unwrap(document: Any) -> Any:
    """The records of `{"version": 2, "rows": [{...}, ...]}`."""
    if isinstance(document, dict) and not {"annotations", "data"} <= set(document):
        lists = [value for value in document.values() if _all(value, dict)]
        if len(lists) == 1:
            return lists[0]
    return document


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)


def _has_columns_outside(document: dict[str, dict[str, Any]]) -> bool:
    """Whether this is `{column: {row number: value}}`, as pandas writes it."""
    return bool(count_known(list(document)[:50])) and all(map(str.isdecimal, next(iter(document.values()))))


def _holds_records(document: dict[str, dict[str, Any]]) -> bool:
    """Whether this is `{id: {field: value}}`: the inner keys are not annotators, but `text` and the like."""
    fields = set(next(iter(document.values())))
    return any(fold(field) in (*ITEM, *USUAL_LABEL, *LABEL_LISTS, *ANNOTATOR_LISTS) for field in fields)


def is_nested_mapping(document: Any) -> bool:
    """Whether this is `{row: {column: value}}`, with names of the user's own on both levels."""
    return (
        isinstance(document, dict)
        and _all(list(document.values()), dict)
        and not any(isinstance(value, dict) for row in document.values() for value in row.values())
        and not _has_columns_outside(document)
        and not _holds_records(document)
    )


def json_frame(document: Any, name: str) -> pd.DataFrame:
    """A list of records, rows or values, or a mapping of columns."""
    if isinstance(document, dict):
        values = list(document.values())
        if isinstance(document.get("columns"), list) and _all(document.get("data"), list):
            if {len(row) for row in document["data"]} == {len(document["columns"])}:
                return pd.DataFrame(document["data"], columns=document["columns"], dtype=object)
        elif _all(values, list) and len(set(map(len, values))) == 1:
            return pd.DataFrame(document, dtype=object)
        elif _all(values, dict) and _holds_records(document) and not _has_columns_outside(document):
            return json_frame([{"item": key, **record} for key, record in document.items()], name)
        elif _all(values, dict) and not is_nested_mapping(document):
            return pd.DataFrame(document, dtype=object).reset_index(drop=True)
        elif not any(isinstance(value, list | dict) for value in values):
            if count_known(list(document)[:50]) > 1:
                return pd.DataFrame([document], dtype=object)
            return pd.DataFrame({"item": list(document), "label": values}, dtype=object)
    elif _all(document, dict):
        records = [flatten(record) for record in document]
        check_cells(name, len(records), len({key for record in records for key in record}))
        return pd.DataFrame(records, dtype=object)
    elif isinstance(document, list) and not any(isinstance(value, list | dict) for value in document):
        return pd.DataFrame(document, dtype=object)
    raise InputError(
        f"{name} is JSON of an unknown shape. Expected a list of records, a Label Studio export, "
        "or {item: {annotator: label}}."
    )


def flatten(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested fields under names like `outer.inner`."""
    flat = {}
    for key, value in record.items():
        flat.update(
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
        )
    return flat
