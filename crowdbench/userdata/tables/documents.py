"""JSON and JSON Lines: parsing them, and laying records out as a table."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.tables.cells import too_deep
from crowdbench.userdata.tables.limits import MAX_DEPTH, check_cells
from crowdbench.userdata.tables.names import ITEM, LABEL_LISTS, OUTER_KEY, USUAL_LABEL, count_known, fold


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
    return documents[0] if len(documents) == 1 else documents


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)


def _has_field(keys: Iterable[str], known: tuple[str, ...] = ITEM) -> bool:
    return any(fold(key) in known for key in keys)


def _has_columns_outside(document: dict[str, Any]) -> bool:
    """Whether this is `{column: {row number: value}}`, as pandas writes it."""
    return bool(count_known(list(document)[:50])) and all(map(str.isdecimal, next(iter(document.values()))))


def _holds_records(document: dict[str, Any]) -> bool:
    """Whether this is `{id: {field: value}}`: the inner keys are not annotators, but `text` and the like."""
    return _has_field(next(iter(document.values())), (*ITEM, *USUAL_LABEL, *LABEL_LISTS))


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
    """The table of a list of records or values, or of a mapping that holds records, columns or values."""
    if _all(document, dict):
        return records_frame(document, name)
    if isinstance(document, list) and not any(isinstance(value, list | dict) for value in document):
        return pd.DataFrame(document, dtype=object)
    if not isinstance(document, dict):
        raise InputError(f"{name} is JSON of an unknown shape. Expected a list of records, or a mapping.")
    values = list(document.values())
    plain = {key: value for key, value in document.items() if not isinstance(value, list | dict)}
    if lists := {key: value for key, value in document.items() if _all(value, dict)}:
        # What stands beside the lists is about the file, unless it is all that names the records' item.
        shared = {} if any(_has_field(records[0]) for records in lists.values()) else plain
        keys = {key: {OUTER_KEY: key} if len(lists) > 1 else {} for key in lists}
        return records_frame([keys[key] | shared | one for key in lists for one in lists[key]], name)
    columns, rows = document.get("columns"), document.get("data", [])
    if isinstance(columns, list) and _all(rows, list) and {*map(len, rows)} == {len(columns)}:
        return pd.DataFrame(rows, columns=columns, dtype=object)
    if _all(values, list):
        if len({*map(len, values)}) == 1:
            return pd.DataFrame(document, dtype=object)
        return pd.DataFrame({OUTER_KEY: list(document), "labels": values}, dtype=object)
    if _all(values, dict):
        if _has_columns_outside(document):
            return pd.DataFrame(document, dtype=object).reset_index(drop=True)
        title = "item" if _holds_records(document) else OUTER_KEY
        return records_frame([{title: key} | record for key, record in document.items()], name)
    if len(plain) == len(document) and count_known(list(document)[:50]) < 2:
        return pd.DataFrame({"item": list(document), "label": values}, dtype=object)
    inner = [value for key, value in document.items() if key not in plain]
    if len(inner) == 1 and isinstance(inner[0], dict) and _all(list(inner[0].values()), dict):
        return json_frame(inner[0], name)
    return records_frame([document], name)


def records_frame(records: list[dict[str, Any]], name: str, prefix: str = "") -> pd.DataFrame:
    """As `pandas.json_normalize`, but a table past the limit is refused before it fills the memory."""
    flat = [_flatten(record, prefix) for record in records]
    check_cells(name, len(flat), len({key for record in flat for key in record}))
    return pd.DataFrame(flat, dtype=object)


def _flatten(record: dict[str, Any], prefix: str) -> dict[str, Any]:
    if prefix.count(".") > 2 * MAX_DEPTH:  # a key may hold dots too
        raise too_deep("A cell")
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
