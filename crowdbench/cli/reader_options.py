"""The flags that say how to read a file of labels, shared by every command that takes one."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from crowdbench.cli.options import panel_flag
from crowdbench.cli.table_flags import TableFlags

_flag = partial(panel_flag, "Reading the labels (most files need none of these)")

Truth = Annotated[
    Path | None, typer.Option("--truth", metavar="FILE", help="Known labels: item ids and labels.")
]
Truths = Annotated[
    list[Path] | None,
    typer.Option("--truth", metavar="FILE", help="Known labels: item ids and labels; repeatable."),
]


@dataclass(frozen=True)
class ReaderOptions:
    """The fields are the keywords of `read_crowd`."""

    item: Annotated[str | None, _flag("--item-column", "NAME", "The column of item ids.")] = None
    annotator: Annotated[str | None, _flag("--annotator-column", "NAME", "The column of annotator ids.")] = (
        None
    )
    label: Annotated[str | None, _flag("--label-column", "NAME", "The column of labels.")] = None
    gold: Annotated[str | None, _flag("--gold-column", "NAME", "The column of known true labels.")] = None
    ignore: Annotated[
        list[str] | None, _flag("--ignore-column", "NAME", "A column to leave out; repeatable.")
    ] = None
    layout: Annotated[
        str | None, _flag("--layout", "NAME", "long, wide (a column per annotator) or annotator-rows.")
    ] = None
    missing: Annotated[
        list[str] | None,
        _flag("--missing", "TEXT", "What means no label, in place of NA, -1 and the like; repeatable."),
    ] = None
    keep_case: Annotated[bool | None, _flag("--keep-case", None, "Keep 'a' and 'A' apart.")] = None
    exclude_annotators: Annotated[
        list[str] | None, _flag("--exclude-annotator", "NAME", "Leave out this person's labels; repeatable.")
    ] = None
    trust_truth: Annotated[
        bool | None, _flag("--trust-truth", None, "Use true labels that agree with the crowd only by chance.")
    ] = None
    table: TableFlags = field(default_factory=TableFlags)

    def given(self) -> dict[str, Any]:
        own = {key: value for key, value in vars(self).items() if key != "table" and value not in (None, [])}
        return own | self.table.given()
