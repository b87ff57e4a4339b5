"""What a file of labels holds beside the votes, such as the items' texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from crowdbench.userdata.label_files.votes import Votes
from crowdbench.userdata.tables.cells import TEXT
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts


@dataclass(frozen=True, eq=False)
class Batch:
    """Files with the same columns as one table, and the votes that were read from it."""

    table: TextTable
    votes: Votes

    def rows(self) -> tuple[Texts, pd.DataFrame]:
        """Each row's item, and the rows, with any columns that the votes were read without."""
        items, lines = self.votes.rows["item"], self.table.cells
        lines = lines[~lines.index.duplicated()]
        if self.votes.export is not None:
            cells = self.votes.export.cells
            ignored = lines.drop(columns=cells.columns, errors="ignore").loc[cells.index]
            return items, cells.assign(**{str(name): column.array for name, column in ignored.items()})
        items = items[~pd.MultiIndex.from_arrays([items.index, items]).duplicated()]
        if items.index.is_unique:
            return items, lines.reindex(items.index, fill_value="")
        # A row is an annotator's, and all that is known of an item is its column's name.
        return items, items.to_frame("item")


@dataclass(frozen=True, eq=False)
class ItemData:
    """A row for each label or item, without the columns of votes."""

    table: TextTable
    items: Texts
    """Each row's id, as the file spells it."""
    item_column: str | None
    ignored: list[str]
    """The columns that the user asked to leave out."""


def item_data(name: str, batches: Sequence[Batch], options: ReadOptions) -> ItemData:
    ids, parts, roles = [], [], dict[str, str]()
    for batch in batches:
        roles = dict(batch.votes.guessed)
        items, cells = batch.rows()
        table, named = TextTable(name, cells, has_header=True), (items != "").to_numpy(dtype=bool)
        for role in ("item", "annotator", "label", "gold"):
            if (column := options.get(role)) is not None and (found := table.like(str(column))):
                roles[role] = found[0]
        votes = {column for role, column in roles.items() if role != "item"}
        ids.append(items[named])
        parts.append(cells.loc[named, [column for column in cells if column not in votes]])
    cells, unit = pd.concat(parts).fillna("").astype(TEXT), batches[0].table.unit
    if not cells.index.is_unique or cells.index.dtype.kind != "i":
        cells, unit = cells.set_axis(pd.RangeIndex(1, len(cells) + 1)), "answer"
    table = TextTable(name, cells, batches[0].table.has_header, batches[0].table.separator, unit)
    ignored = [column for wanted in options.get("ignore") or () for column in table.like(wanted)]
    # Tasks that were posted again go by a column that the reader made from the file's own.
    item = roles["item"].removeprefix("first ") if "item" in roles else None
    return ItemData(table, pd.concat(ids).set_axis(cells.index), item, ignored)
