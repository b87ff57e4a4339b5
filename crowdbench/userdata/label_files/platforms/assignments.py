"""What several platforms share: tasks that were posted again, and assignments that can be withdrawn."""

import logging

import numpy as np
import pandas as pd

from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.columns import named, prefixed
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts, encode

log = logging.getLogger(__name__)


def withdrawn(table: TextTable) -> "Texts | None":
    for column in named(table, "assignmentstatus"):
        status = table[column].str.lower()
        return (status + " answer").where(status.isin(("rejected", "skipped", "expired")), "")
    return None


def find_items(
    table: TextTable, tasks: list[str], prefix: str, workers: list[str], options: ReadOptions
) -> tuple[TextTable, list[str]]:
    """The columns that may hold the items. A task that was posted again joins its first posting."""
    inputs = [one for one in prefixed(table, prefix) if names.bare(one) not in (*names.GOLD, *names.TRUTH)]
    if not tasks or not inputs or options.get("item"):
        return table, tasks or inputs
    ids = table[tasks[0]]
    numbers, known = encode(ids)
    lowest = pd.Series(numbers).groupby([table[one].array for one in inputs]).transform("min")
    shown = table.cells[inputs].ne("").any(axis=1).to_numpy() & (lowest >= 0).to_numpy()
    first = pd.Series(np.where(shown, np.array([*known, ""], dtype=object)[lowest], ids))
    if not (again := ids.nunique() - first.nunique()):
        return table, tasks
    pairs = table.cells[workers].assign(task=first.array)
    # Inputs that only name a batch give one worker the same "item" many times.
    joined = pairs.duplicated().mean() < 0.2
    log.warning(
        f"{table.name}: {counted(again, 'task')} repeated the {listed(inputs)} of another, and "
        f"{'counted with it' if joined else 'stayed apart'}. --item-column {tasks[0]} makes each task an "
        f"item, and --item-column {inputs[0]} each input."
    )
    return table.with_columns({tasks[0]: first}) if joined else table, tasks
