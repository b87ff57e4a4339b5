"""A DataFrame with texts or categories, or a list of texts, as features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.engine.features.categories import Categories
from crowdbench.engine.features.columns import Columns
from crowdbench.userdata.item_files.column_types import CATEGORY, CONSTANT, TEXT, use_of
from crowdbench.userdata.item_files.features import Features, as_words
from crowdbench.userdata.item_files.numbers import text_columns
from crowdbench.userdata.item_files.text_lines import COLUMN
from crowdbench.userdata.tables.cells import column_text
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import SPACES, Texts


def has_feature_names(inputs: Any) -> bool:
    return isinstance(inputs, pd.DataFrame) and all(isinstance(name, str) for name in inputs.columns)


def as_numbers(inputs: Any) -> NDArray[Any]:
    """(items, features) floats, which may have gaps."""
    try:
        features: NDArray[Any] = check_array(
            inputs, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan", input_name="X"
        )
    except ValueError as error:
        raise InputError(str(error)) from error
    return features


def as_texts(inputs: Any) -> "pd.Series[Any] | None":
    """A flat sequence of texts, in which None and NaN are empty ones; None for anything else."""
    if not isinstance(inputs, list | tuple | np.ndarray | pd.Series) or getattr(inputs, "ndim", 1) != 1:
        return None
    texts = inputs if isinstance(inputs, pd.Series) else pd.Series(list(inputs), dtype=object)
    given = texts.dropna()
    return texts if len(given) and all(isinstance(text, str) for text in given) else None


def only_text(name: object = None) -> Columns:
    name = name if isinstance(name, str) else COLUMN
    return Columns(names=(name,), texts=(name,))


def _cells(column: "pd.Series[Any]") -> Texts:
    return pd.Series(pd.arrays.ArrowStringArray(column_text(column))).str.strip(SPACES)


def frame_columns(frame: pd.DataFrame, texts: Sequence[Any], categories: Sequence[Any]) -> Columns:
    """Every column is a feature. Those that the user does not name go by their values."""
    if (named := has_feature_names(frame)) and not frame.columns.is_unique:
        raise InputError(f"X repeats the columns {listed(frame.columns[frame.columns.duplicated()])}.")
    if lacking := [name for name in (*texts, *categories) if name not in frame.columns]:
        raise InputError(f"X has no column {listed(lacking)}, which text_columns or category_columns names.")
    if both := [name for name in texts if name in categories]:
        raise InputError(f"{listed(both)} cannot be in both text_columns and category_columns.")
    columns = Columns(names=tuple(frame.columns)) if named else Columns.unnamed(frame.shape[1])
    uses = {}
    for name, (title, column) in zip(columns.names, frame.items(), strict=True):
        if title in texts or title in categories:
            uses[name] = TEXT if title in texts else CATEGORY
        elif column.dtype.kind in "OU" and text_columns(
            TextTable("X", (cells := _cells(column)).to_frame(), True)
        ):
            use = use_of(name, cells)
            if use == CONSTANT or (use != TEXT and isinstance(column.dtype, pd.CategoricalDtype)):
                use = CATEGORY
            if use not in (TEXT, CATEGORY):
                raise InputError(
                    f"The cells of X's column {title!r} are {use}. Drop it, or name it in text_columns or "
                    "category_columns."
                )
            uses[name] = use
    update = {
        "texts": tuple(name for name in uses if uses[name] == TEXT),
        "categories": {name: Categories() for name in uses if uses[name] == CATEGORY},
    }
    return columns.model_copy(update=update)


def frame_features(frame: pd.DataFrame, columns: Columns) -> Features:
    """The frame has a column for each of `columns`, in their order."""
    frame = frame.set_axis(list(columns.names), axis=1)
    if not len(frame):
        raise InputError("X has no rows.")
    values = as_numbers(frame[columns.numeric]) if columns.numeric else np.empty((len(frame), 0))
    words = {name: as_words(name, _cells(frame[name]).to_numpy(object), columns) for name in columns.worded}
    return Features("X", tuple(map(str, range(len(frame)))), values, columns, words)
