"""scikit-learn's `X` and `y` as inputs and a crowd."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.features.columns import fill_gaps
from crowdbench.engine.features.dataset import Dataset
from crowdbench.userdata.fit.examples import Examples
from crowdbench.userdata.item_files.columns import ColumnOverrides, all_columns
from crowdbench.userdata.item_files.feature_table import FeatureTable
from crowdbench.userdata.item_files.features import Features, known_means, read_features
from crowdbench.userdata.item_files.leaks import LIKE_VOTES, answers_like_an_annotator
from crowdbench.userdata.item_files.text_lines import COLUMN
from crowdbench.userdata.tables import limits, names
from crowdbench.userdata.tables.options import as_list

_ITEM = (*names.USUAL_ITEM, "id")


def as_inputs(inputs: Any, text: str | None = None) -> FeatureTable | NDArray[np.uint8]:
    """Images stay an array. A flat list of texts becomes a column, which is called `text` if that is given."""
    if getattr(inputs, "ndim", 2) > 2:
        images = np.ascontiguousarray(inputs)
        if images.ndim != 4 or images.dtype != np.uint8 or images.shape[1] not in (1, 3) or not images.size:
            raise InputError(
                f"X is {images.dtype} of shape {images.shape}. Give features, (items, features), "
                "or uint8 images, (items, 1 or 3, height, width)."
            )
        return images
    if are_texts(inputs):
        name = inputs.name if isinstance(getattr(inputs, "name", None), str) else COLUMN
        inputs = pd.Series(list(inputs), dtype=object).to_frame(text or name)
    elif not isinstance(inputs, pd.DataFrame):
        try:
            inputs = check_array(
                inputs, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan", input_name="X"
            )
        except ValueError as error:
            raise InputError(str(error)) from error
    return FeatureTable.of_values("X", inputs)


def are_texts(inputs: Any) -> bool:
    """Whether it is a flat sequence of texts, in which None and NaN are empty ones."""
    if not isinstance(inputs, list | tuple | np.ndarray | pd.Series) or getattr(inputs, "ndim", 1) != 1:
        return False
    given = pd.Series(list(inputs), dtype=object).dropna()
    return len(given) > 0 and all(isinstance(text, str) for text in given)


def item_ids(inputs: Any, count: int) -> Sequence[Any]:
    return inputs.index.tolist() if isinstance(inputs, pd.DataFrame | pd.Series) else range(count)


def _column(frame: pd.DataFrame, known: tuple[str, ...]) -> Any:
    return next((column for column in frame.columns if names.fold(str(column)) in known), None)


def _long_votes(inputs: Any, labels: pd.DataFrame, count: int) -> pd.DataFrame:
    if (column := _column(labels, ("row",))) is not None:
        index = pd.Index(range(count))
    elif (column := _column(labels, _ITEM)) is not None and isinstance(inputs, pd.DataFrame | pd.Series):
        index = inputs.index
    else:
        # A Pipeline drops X's index on the way, and ids that are numbers would pass for places.
        raise InputError(
            "A long table y needs a column 'row' with places in X, from 0, or a column 'item' with values of "
            "the index of a DataFrame X."
        )
    if not index.is_unique:
        raise InputError("The index of X must be unique, since y refers to it.")
    rows = index.get_indexer(pd.Index(labels[column]))
    if (rows < 0).any():
        raise InputError(f"X lacks {listed(labels[column][rows < 0].unique())}, which y names in {column!r}.")
    annotators = pd.factorize(labels[_column(labels, names.USUAL_ANNOTATOR)], sort=True)[0]
    if (annotators < 0).any():
        raise InputError("y has a label without an annotator.")
    given = labels[_column(labels, names.USUAL_LABEL)].to_numpy()
    return pd.DataFrame({"row": rows, "annotator": annotators, "label": given})


def _wide_votes(inputs: Any, labels: Any, count: int) -> pd.DataFrame:
    if isinstance(labels, pd.DataFrame) and (column := _column(labels, _ITEM)) is not None:
        raise InputError(
            f"y has the column {column!r}. Give a column per annotator and nothing else, "
            "or the three columns item, annotator and label."
        )
    # As objects, or NumPy would turn the NaN in a list of words into a word.
    matrix = np.asarray(labels, dtype=None if isinstance(labels, np.ndarray) else object)
    if matrix.ndim not in (1, 2) or len(matrix) != count or not matrix.size:
        raise InputError(
            f"X has {counted(count, 'row')}, so y must be ({count}, annotators), not {matrix.shape}."
        )
    if isinstance(inputs, pd.DataFrame | pd.Series) and isinstance(labels, pd.DataFrame | pd.Series):
        ours, theirs = inputs.index, labels.index
        if not ours.equals(theirs) and set(ours) == set(theirs):
            raise InputError("X and y have the same index in different orders. Pass y.loc[X.index].")
    matrix = matrix.reshape(count, -1)
    absent = pd.isna(matrix) | (labels.mask.reshape(count, -1) if np.ma.is_masked(labels) else False)
    rows, annotators = np.nonzero(~absent)
    return pd.DataFrame({"row": rows, "annotator": annotators, "label": matrix[rows, annotators]})


def _filled(votes: pd.DataFrame, missing: Any) -> pd.DataFrame:
    # In a NumPy array of words, NaN and -1 have become words too.
    absent = ["", "nan", *([] if missing is None else [missing, str(missing)])]
    return votes[votes["label"].notna() & ~votes["label"].astype(object).isin(absent)]


def as_votes(inputs: Any, labels: Any, count: int, missing: Any) -> pd.DataFrame:
    """The columns row, annotator and label, from a matrix, a single column or a long table."""
    if labels is None:
        raise InputError("CrowdClassifier requires y to be passed, but the target y is None.")
    long = isinstance(labels, pd.DataFrame) and all(
        _column(labels, known) is not None for known in (names.USUAL_ANNOTATOR, names.USUAL_LABEL)
    )
    votes = _filled((_long_votes if long else _wide_votes)(inputs, labels, count), missing)
    if votes.empty:
        raise InputError("y holds no labels.")
    if votes.duplicated(["row", "annotator"]).any():
        raise InputError(
            "y has several labels of one item by one annotator. Keep one, as y.drop_duplicates can."
        )
    return votes


def _true_labels(inputs: Any, labels: Any, count: int, missing: Any) -> "pd.Series[Any]":
    """Those that are known, by their rows."""
    if labels is None:
        return pd.Series(dtype=object)
    if np.shape(labels) != (count,):
        raise InputError(f"truth and audit need a label or a gap for each row of X, so the shape ({count},).")
    return _filled(_wide_votes(inputs, labels, count), missing).set_index("row")["label"]


def could_be_recoded(labels: Any) -> bool:
    """Whether `cross_val_predict` may have made this matrix, as it does for probabilities.

    It numbers the values in each column from 0. "No label" becomes a class, and the columns' numbers no longer
    mean the same. The result looks like any matrix of class numbers without gaps.
    """
    is_matrix = isinstance(labels, np.ndarray) and labels.ndim == 2 and labels.shape[1] > 1
    return is_matrix and labels.dtype == int and bool(labels.min() >= 0)


def _classes(values: list[Any], missing: Any) -> tuple[Any, ...]:
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not all(isinstance(value, str) for value in values):
        if not all(isinstance(value, int | float) and float(value).is_integer() for value in values):
            raise InputError(f"Unknown label type: y must hold words or whole numbers, not {listed(values)}.")
        # A gap turns a matrix of whole numbers into floats.
        values = [int(value) if isinstance(value, float) else value for value in values]
    if len(values) < 2:
        hint = f" If {missing!r} is a class too, pass missing_label=None." if missing is not None else ""
        raise InputError(f"y has one class only, so there is nothing to learn.{hint}")
    return tuple(values)


def _features(
    inputs: Any, texts: Sequence[Any], categories: Sequence[Any]
) -> tuple[Features | NDArray[Any], list[str]]:
    """Images stay an array. The list has the columns that the user named."""
    if not isinstance(inputs, pd.DataFrame) and (texts or categories):
        raise InputError("text_columns and category_columns name the columns of a DataFrame X.")
    if not isinstance(table := as_inputs(inputs), FeatureTable):
        return table, []
    if isinstance(inputs, pd.DataFrame):
        own = dict(zip(inputs.columns, table.columns, strict=True))
        texts, categories = ([own.get(name, name) for name in given] for given in (texts, categories))
    overrides = ColumnOverrides(texts=table.columns if are_texts(inputs) else texts, categories=categories)
    overrides = overrides.spelt_as_in(table.columns, "X")
    columns = all_columns(table, overrides)
    return read_features(table, {name: name for name in columns.names}, columns), overrides.wanted


def _check_categories(
    features: Features, named: Sequence[Any], crowd: Annotations, classes: Sequence[str]
) -> None:
    for name in features.columns.categories:
        codes, values = pd.factorize(features.words[name])
        if name not in named and answers_like_an_annotator(values.tolist(), codes, crowd, classes):
            raise InputError(
                f"X's column {name!r} holds names of classes that {LIKE_VOTES}. Drop it, or name it in "
                "category_columns if new items will have it too."
            )


def from_arrays(
    inputs: Any,
    labels: Any,
    missing: Any,
    text_columns: Sequence[Any] | None = None,
    category_columns: Sequence[Any] | None = None,
    truth: Any = None,
    audit: Any = None,
) -> Examples:
    found, named = _features(inputs, as_list(text_columns), as_list(category_columns))
    values = found.values if isinstance(found, Features) else found
    votes = as_votes(inputs, labels, len(values), missing)
    known = [_true_labels(inputs, given, len(values), missing) for given in (truth, audit)]
    codes, given = pd.factorize(np.concatenate([part.to_numpy(object) for part in (votes["label"], *known)]))
    unsorted = _classes(given.tolist(), missing)
    classes = tuple(sorted(unsorted))
    annotators = pd.factorize(votes["annotator"], sort=True)[0]
    sizes = len(values), int(annotators.max()) + 1, len(classes)
    limits.check_crowd("y", sizes[0], sizes[2])
    codes = np.array([classes.index(value) for value in unsorted])[codes]
    annotations = Annotations(votes["row"].to_numpy(), annotators, codes[: len(votes)], *sizes)
    gold, rows = np.full(len(values), -1), np.concatenate([part.index for part in known]).astype(np.int64)
    gold[rows] = codes[len(votes) :]
    if (gold[rows] != codes[len(votes) :]).any():
        raise InputError("truth and audit give an item different labels.")

    columns, class_names = None, tuple(map(str, classes))
    if isinstance(found, Features):
        if found.columns.width is None:
            _check_categories(found, named, annotations, class_names)
        found = found.learnt_from(np.arange(len(values)), annotations)
        found.report()
        columns, values = found.columns, found.raw()
        values = fill_gaps(values, known_means(values))
    gold_or_none = gold if len(rows) else None
    dataset = Dataset(
        class_names=class_names, train_inputs=values, train_labels=gold_or_none, annotations=annotations
    )
    return Examples(
        read=lambda settings, unlabelled: dataset,
        item_ids=item_ids(inputs, len(values)),
        classes=classes,
        columns=columns,
        input_kind=dataset.kind.name,
        gold=gold_or_none,
        audited=np.isin(np.arange(len(gold)), known[1].index),
    )
