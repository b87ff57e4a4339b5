"""Lets commands share groups of flags: a parameter whose type is a dataclass stands for its fields."""

import inspect
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from crowdbench.core.util.errors import InputError, plain
from crowdbench.core.util.wording import split_commas

Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")]
Force = Annotated[
    bool,
    typer.Option("--force", help="Replace an output file that was edited, or that crowdbench did not write."),
]
Device = Annotated[str | None, typer.Option(help="cpu, mps or a GPU; a GPU by default if there is one.")]


def panel_flag(panel: str, name: str, metavar: str | None, text: str, **limits: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=False, **limits)


def _flags(target: Any) -> Iterator[inspect.Parameter]:
    for part in inspect.signature(target).parameters.values():
        yield from _flags(part.annotation) if is_dataclass(part.annotation) else [part]


def _call(target: Any, values: dict[str, Any]) -> Any:
    kinds = {name: part.annotation for name, part in inspect.signature(target).parameters.items()}
    groups = {name: _call(kind, values) for name, kind in kinds.items() if is_dataclass(kind)}
    return target(**{name: (values | groups)[name] for name in kinds})


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """A group may hold another."""

    @wraps(command)
    def gathered(**values: Any) -> None:
        _call(command, values)

    flat = [part.replace(kind=part.KEYWORD_ONLY) for part in _flags(command)]
    gathered.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathered.__annotations__ = {part.name: part.annotation for part in flat}
    return gathered


def parse_value(text: str) -> Any:
    """A number, boolean or list as TOML writes it; anything else is text."""
    text = text.strip()
    try:
        return tomllib.loads(f"value = {text.lower() if text.lower() in ('true', 'false') else text}")[
            "value"
        ]
    except tomllib.TOMLDecodeError:
        return text


def parse_values(text: str) -> list[Any]:
    """Values between commas, which may be lists themselves."""
    whole = parse_value(f"[{text}]")
    return whole if isinstance(whole, list) else [*map(parse_value, split_commas(text))]


def parse_assignments(
    flag: str, assignments: list[str] | None, parse: Callable[[str], Any] = parse_value
) -> dict[str, Any]:
    """A name may be repeated only where `parse_values` makes lists, which are then joined."""
    values: dict[str, Any] = {}
    for assignment in assignments or []:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE, not '{assignment}'.")
        name = next((earlier for earlier in values if plain(earlier) == plain(name)), name.strip())
        if name not in values:
            values[name] = parse(text)
        elif parse is parse_values:
            values[name] += parse(text)
        else:
            raise InputError(f"{flag} gives {name} twice, and it takes one value.")
    return values
