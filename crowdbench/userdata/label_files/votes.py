"""The votes of a table, and of several."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.long import Export
from crowdbench.userdata.label_files.reading import ANNOTATOR_ROWS, LONG, Reading, Unclear, unfold
from crowdbench.userdata.label_files.several import joined
from crowdbench.userdata.tables.cells import TEXT
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Votes:
    table: TextTable
    reading: Reading
    given: Reading
    """The part of the reading that the user named."""
    rows: pd.DataFrame
    """As `unfold` gives them, and with each item's `gold` label."""

    @property
    def origin(self) -> str:
        """Where the labels stand, for messages."""
        columns = self.reading.label
        return self.table.name + ("" if columns[1:] else f": the column {listed(columns)}")

    def beside(self, column: str) -> Texts:
        """What each vote's row holds in this column."""
        return self.table[column].iloc[self.rows["row"].to_numpy()]


def gather(
    source: TextTable | Export, reading: Reading, given: Reading, absent: Collection[str] = ()
) -> Votes:
    """The table's votes, less those that its platform does not count."""
    table = source.table if isinstance(source, Export) else source
    votes = Votes(table, reading, given, rows := unfold(table, reading, absent))
    rows["gold"] = (votes.beside(reading.gold[0]) if reading.gold else pd.Series("", rows.index, TEXT)).array
    if isinstance(source, Export) and source.left_out is not None:
        for reason, number in source.left_out[source.left_out != ""].value_counts().sort_index().items():
            log.warning(f"{table.name}: left out {counted(number, str(reason))}.")
        rows.loc[(source.left_out != "").to_numpy(), ["annotator", "label"]] = ""
    if isinstance(source, Export) and source.official is not None:
        official = (source.official.str.lower() == "true").to_numpy() & (rows["label"] != "").to_numpy()
        rows.loc[official, "gold"] = rows["label"].array[official]
        rows.loc[official, ["annotator", "label"]] = ""
    if reading.layout == LONG and (blank := (rows["label"] == "").to_numpy()).any():
        # What stands alone in a row is a remark, not an item that someone failed to label.
        lone = blank & (table.filled.sum(axis=1) == 1)
        if table.unit in ("line", "row") and rows.index.is_unique and lone.any():
            count, line = counted(lone.sum(), "row"), f"{table.unit} {rows.index[lone][0]}"
            log.warning(f"{table.name}: skipped {count} with a single cell and no label, from {line}.")
            rows.loc[lone, ["item", "annotator"]] = ""
        if unanswered := int((blank & (rows["annotator"] != "")).sum()):
            log.warning(f"{table.name}: left out {counted(unanswered, 'row')} with a blank label.")
    return votes


def join_votes(parts: Sequence[Votes]) -> Votes:
    """The votes of batches with different columns. The first batch's reading stands for all in messages."""
    for part in parts:
        ids = part.reading.annotator if part.reading.layout == ANNOTATOR_ROWS else part.reading.item
        if not ids and part.table.cells.index.dtype.kind != "i":
            raise Unclear("rows without ids cannot be joined to those of other files")
    starts = np.cumsum([0, *(len(part.table.cells) for part in parts)])
    rows = pd.concat(
        one.rows.assign(row=one.rows["row"] + at) for one, at in zip(parts, starts, strict=False)
    )
    return replace(parts[0], table=joined([part.table for part in parts]), rows=rows)
