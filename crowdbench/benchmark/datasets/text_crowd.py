"""Crowds on texts whose loader only reads tables. Checking, cutting and splitting are shared."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbench.benchmark.datasets.content_checks import expect, expect_content, reading
from crowdbench.benchmark.datasets.published import PublishedCrowd
from crowdbench.benchmark.datasets.splits import MOST_TEST_ITEMS, MOST_TRAINING_ITEMS, text_key
from crowdbench.benchmark.datasets.tables import split_tables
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


class TextCrowd(PublishedCrowd):
    input_kind = "texts"
    counts: Counts
    checksum = ""
    """Of the training and test texts. It is known only where the published files themselves were at hand."""

    @abstractmethod
    def read(self, folder: Path) -> Tables:
        """From the publisher's files, which lie side by side in `folder`."""

    def parse(self, folder: Path) -> Dataset:
        with reading(folder):
            tables = self.read(folder)
            labels = tables.labels.drop_duplicates(["item", "annotator"], keep="last")
            texts = (
                tables.items["text"]
                .str.strip()
                .str.replace(E_MAIL_ADDRESS, "someone@example.org", regex=True)
            )
            items = tables.items.assign(text=texts)
            dataset = split_tables(
                tables.class_names, items, labels, "text", MOST_TRAINING_ITEMS, MOST_TEST_ITEMS, text_key
            )
            assert dataset.test_inputs is not None
            right = labels["label"] == labels["item"].map(tables.items["truth"])
            crowd = labels["item"].nunique(), labels["annotator"].nunique(), len(labels), right.sum()
            found = *crowd, len(dataset.train_inputs), len(dataset.test_inputs)
            for what, count, published in zip(Counts._fields, found, self.counts, strict=True):
                expect(f"number of {what.replace('_', ' ')}", count, published)
            if self.checksum:
                expect_content([dataset.train_inputs.tolist(), dataset.test_inputs.tolist()], self.checksum)
        return dataset


def read_table(path: Path, columns: list[str], *, header: bool = True, **options: Any) -> pd.DataFrame:
    """Only these columns, as text, so that the personal details in some files are never read."""
    options["usecols" if header else "names"] = columns
    with reading(path):
        table: pd.DataFrame = pd.read_csv(path, dtype=str, keep_default_na=False, **options)
    return table


def class_numbers(names: "pd.Series[Any]", class_names: tuple[str, ...]) -> "pd.Series[int]":
    return names.map({name: number for number, name in enumerate(class_names)}.__getitem__)


def labels_of(votes: pd.DataFrame) -> pd.DataFrame:
    """The table of labels from one with a row per item and a column per annotator, in which -1 is no label."""
    rows, columns = np.nonzero(votes.to_numpy() >= 0)
    labels = votes.to_numpy()[rows, columns]
    return pd.DataFrame({"item": votes.index[rows], "annotator": votes.columns[columns], "label": labels})
