"""MBIC (Spinde and others, 2021): is a news sentence biased? The truth is the experts' label from BABE."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd

from crowdbench.benchmark.datasets.content_checks import expect, expect_content, reading
from crowdbench.benchmark.datasets.download import Remote
from crowdbench.benchmark.datasets.published import PublishedCrowd
from crowdbench.benchmark.datasets.splits import text_key
from crowdbench.benchmark.datasets.votes import collect_votes, expect_right
from crowdbench.core.crowds.annotations import Annotations
from crowdbench.engine.features.dataset import Dataset

ADDRESS = (
    "https://raw.githubusercontent.com/Media-Bias-Group"
    "/Neural-Media-Bias-Detection-Using-Distant-Supervision-With-BABE/fb79f646dcabf1746f5ebedc06ed8dd61ba78188"
)
CROWD_FILE = "raw_labels_MBIC.xlsx"
EXPERTS_FILE = "final_labels_SG2.csv"
EXPERTS = Remote(f"{ADDRESS}/data/{EXPERTS_FILE}")
CLASSES = {"Non-biased": 0, "Biased": 1}


class MBIC(PublishedCrowd):
    name = "mbic"
    title = "MBIC"
    input_kind = "texts"
    remotes = (Remote(f"{ADDRESS}/data/{CROWD_FILE}"), EXPERTS)

    def parse(self, folder: Path) -> Dataset:
        texts, annotations = _read_crowd(folder / CROWD_FILE)
        experts = read_experts(folder)
        with reading(folder / EXPERTS_FILE):
            truth = np.array([experts[key][1] if key in experts else -1 for key in texts], dtype=np.int64)
            test = [row for key, row in experts.items() if key not in texts]
            expect("number of sentences that the crowd never saw", len(test), 1971)
            expect_right(annotations, truth, 11451)
        return Dataset(
            class_names=tuple(CLASSES),
            train_inputs=np.array(list(texts.values()), dtype=object),
            train_labels=truth,
            annotations=annotations,
            test_inputs=np.array([text for text, _ in test], dtype=object),
            test_labels=np.array([label for _, label in test], dtype=np.int64),
        )


def read_experts(folder: Path) -> dict[str, tuple[str, int]]:
    """The text and class of each sentence on which the experts agreed, by its key. Of repeats, the first counts."""
    with reading(path := folder / EXPERTS_FILE), path.open(encoding="utf-8-sig", newline="") as file:
        rows = [
            (row["text"].strip(), CLASSES[row["label_bias"]])
            for row in csv.DictReader(file, delimiter=";")
            if row["label_bias"] != "No agreement"
        ]
        expect_content(rows, "7ee6afd5cbdf")
    experts: dict[str, tuple[str, int]] = {}
    for row in rows:
        experts.setdefault(text_key(row[0]), row)
    return experts


def _read_crowd(path: Path) -> tuple[dict[str, str], Annotations]:
    """The sentences by their keys, and their labels. The workbook's personal details are left out."""
    with reading(path):
        table = pd.read_excel(path, engine="openpyxl", usecols=["text", "mturk_id", "label_bias"], dtype=str)
        keys = table["text"].map(text_key)
        texts = {key: text.strip() for key, text in zip(keys, table["text"], strict=True)}
        expect("number of sentences", len(texts), 1700)
        votes = zip(keys, table["mturk_id"], (CLASSES[label] for label in table["label_bias"]), strict=True)
        return texts, collect_votes(votes, list(texts), annotators=809, labels_per_class=(7113, 10642))
