"""From a table of items and a table of labels to a data set."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.benchmark.datasets.splits import stratified
from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.features.dataset import Dataset

PARTS = ("train", "test", "unused")
log = logging.getLogger(__name__)


def dataset_from_tables(
    items: pd.DataFrame, labels: pd.DataFrame, *, inputs: str | Sequence[str] = "text"
) -> Dataset:
    """A real crowd's `Dataset`, for the `load` of a `DatasetSource`.

    Test items lose their crowd labels, and training items without a label are left out. So is a test item
    whose input repeats that of a training item or of another test item; texts are compared without
    regard to case and spacing.

    Args:
        items: A row per item, indexed by its id. The column `truth` holds its class, and may be missing for
            training items. The column `part` says `train`, `test` or `unused`. Without it, a stratified third
            of the items that have a truth are the test set.
        labels: A row per label, with the columns `item`, `annotator` and `label`. Where an annotator labelled
            an item twice, the later row counts.
        inputs: The column of `items` that holds texts, or a list of columns that hold numbers.
    """
    columns = [inputs] if isinstance(inputs, str) else list(inputs)
    _refuse("The items lack the columns", {*columns, "truth"} - set(items))
    _refuse("The labels lack the columns", {"item", "annotator", "label"} - set(labels))
    labels = labels.dropna(subset="label")
    _refuse("These items have several rows:", set(items.index[items.index.duplicated()]))
    _refuse(
        "These items have labels, but are not in the items' index:", set(labels["item"]) - set(items.index)
    )
    _refuse("These items have a label without an annotator:", set(labels["item"][labels["annotator"].isna()]))
    _refuse("These items lack an input:", set(items.index[items[columns].isna().any(axis=1)]))
    known = items["truth"].notna()
    classes = pd.Index(items["truth"][known].unique()).sort_values()
    _refuse("These labels are no item's truth:", set(labels["label"]) - set(classes))
    items = items.assign(truth=classes.get_indexer(pd.Index(items["truth"])))
    if "part" not in items:
        items["part"] = hold_out(items["truth"][known], 1 / 3).reindex(items.index, fill_value="train")
    _refuse("The column part must say train, test or unused, and not", set(items["part"]) - set(PARTS))
    _refuse("These test items have no truth:", set(items.index[(items["part"] == "test") & ~known]))
    labels = labels.assign(label=classes.get_indexer(pd.Index(labels["label"])))
    names = tuple(f"{name:g}" if isinstance(name, float) else str(name) for name in classes)
    dataset = split_tables(names, items, labels, inputs)
    assert dataset.test_inputs is not None
    if repeated := (items["part"] == "test").sum() - len(dataset.test_inputs):
        log.info("The test set leaves out %s whose input another item has.", counted(repeated, "item"))
    return dataset


def _refuse(problem: str, culprits: set[Any]) -> None:
    if culprits:
        raise InputError(f"{problem} {listed(sorted(culprits, key=str))}.")


def _words(text: object) -> str:
    return " ".join(str(text).casefold().split())


def split_tables(
    class_names: tuple[str, ...],
    items: pd.DataFrame,
    labels: pd.DataFrame,
    inputs: str | Sequence[str],
    most_training: int | None = None,
    most_test: int | None = None,
    text_key: Callable[[Any], str] = _words,
) -> Dataset:
    """The same for tables that hold class indices. Annotators are numbered as they first appear."""
    train = items[(items["part"] == "train") & items.index.isin(labels["item"])]
    train = train.iloc[stratified(train["truth"].to_numpy(), most_training or len(train))]
    test = items[items["part"] == "test"]
    is_text = isinstance(inputs, str)
    columns = inputs if isinstance(inputs, str) else list(inputs)
    both = pd.concat([train, test])[columns]
    keys = both.map(text_key) if is_text else both
    test = test[~keys.duplicated().to_numpy()[len(train) :]]
    test = test.iloc[stratified(test["truth"].to_numpy(), most_test or len(test))]
    labels = labels[labels["item"].isin(train.index)].drop_duplicates(["item", "annotator"], keep="last")
    annotators, ids = pd.factorize(labels["annotator"])
    rows, given = train.index.get_indexer(pd.Index(labels["item"])), labels["label"].to_numpy(np.int64)
    truth = train["truth"].to_numpy(np.int64)
    return Dataset(
        class_names=class_names,
        train_inputs=train[columns].to_numpy(object if is_text else None),
        train_labels=truth if (truth >= 0).any() else None,
        annotations=Annotations(rows, annotators, given, len(train), len(ids), len(class_names)),
        test_inputs=test[columns].to_numpy(object if is_text else None),
        test_labels=test["truth"].to_numpy(np.int64),
    )


def hold_out(
    truth: "pd.Series[int]", share: float, groups: "pd.Series[Any] | None" = None
) -> "pd.Series[str]":
    """The column `part` for a set with no published split. A group stays whole, in the class of its first item."""
    numbers = np.arange(len(truth)) if groups is None else pd.factorize(groups)[0]
    classes = np.asarray(truth, np.int64)[np.unique(numbers, return_index=True)[1]]
    chosen = stratified(classes, round(share * len(classes)))
    return pd.Series(np.where(np.isin(numbers, chosen), "test", "train"), truth.index, dtype=str)
