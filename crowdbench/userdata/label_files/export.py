"""What is known of a table with a row per answer before its columns are chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts


@dataclass(frozen=True, eq=False)
class Export:
    """A platform's file with its answers unpacked, and the columns that may play each role."""

    table: TextTable
    items: Sequence[str]
    annotators: Sequence[str]
    labels: Sequence[str]
    gold: Mapping[str, str] | None = None
    """The column of gold labels for each column of labels. With None, it is looked for by its name."""
    left_out: "Texts | None" = None
    """Why a row does not count, as in `rejected answer`; empty for those that do."""
    official: "Texts | None" = None
    """`true` in the rows whose answer is a gold label and not a vote."""
    mixed: bool = False
    """The items' own data stand among the `labels`, so that the values have to tell them apart."""
