"""What a user can say about a file where the reader cannot tell."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

import pandas as pd

from crowdbench.core.util.errors import InputError

Source: TypeAlias = str | Path | pd.DataFrame
CrowdSource: TypeAlias = Source | Sequence[str | Path]
"""Labels may also stand in several files, or in a folder."""


class OpeningError(InputError):
    """A file that one of the `TableOptions` would open. `flag` is that option on the command line."""

    def __init__(self, message: str, flag: str = "") -> None:
        super().__init__(message)
        self.flag = flag


def as_list(given: Any) -> list[Any]:
    """One value or several as a list, and None as an empty one. A text, a path or a DataFrame is one value."""
    if isinstance(given, str | bytes | pd.DataFrame) or not isinstance(given, Iterable):
        return [] if given is None else [given]
    return list(given)


class TableOptions(TypedDict, total=False):
    """Further keywords of `read_crowd`, which say how a file was saved."""

    header_row: int | None
    """The line of the column names, from 1; 0 if there are none."""
    separator: str | None
    encoding: str | None
    sheet: str | None


class ReadOptions(TableOptions, total=False):
    """The keywords of `read_crowd`. One that is left out, or None, is worked out from the file."""

    item: str | Sequence[str] | None
    """The column of item ids, or several that name an item together."""
    annotator: str | Sequence[str] | None
    """The column of annotator ids, or one for each column of labels."""
    label: str | Sequence[str] | None
    """The columns that hold the votes: names, patterns such as `*_label`, or dotted paths into JSON."""
    gold: str | None
    """The column of known true labels."""
    ignore: Sequence[str] | None
    """Columns to leave out, by name or pattern."""
    layout: str | None
    """`long` (a row per label), `wide` (a column per annotator) or `annotator-rows` (a column per item)."""
    missing: Sequence[str] | None
    """What stands for no label besides blanks and NaN, in place of NA, NULL, -1 and the like."""
    classes: Sequence[str] | None
    """The valid classes. Any other answer is no label."""
    keep_case: bool | None
    """Keep labels and annotators apart that differ only in letter case."""
    exclude_annotators: Sequence[str] | None
    """Annotators whose labels are left out."""
    trust_truth: bool | None
    """Use true labels even if the crowd agrees with them no better than chance."""
    for_inputs: TableOptions | None
    """Options for the feature files alone. Without them, those of the labels apply where a file needs them."""
    for_truth: TableOptions | None
    """The same for the files of true labels."""
