"""What a file of labels holds beside the votes, such as the items' texts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from crowdbench.userdata.label_files.reading import ANNOTATOR_ROWS, row_ids
from crowdbench.userdata.label_files.votes import Votes
from crowdbench.userdata.tables.cells import TEXT
from crowdbench.userdata.tables.names import FROM_FILE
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


def item_data(name: str, batches: Sequence[tuple[Votes, pd.DataFrame]]) -> ItemData:
    """Each batch comes with the columns that its votes were read without."""
    ids, parts = [], []
    for votes, ignored in batches:
        cells, reading = votes.table.cells, votes.reading
        if reading.layout == ANNOTATOR_ROWS:  # all that is known of an item is its column's name
            items = votes.rows["item"].drop_duplicates()
            cells = items.to_frame()
        else:
            items = row_ids(votes.table, reading.item)
            cells = cells.drop(
                columns=[*reading.annotator, *reading.label, *reading.gold, FROM_FILE], errors="ignore"
            )
            ignored = ignored[~ignored.index.duplicated()].reindex(cells.index)
            cells = cells.assign(**{str(title): column.array for title, column in ignored.items()})
        listed = (items.isin(votes.rows["item"]) & (items != "")).to_numpy()
        ids.append(items[listed])
        parts.append(cells[listed])
    first = batches[0][0]
    cells, unit = pd.concat(parts).fillna("").astype(TEXT), first.table.unit
    if not cells.index.is_unique or cells.index.dtype.kind != "i":
        cells, unit = cells.set_axis(pd.RangeIndex(1, len(cells) + 1)), "answer"
    table = replace(first.table, name=name, cells=cells, unit=unit)
    item = first.reading.item[0] if len(first.reading.item) == 1 else None
    return ItemData(
        table, pd.concat(ids).set_axis(cells.index), item, [str(one) for _, part in batches for one in part]
    )
