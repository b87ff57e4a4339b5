"""The flags that say how a file was saved. They serve labels, features and true labels alike."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from crowdbench.cli.options import panel_flag
from crowdbench.core.util.errors import InputError

_flag = partial(
    panel_flag, "Opening files (where they differ, repeat a flag with inputs=VALUE or truth=VALUE)"
)
Values = list[str] | None


@dataclass(frozen=True)
class TableFlags:
    header_row: Annotated[Values, _flag("--header-row", "N", "The header's line; 0 for none.")] = None
    separator: Annotated[Values, _flag("--separator", "CHAR", "One character, 'tab' or 'space'.")] = None
    encoding: Annotated[Values, _flag("--encoding", "NAME", "Such as cp1252 or shift-jis.")] = None
    sheet: Annotated[Values, _flag("--sheet", "NAME", "The sheet of an Excel workbook.")] = None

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
                target[key] = int(text) if key == "header_row" else text
        return options

    def for_inputs(self) -> dict[str, Any]:
        """For a command that reads nothing but inputs."""
        options = self.given()
        if options.pop("for_truth", None):
            raise InputError("This command reads no true labels, so truth=VALUE does not apply.")
        scoped = options.pop("for_inputs", {})
        return {**options, **scoped}
