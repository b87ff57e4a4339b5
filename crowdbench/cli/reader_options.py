"""The flags that say how to read a file of labels, shared by every command that takes one."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

_PANEL = "Reading the labels (needed only where the file is ambiguous)"


def _flag(name: str, metavar: str | None, text: str, **limits: Any) -> Any:
    return typer.Option(
        name, metavar=metavar, help=text, rich_help_panel=_PANEL, show_default=False, **limits
    )


Truth = Annotated[
    Path | None, typer.Option("--truth", metavar="FILE", help="Known labels: item ids and labels.")
]

# Keyed by the keywords of `read_crowd`.
OPTIONS: dict[str, Any] = {
    "item": Annotated[str | None, _flag("--item-column", "NAME", "The column of item ids.")],
    "annotator": Annotated[str | None, _flag("--annotator-column", "NAME", "The column of annotator ids.")],
    "label": Annotated[str | None, _flag("--label-column", "NAME", "The column of labels.")],
    "gold": Annotated[str | None, _flag("--gold-column", "NAME", "The column of known true labels.")],
    "ignore": Annotated[
        list[str] | None, _flag("--ignore-column", "NAME", "A column to leave out; repeatable.")
    ],
    "layout": Annotated[
        str | None, _flag("--layout", "long|wide", "A row per label, or a column per annotator.")
    ],
    "missing": Annotated[
        list[str] | None,
        _flag("--missing", "TEXT", "What means no label, in place of NA, -1 and the like; repeatable."),
    ],
    "keep_case": Annotated[bool | None, _flag("--keep-case", None, "Keep 'a' and 'A' apart.")],
    "header_row": Annotated[int | None, _flag("--header-row", "N", "The header's line; 0 for none.", min=0)],
    "separator": Annotated[str | None, _flag("--separator", "CHAR", "One character, 'tab' or 'space'.")],
    "encoding": Annotated[str | None, _flag("--encoding", "NAME", "Such as cp1252 or shift-jis.")],
    "sheet": Annotated[str | None, _flag("--sheet", "NAME", "The sheet of an Excel workbook.")],
}


def with_reader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `reading` by these flags; it receives those given as a `ReadOptions`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {key: arguments.pop(f"reading_{key}") for key in OPTIONS}
        command(**arguments, reading={key: value for key, value in given.items() if value not in (None, [])})

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = [part for part in inspect.signature(command).parameters.values() if part.name != "reading"]
    flags = [
        inspect.Parameter(f"reading_{key}", keyword, default=None, annotation=annotation)
        for key, annotation in OPTIONS.items()
    ]
    # Typer reads both the signature and the annotations.
    run.__dict__["__signature__"] = inspect.Signature([*own, *flags])
    run.__annotations__ = {part.name: part.annotation for part in (*own, *flags)}
    return run
