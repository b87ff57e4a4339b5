"""Answers that are spread over a column per option."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from crowdbench.userdata.tables.cells import TEXT, cell_text
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts, label_key

_TICKS = ("1", "true", "yes", "x", "on", "checked")
_BLANKS = ("0", "false", "no", "off", "unchecked", "")


def holds_ticks(table: TextTable, column: str) -> bool:
    """Some forms tick an option by repeating its name."""
    marks = table.cells[column].unique()
    return all(label_key(mark) in (*_TICKS, *_BLANKS, label_key(column)) for mark in marks)


def ticked(table: TextTable, classes: Mapping[str, str]) -> Texts:
    """The class that each row ticks, given the class of each column. Several ticks give a list."""
    marks = []
    for column in classes:
        cells = table.cells[column]
        blanks = {*_BLANKS} - {label_key(column)}
        marks.append(~cells.isin([mark for mark in cells.unique() if label_key(mark) in blanks]))
    patterns, codes = np.unique(np.column_stack(marks), axis=0, return_inverse=True)
    answers = [cell_text(np.array(list(classes.values()))[pattern]) for pattern in patterns]
    return pd.Series(pd.array(answers, dtype=TEXT)[codes.ravel()], index=table.cells.index)
