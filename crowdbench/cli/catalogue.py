"""Plain-text lists of what a grid or `aggregate` can name."""

import inspect
import json
from collections.abc import Callable, Sequence
from typing import Literal, get_args, get_origin

from crowdbench.core.crowds.simulation.cases import builtin_cases
from crowdbench.core.settings.shared import Group
from crowdbench.core.util.errors import plain
from crowdbench.engine.config.dotted import SHARED
from crowdbench.engine.plugins.lineup import PAPER_METHODS
from crowdbench.engine.plugins.registry import (
    BrokenPlugin,
    aggregator_names,
    dataset_names,
    load_aggregator,
    load_dataset_source,
    load_method,
    method_names,
)


def _section(title: str, rows: Sequence[tuple[str, str]]) -> str:
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join([title, *(f"  {name:<{width}}  {text}".rstrip() for name, text in rows)])


def _first_line(load: Callable[[], object]) -> str:
    """Of a plug-in's docstring; or else why it cannot be loaded."""
    try:
        return inspect.cleandoc(load().__doc__ or "").partition("\n")[0]
    except BrokenPlugin as error:
        return str(error)


def _method_row(name: str) -> tuple[str, str]:
    return name + ("*" if name in PAPER_METHODS else ""), _first_line(lambda: load_method(name).cls)


def _aggregator_row(name: str) -> tuple[str, str]:
    return name, _first_line(lambda: load_aggregator(name))


def _dataset_row(name: str) -> tuple[str, str]:
    try:
        source = load_dataset_source(name)
    except BrokenPlugin as error:
        return name, str(error)
    crowd = "a real crowd" if source.real_crowd else "simulated crowds"
    return name, f"{source.title or name}: {source.input_kind}, {crowd}"


def _group(group: Group) -> str:
    return " ".join(json.dumps(value).strip('"') for value in group.model_dump(exclude_none=True).values())


def describe_all() -> str:
    cases = [(name, "; ".join(map(_group, groups))) for name, groups in builtin_cases().items()]
    return "\n\n".join(
        [
            _section("Methods (* the paper's seven)", [_method_row(name) for name in method_names()]),
            _section("Aggregators (for aggregate --method)", [*map(_aggregator_row, aggregator_names())]),
            _section("Data sets", [_dataset_row(name) for name in dataset_names()]),
            _section("Cases", cases),
            "Settings: crowdbench list METHOD, train, data or crowd",
        ]
    )


def describe_settings(scope: str) -> str:
    if plain(scope) in SHARED:
        scope, model = plain(scope), SHARED[plain(scope)]
    else:
        method = load_method(scope)
        scope, model = method.name, method.cls.Config
    rows = []
    for name, field in model.model_fields.items():
        options = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        text = "; ".join(filter(None, [" | ".join(map(str, options)), field.description]))
        rows.append((f"{scope}.{name} = {'none' if field.default is None else field.default}", text))
    return _section(f"Settings of {scope}, before any preset" if rows else f"{scope} has no settings.", rows)
