"""The votes of one table, with what else its rows say about each."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.columns import varies_within
from crowdbench.userdata.label_files.long import Export
from crowdbench.userdata.label_files.reading import ANNOTATOR_ROWS, LONG, Reading, unfold
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)

_MOMENT = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}(?![.\d])|\d:\d\d.* (19|20)\d\d|(19|20)\d\d,? \d\d?:")
_TIME_NAMES = (
    "updated|modified|edited",
    "submit|finish|complet|end|recorded",
    "created|timestamp|annotat|label|answer",
    "time|date|at$|^ts$",
)


@dataclass(frozen=True, eq=False)
class Votes:
    table: TextTable
    reading: Reading
    given: Reading
    """The part of the reading that the user named."""
    rows: pd.DataFrame
    """As `unfold` gives them, with `gold` and, if the table has them, the `time` and the item's `text`."""
    time_column: str = ""
    text_column: str = ""

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def origin(self) -> str:
        """Where the labels stand, for messages."""
        columns = self.reading.label
        return self.name if columns[1:] else f"{self.name}: the column {listed(columns)}"

    def where(self, place: int) -> str:
        return self.table.where(self.rows.index[place])


def gather(
    table: TextTable, reading: Reading, given: Reading, absent: Collection[str], export: Export | None
) -> Votes:
    """The table's votes, less those that its platform does not count."""
    rows = unfold(table, reading, absent)
    free = [column for column in table.columns if column not in reading.columns]
    shown = [one for one in free if names.bare(one) in names.SHOWN and reading.layout != ANNOTATOR_ROWS]
    shown = [one for one in shown if not reading.item or varies_within(table, one, reading.item)] or shown
    time = _time_column(table, free, reading)
    for role, columns in (("gold", reading.gold), ("time", time), ("text", shown)):
        if columns:
            rows[role] = table.cells[columns[0]].array[rows["row"].to_numpy()]
    if "gold" not in rows:
        rows["gold"] = pd.Series("", rows.index, rows["label"].dtype).array
    if export and export.left_out is not None:
        for reason, number in export.left_out[export.left_out != ""].value_counts().sort_index().items():
            log.warning(f"{table.name}: left out {counted(number, str(reason))}.")
        rows.loc[(export.left_out != "").to_numpy(), ["annotator", "label"]] = ""
    if export and export.official is not None:
        official = (export.official.str.lower() == "true").to_numpy() & (rows["label"] != "").to_numpy()
        rows.loc[official, "gold"] = rows["label"].array[official]
        rows.loc[official, ["annotator", "label"]] = ""
    if reading.layout == LONG and (blank := rows["label"] == "").any():
        # What stands alone in a row is a remark, not an item that someone failed to label.
        lone = blank & (table.filled.sum(axis=1) == 1 + (names.FROM_FILE in table.columns))
        if (
            table.unit in ("line", "row")
            and rows.index.is_unique
            and reading.annotator != [names.FROM_FILE]
            and lone.any()
        ):
            log.warning(
                f"{table.name}: skipped {counted(lone.sum(), 'row')} with a single cell and no label, "
                f"from {table.unit} {lone.idxmax()}."
            )
            rows.loc[lone, ["item", "annotator"]] = ""
        if number := int((blank & (rows["annotator"] != "")).sum()):
            log.warning(f"{table.name}: left out {counted(number, 'row')} with a blank label.")
    return Votes(table, reading, given, rows, *(one[0] if one else "" for one in (time, shown)))


def _time_column(table: TextTable, columns: list[str], reading: Reading) -> list[str]:
    """The columns of dates, or of seconds since 1970, with the likeliest time of the answer first."""
    ranks = {}
    for column in columns[:300]:
        cells = table.cells[column].head(1000)
        first = next(iter(cells[cells != ""].head(1)), "")
        rank = next((at for at, name in enumerate(_TIME_NAMES) if re.search(name, names.fold(column))), 9)
        if (len(first) < 45 and _MOMENT.search(first)) or (
            rank < 9 and re.fullmatch(r"[12][0-9]{9}([0-9]{3})?(\.[0-9]*)?", first)
        ):
            ranks[column] = rank
    # The date of a tweet or of a task is the same for all its answers.
    own = {one: len(ranks) > 1 and not varies_within(table, one, reading.item) for one in ranks}
    return sorted(ranks, key=lambda column: (own[column], ranks[column]))
