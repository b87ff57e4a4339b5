"""The flags that say how to read a file of labels, shared by every command that takes one."""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from crowdbench.cli.options import panel_flag
from crowdbench.core.util.errors import InputError

_flag = partial(panel_flag, "Reading the labels (most files need none of these)")

Truths = Annotated[
    list[Path] | None,
    typer.Option("--truth", metavar="FILE", help="Known labels: item ids and labels; repeatable."),
]

_opening = partial(
    panel_flag, "Opening files (where they differ, repeat a flag with inputs=VALUE or truth=VALUE)"
)
Values = list[str] | None


@dataclass(frozen=True)
class TableFlags:
    header_row: Annotated[Values, _opening("--header-row", "N", "The header's line; 0 for none.")] = None
    separator: Annotated[Values, _opening("--separator", "CHAR", "One character, 'tab' or 'space'.")] = None
    encoding: Annotated[Values, _opening("--encoding", "NAME", "Such as cp1252 or shift-jis.")] = None
    sheet: Annotated[Values, _opening("--sheet", "NAME", "The sheet of an Excel workbook.")] = None

    def given(self) -> dict[str, Any]:
        """As keywords of `read_crowd`."""
        options: dict[str, Any] = {}
        for key, values in vars(self).items():
            for text in values or ():
                target = options
                if scoped := re.match("(inputs|truth)=", text):
                    target, text = options.setdefault(f"for_{scoped[1]}", {}), text[scoped.end() :]
                if key == "header_row" and not re.fullmatch("[0-9]{1,9}", text):
                    raise InputError(f"--header-row takes a line's number, or 0 for no header, not {text!r}.")
                if key in target:
                    raise InputError(
                        f"--{key.replace('_', '-')} was given twice for the same files. Give it once."
                    )
                target[key] = int(text) if key == "header_row" else text
        return options

    def for_inputs(self) -> dict[str, Any]:
        """For a command that reads nothing but inputs."""
        options = self.given()
        if options.pop("for_truth", None):
            raise InputError("This command reads no true labels, so truth=VALUE does not apply.")
        scoped = options.pop("for_inputs", {})
        return {**options, **scoped}


@dataclass(frozen=True)
class ReaderOptions:
    """The fields are the keywords of `read_crowd`."""

    label: Annotated[
        Values,
        _flag(
            "--label-column",
            "NAME",
            "The voting columns: a name, a pattern like '*_label' or a dotted path into JSON; repeatable.",
        ),
    ] = None
    item: Annotated[
        Values,
        _flag("--item-column", "NAME", "The column of item ids; repeat it if several name an item together."),
    ] = None
    annotator: Annotated[Values, _flag("--annotator-column", "NAME", "The column of annotator ids.")] = None
    gold: Annotated[str | None, _flag("--gold-column", "NAME", "The column of known true labels.")] = None
    ignore: Annotated[
        Values, _flag("--ignore-column", "NAME", "A column or pattern to leave out; repeatable.")
    ] = None
    layout: Annotated[
        str | None, _flag("--layout", "NAME", "long, wide (a column per annotator) or annotator-rows.")
    ] = None
    missing: Annotated[
        Values,
        _flag("--missing", "TEXT", "What means no label, in place of NA, -1 and the like; repeatable."),
    ] = None
    classes: Annotated[
        Values, _flag("--classes", "A,B", "The valid classes; other answers are no label.")
    ] = None
    keep_case: Annotated[bool | None, _flag("--keep-case", None, "Keep 'a' and 'A' apart.")] = None
    exclude_annotators: Annotated[
        Values, _flag("--exclude-annotator", "NAME", "Leave out this person's labels; repeatable.")
    ] = None
    trust_truth: Annotated[
        bool | None, _flag("--trust-truth", None, "Use true labels that agree with the crowd only by chance.")
    ] = None
    table: TableFlags = field(default_factory=TableFlags)

    def given(self) -> dict[str, Any]:
        own = {key: value for key, value in vars(self).items() if key != "table" and value not in (None, [])}
        single = {
            role: own[role][0] for role in ("item", "annotator", "label") if len(own.get(role, ())) == 1
        }
        return own | single | self.table.given()
