"""Crowds on texts whose loader only reads tables. Checking, cutting and dropping repeated texts happen here."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbench.benchmark.datasets.content_checks import expect, expect_content, reading
from crowdbench.benchmark.datasets.download import Remote, obtain
from crowdbench.benchmark.datasets.published import Published
from crowdbench.benchmark.datasets.splits import MOST_TRAINING_ITEMS, stratified, text_keys, unseen
from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.dataset import Dataset

E_MAIL_ADDRESS = r"[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}"


@dataclass(frozen=True, eq=False)
class Tables:
    class_names: tuple[str, ...]
    items: pd.DataFrame
    """A row per item, indexed by its id: `text`, `truth`, and `part`, which is train, test or unused."""
    labels: pd.DataFrame
    """A row per label of the whole crowd, before any split: `item`, `annotator` and `label`."""


class Counts(NamedTuple):
    """What the published files give. The first four describe the whole crowd, before any split."""

    labelled_items: int
    annotators: int
    labels: int
    right_labels: int
    training_items: int
    test_items: int


class TextCrowd(Published):
    input_kind = "texts"
    real_crowd = True
    remotes: tuple[Remote, ...]
    counts: Counts
    checksum = ""
    """Of the training and test texts. It is known only where the published files themselves were at hand."""

    @abstractmethod
    def read(self, folder: Path) -> Tables:
        """From the publisher's files, which lie side by side in `folder`."""

    def identity(self) -> str:
        return f"{self.name}-1"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        return obtain(self._checked, folder / self.name, self.remotes)

    def _checked(self, folder: Path) -> Dataset:
        with reading(folder):
            tables = self.read(folder)
            # Where an annotator labelled an item twice, the later row counts.
            labels = tables.labels.drop_duplicates(["item", "annotator"], keep="last")
            dataset = _split(tables.class_names, tables.items, labels)
            assert dataset.test_inputs is not None
            right = labels["label"] == labels["item"].map(tables.items["truth"])
            crowd = labels["item"].nunique(), labels["annotator"].nunique(), len(labels), right.sum()
            found = Counts(*map(int, crowd), len(dataset.train_inputs), len(dataset.test_inputs))
            for what, count, published in zip(Counts._fields, found, self.counts, strict=True):
                expect(f"number of {what.replace('_', ' ')}", count, published)
            if self.checksum:
                expect_content([dataset.train_inputs.tolist(), dataset.test_inputs.tolist()], self.checksum)
        return dataset


def _split(class_names: tuple[str, ...], items: pd.DataFrame, labels: pd.DataFrame) -> Dataset:
    """Annotators are numbered as they first appear, and their ids are neither kept nor shown."""
    texts = items["text"].str.strip().str.replace(E_MAIL_ADDRESS, "someone@example.org", regex=True)
    items = items.assign(text=texts)
    train = items[(items["part"] == "train") & items.index.isin(labels["item"])]
    train = train.iloc[stratified(train["truth"].to_numpy(), MOST_TRAINING_ITEMS)]
    test = items[items["part"] == "test"]
    test = test[~same_text(test["text"]).duplicated()]
    test = test.iloc[unseen(test["text"], train["text"])]
    test = test.iloc[stratified(test["truth"].to_numpy())]
    labels = labels[labels["item"].isin(train.index)]
    annotators, names = pd.factorize(labels["annotator"])
    rows, given = train.index.get_indexer(pd.Index(labels["item"])), labels["label"].to_numpy(np.int64)
    return Dataset(
        class_names=class_names,
        train_inputs=train["text"].to_numpy(object),
        train_labels=train["truth"].to_numpy(np.int64),
        annotations=Annotations(rows, annotators, given, len(train), len(names), len(class_names)),
        test_inputs=test["text"].to_numpy(object),
        test_labels=test["truth"].to_numpy(np.int64),
    )


def hold_out(
    truth: "pd.Series[int]", share: float, groups: "pd.Series[Any] | None" = None
) -> "pd.Series[str]":
    """The column `part` for a set with no published split. A group stays whole, in the class of its first item."""
    numbers = np.arange(len(truth)) if groups is None else pd.factorize(groups)[0]
    classes = truth.to_numpy()[np.unique(numbers, return_index=True)[1]]
    chosen = stratified(classes, round(share * len(classes)))
    return pd.Series(np.where(np.isin(numbers, chosen), "test", "train"), truth.index)


def same_text(texts: "pd.Series[str]") -> "pd.Series[str]":
    """Keys that are equal where the texts count as the same."""
    return pd.Series(text_keys(texts), texts.index)


def read_table(path: Path, columns: list[str], *, header: bool = True, **options: Any) -> pd.DataFrame:
    """Only these columns, as text, so that the personal details in some files are never read."""
    named = {"usecols": columns} if header else {"names": columns}
    with reading(path):
        table: pd.DataFrame = pd.read_csv(path, dtype=str, keep_default_na=False, **named, **options)
    return table


def class_numbers(names: "pd.Series[Any]", class_names: tuple[str, ...]) -> "pd.Series[int]":
    return names.map({name: number for number, name in enumerate(class_names)}.__getitem__)


def labels_of(votes: pd.DataFrame) -> pd.DataFrame:
    """The table of labels from one with a row per item and a column per annotator, in which -1 is no label."""
    rows, columns = np.nonzero(votes.to_numpy() >= 0)
    labels = votes.to_numpy()[rows, columns]
    return pd.DataFrame({"item": votes.index[rows], "annotator": votes.columns[columns], "label": labels})
