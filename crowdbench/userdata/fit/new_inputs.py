"""Inputs to predict on, brought to the form that a model was trained with."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binom

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.features.columns import Columns
from crowdbench.engine.features.images import read_images
from crowdbench.engine.saved_model.trained import Description
from crowdbench.userdata.fit.arrays import are_texts, as_inputs, item_ids
from crowdbench.userdata.item_files.column_types import TEXT
from crowdbench.userdata.item_files.columns import check_complete, match_columns
from crowdbench.userdata.item_files.feature_file import open_features
from crowdbench.userdata.item_files.feature_table import FeatureTable
from crowdbench.userdata.item_files.features import Features, read_features, stack
from crowdbench.userdata.item_files.images import Images
from crowdbench.userdata.item_files.join import images_in
from crowdbench.userdata.item_files.row_ids import RowIds, id_files
from crowdbench.userdata.item_files.text_lines import COLUMN
from crowdbench.userdata.tables.names import columns_like, find_column
from crowdbench.userdata.tables.options import TableOptions, as_list
from crowdbench.userdata.tables.side_files import SideFileReader

USUAL_BLANKS = 0.2
"""Any feature may lack this proportion of its values, so that a gap in one or two items is no error."""
# Images are read in pieces of this many bytes, so that a folder need not fit in memory.
_PIECE = 2**28
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputRequest:
    """The keywords of `predict_table` that say how to read the inputs."""

    row_ids: RowIds | None = None
    id_column: str | None = None
    text_columns: Sequence[str] = ()
    by_position: bool = False
    allow_blank: bool = False
    reading: TableOptions = field(default_factory=TableOptions)


def _columns(about: Description, renamed: Sequence[str]) -> Columns | None:
    """None for images. `renamed` stand for the model's columns of texts, in their order."""
    # The texts of a built-in data set had no column.
    columns = about.columns or (
        Columns(names=(COLUMN,), texts=(COLUMN,)) if about.kind.name == "texts" else None
    )
    texts = columns.texts if columns else ()
    if renamed and len(renamed) != len(texts):
        raise InputError(
            f"--text-column names {counted(len(renamed), 'column')}, and the model takes "
            f"{counted(len(texts), 'text')}{': ' * bool(texts)}{listed(texts)}."
        )
    return columns.renamed(dict(zip(texts, renamed, strict=True))) if columns and renamed else columns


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
    inputs: Any, about: Description, how: InputRequest
) -> tuple[Sequence[Any], Iterator[NDArray[Any]]]:
    """The items' ids, and their raw inputs in pieces."""
    columns = _columns(about, how.text_columns)
    if not _is_paths(inputs, columns):
        raw = _from_memory(inputs, columns, how)
        return item_ids(inputs, len(raw)), iter([raw])
    sources = as_list(inputs)
    id_lists = id_files(how.row_ids, sources)
    images = images_in(sources, id_lists)
    if (about.kind.name == "images") != (images is not None):
        paths = ", ".join(map(str, sources))
        raise InputError(f"The model was trained on {about.kind.name}, and cannot take {paths}.")
    if images is not None:
        return images.ids, _image_pieces(images, about.raw_shape)
    assert columns is not None
    reader, text = SideFileReader.of("inputs", {"for_inputs": how.reading}), _sole_text(columns)
    tables = [
        open_features(
            source, ids, how.id_column, reader, usual_id=columns.id_column, features=columns.names, text=text
        )
        for source, ids in zip(sources, id_lists, strict=True)
    ]
    features = stack(tables, [_matched(table, columns, how) for table in tables], columns)
    return features.ids, iter([_checked(features, features.unknown(), how)])


def _from_memory(inputs: Any, columns: Columns | None, how: InputRequest) -> NDArray[Any]:
    if how.row_ids or how.id_column or how.reading:
        raise InputError(
            "row_ids, id_column and the options for reading are for files. A DataFrame's ids are its index."
        )
    text = _sole_text(columns)
    if columns and columns.worded and not (isinstance(inputs, pd.DataFrame) or (text and are_texts(inputs))):
        also = ", a list of texts" if text else ""
        raise InputError(
            f"The model takes a file{also} or a DataFrame with the columns {listed(columns.names)}."
        )
    if not isinstance(table := as_inputs(inputs, text), FeatureTable):
        return table
    if columns is None:
        return table.numbers(table.columns)
    # An array's columns go by position, as everywhere in scikit-learn.
    features = read_features(table, _matched(table, columns, replace(how, by_position=True)), columns)
    # New categories pass here, since a fold of GroupKFold may have no others.
    return _checked(features, features.blanks(), how)


def _matched(table: FeatureTable, columns: Columns, how: InputRequest) -> dict[str, str]:
    if text := _sole_text(columns):
        return {text: _text_column(table, text, named=bool(how.text_columns))}
    found = match_columns(table, columns, by_position=how.by_position)
    spare = [name for name, known in columns.categories.items() if not known.essential]
    if not (how.allow_blank and found):
        check_complete(
            table, columns, [*found, *spare] if found else [], " To go on without, pass --allow-blank."
        )
    if lacking := [name for name in columns.names if name not in found]:
        log.warning(f"{table.name} lacks {listed(lacking)}, so the model predicts without.")
    return found


def _checked(features: Features, lacking: pd.DataFrame, how: InputRequest) -> NDArray[Any]:
    """The raw inputs, unless a feature is mostly `lacking` and the training data do not explain that."""
    usual = np.array([max(features.columns.blank.get(name, 0), USUAL_BLANKS) for name in lacking.columns])
    counts, items = lacking.sum().to_numpy(), len(lacking)
    lost = (counts > items * (1 + usual) / 2) & (binom.sf(counts - 1, items, usual) < 0.01)
    if lost.any() and not how.allow_blank:
        raise InputError(
            f"{features.name}: most values of {listed(lacking.columns[lost])} are blank or were not seen in "
            "training, and the model may be far less accurate without them. "
            "To predict all the same, pass --allow-blank (allow_blank=True to predict_table)."
        )
    features.report()
    return features.raw()


def _text_column(table: FeatureTable, name: str, *, named: bool) -> str:
    """The column of this name, or unless the user `named` it, the only one of texts."""
    if named or columns_like(name, table.columns):
        return find_column(name, table.columns, "--text-column", table.name)
    found = [
        column for column in table.columns if table.is_text(column) and table.use_of_words(column) == TEXT
    ]
    if len(found := table.columns if not table.named and len(table.columns) == 1 else found) != 1:
        raise InputError(
            f"The model was trained on texts, and {table.name} has no column {name!r}. "
            f"Name one of {listed(table.columns, 30)} with --text-column."
        )
    log.warning(f"{table.name} has no column {name!r}, so took {found[0]!r} for the texts.")
    return found[0]


def _image_pieces(images: Images, shape: tuple[int, ...]) -> Iterator[NDArray[np.uint8]]:
    channels, side, width = shape
    if channels not in (1, 3) or width != side:
        raise InputError(f"The model was trained on arrays of shape {shape}; give it such arrays.")
    step = max(_PIECE // (3 * side * side), 1)
    for start in range(0, len(images.paths), step):
        pixels = read_images(images.paths[start : start + step], side)
        if channels == 1:  # The luma of ITU-R 601 leaves a grey image as it was.
            luma = np.einsum("nchw,c->nhw", pixels, np.array([0.299, 0.587, 0.114], np.float32))
            pixels = np.asarray(luma[:, None].round(), np.uint8)
        yield pixels
