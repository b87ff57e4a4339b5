"""What a file of labels holds beside the votes, such as the items' texts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from crowdbench.userdata.label_files.reading import ANNOTATOR_ROWS
from crowdbench.userdata.label_files.votes import Votes, join_votes
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts


@dataclass(frozen=True, eq=False)
class ItemData:
    """A row for each label or item, without the columns of votes."""

    table: TextTable
    items: Texts
    """Each row's id, as the file spells it."""
    item_column: str | None
    ignored: list[str]
    """The columns that the user asked to leave out."""


def item_data(parts: Sequence[Votes], ignored: pd.DataFrame) -> ItemData:
    """`ignored` has the columns that the votes were read without."""
    votes = join_votes(parts)
    sideways = votes.reading.layout == ANNOTATOR_ROWS  # then all that is known of an item is its name
    rows = votes.rows[votes.rows["item"] != ""].drop_duplicates("item" if sideways else "row")
    voting = [column for part in parts for column in part.reading.columns - {*part.reading.item}]
    cells = rows[["item"]] if sideways else votes.table.cells[votes.table.others(voting)].iloc[rows["row"]]
    ignored = ignored[~ignored.index.duplicated()].reindex(cells.index, fill_value="")
    table = replace(votes.table, cells=cells.assign(**{str(one): ignored[one].array for one in ignored}))
    if not cells.index.is_unique or cells.index.dtype.kind != "i":
        table = replace(table, cells=table.cells.set_axis(pd.RangeIndex(1, len(cells) + 1)), unit="answer")
    item = votes.reading.item[0] if len(votes.reading.item) == 1 else None
    return ItemData(table, rows["item"].set_axis(table.cells.index), item, list(ignored.columns))
