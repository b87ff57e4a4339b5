"""Inputs to predict on, brought to the form that a model was trained with."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.features.columns import Columns
from crowdbench.engine.features.images import read_images
from crowdbench.engine.saved_model.trained import Description
from crowdbench.userdata.fit.arrays import as_inputs
from crowdbench.userdata.fit.frames import as_texts, frame_features, has_feature_names, only_text
from crowdbench.userdata.item_files.column_types import TEXT
from crowdbench.userdata.item_files.columns import alike, as_names, find_column, matching_columns
from crowdbench.userdata.item_files.feature_file import Sheet, open_sheet
from crowdbench.userdata.item_files.features import Features, stack
from crowdbench.userdata.item_files.join import as_list, images_in
from crowdbench.userdata.item_files.row_ids import RowIds, id_files
from crowdbench.userdata.tables.options import TableOptions
from crowdbench.userdata.tables.side_files import SideFileReader

# Images are read in pieces of this many bytes, so that a folder need not fit in memory.
_PIECE = 2**28
log = logging.getLogger(__name__)


def _columns(about: Description) -> Columns | None:
    """None for images. The texts of a built-in data set had no column."""
    return about.columns or (only_text() if about.kind.name == "texts" else None)


def _sole_text(columns: Columns | None) -> str | None:
    """The column's name, if the model takes one text and nothing else."""
    return columns.texts[0] if columns and len(columns.names) == len(columns.texts) == 1 else None


def _is_paths(inputs: Any, columns: Columns | None) -> bool:
    """To a model of one text, a `str` in a list is a text, and so is one with spaces that names no file."""
    if isinstance(inputs, str) and _sole_text(columns) and " " in inputs:
        with suppress(OSError):
            return Path(inputs).expanduser().exists()
        return False
    parts = inputs if isinstance(inputs, list | tuple) else [inputs]
    path = Path if _sole_text(columns) and parts is inputs else str | Path
    return bool(parts) and all(isinstance(part, path) for part in parts)


def read_new_inputs(
    inputs: Any,
    about: Description,
    row_ids: RowIds | None,
    id_column: str | None,
    reading: TableOptions,
    text_columns: Sequence[str] | None = None,
) -> tuple[Sequence[Any], Iterator[NDArray[Any]]]:
    """The items' ids, and their raw inputs in pieces. `text_columns` stand for the model's, in their order."""
    columns = _columns(about)
    if renamed := as_names(text_columns):
        if columns is None or len(renamed) != len(columns.texts):
            texts = columns.texts if columns else ()
            raise InputError(
                f"--text-column names {counted(len(renamed), 'column')}, and the model takes "
                f"{counted(len(texts), 'text')}{': ' * bool(texts)}{listed(texts)}."
            )
        columns = columns.renamed(dict(zip(columns.texts, renamed, strict=True)))
    if not _is_paths(inputs, columns):
        if row_ids or id_column or reading:
            raise InputError(
                "row_ids, id_column and the options for reading are for files. "
                "A DataFrame's ids are its index."
            )
        raw = _from_array(inputs, columns)
        ids = inputs.index.tolist() if isinstance(inputs, pd.DataFrame | pd.Series) else range(len(raw))
        return ids, iter([raw])
    sources = as_list(inputs)
    id_lists = id_files(row_ids, sources)
    images = images_in(sources, id_lists)
    if (about.kind.name == "images") != (images is not None):
        paths = ", ".join(map(str, sources))
        raise InputError(f"The model was trained on {about.kind.name}, and cannot take {paths}.")
    if images is not None:
        channels, side, width = about.raw_shape
        if channels not in (1, 3) or width != side:
            raise InputError(
                f"The model was trained on arrays of shape {about.raw_shape}; give it such arrays."
            )
        step = max(_PIECE // (3 * side * side), 1)
        pieces = (images.paths[start : start + step] for start in range(0, len(images.paths), step))
        return images.ids, (_with_channels(read_images(some, side), channels) for some in pieces)
    assert columns is not None
    how = SideFileReader.of("inputs", {"for_inputs": reading})
    text = _sole_text(columns)
    sheets = [
        open_sheet(source, ids, id_column, how, usual_id=columns.id_column, features=columns.names, text=text)
        for source, ids in zip(sources, id_lists, strict=True)
    ]
    given = _without_absent(columns, sheets[0].name, sheets[0].columns) if sheets[0].named else columns
    chosen = [
        [_text_column(sheet, text, named=bool(renamed))] if text else matching_columns(sheet, given)
        for sheet in sheets
    ]
    features = stack(sheets, chosen, given)
    return features.ids, iter([_raw(features, columns)])


def _without_absent(columns: Columns, name: str, present: Collection[str]) -> Columns:
    """A column of categories may be missing whole, as long as other features are left."""
    absent = [column for column in columns.categories if not alike(column, present)]
    if not absent or columns.width is not None or len(absent) == len(columns.names):
        return columns
    log.warning(f"{name} lacks the categories {listed(absent)}, so the model predicts without knowing them.")
    return columns.without(absent)


def _raw(features: Features, columns: Columns) -> NDArray[Any]:
    features.report()
    return replace(features, columns=columns).raw()


def _text_column(sheet: Sheet, name: str, *, named: bool) -> str:
    """The column of this name, or unless the user `named` it, the only one of texts."""
    if named or alike(name, sheet.columns):
        return find_column(name, sheet.columns, "--text-column")
    found = [
        column for column in sheet.columns if sheet.is_text(column) and sheet.use_of_words(column) == TEXT
    ]
    if len(found) != 1:
        raise InputError(
            f"The model was trained on texts, and {sheet.name} has no column {name!r}. "
            f"Name one of {listed(sheet.columns, 30)} with --text-column."
        )
    log.warning(f"{sheet.name} has no column {name!r}, so took {found[0]!r} for the texts.")
    return found[0]


def _with_channels(images: NDArray[np.uint8], channels: int) -> NDArray[np.uint8]:
    """RGB, or its luma by ITU-R 601, which leaves a grey image as it was."""
    if channels == 3:
        return images
    luma = np.einsum("nchw,c->nhw", images, np.array([0.299, 0.587, 0.114], np.float32))
    return np.asarray(luma[:, None].round(), np.uint8)


def _from_array(inputs: Any, columns: Columns | None) -> NDArray[Any]:
    if columns is None or (not columns.worded and getattr(inputs, "ndim", 2) > 2):
        return as_inputs(inputs)
    if (text := _sole_text(columns)) and not isinstance(inputs, pd.DataFrame):
        if (texts := as_texts(inputs)) is None:
            raise InputError(
                f"The model was trained on texts. Give a list of them, or a DataFrame with the column {text!r}, "
                "or the path of a file."
            )
        inputs = texts.to_frame(text)
    given = columns
    if columns.width is None and has_feature_names(inputs):
        given = _without_absent(columns, "X", inputs.columns)
        found = {name: alike(name, inputs.columns) for name in given.worded}
        names = [found[name][0] if len(found.get(name, ())) == 1 else name for name in given.names]
        if lacking := [name for name in names if name not in inputs.columns]:
            raise InputError(f"X lacks {counted(len(lacking), 'feature')}: {listed(lacking)}.")
        inputs = inputs[names]
    elif not isinstance(inputs, pd.DataFrame) and (given := _without_absent(columns, "X", ())).worded:
        raise InputError(f"The model takes a DataFrame with the columns {listed(columns.names)}.")
    table = inputs if given.worded else pd.DataFrame(as_inputs(inputs), copy=False)
    if table.shape[1] == given.width != len(given.names):
        table = table.iloc[:, [int(name) - 1 for name in given.names]]
    if table.shape[1] != len(given.names):
        raise InputError(
            f"X has {table.shape[1]} features, but CrowdClassifier is expecting {len(given.names)} "
            "features as input."
        )
    return _raw(frame_features(table, given), columns)
