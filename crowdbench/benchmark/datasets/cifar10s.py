"""CIFAR-10S (Collins, Bhatt and Weller, HCOMP 2022): crowd labels for 1,000 of CIFAR-10's test images."""

import csv
import json
from pathlib import Path

import numpy as np

from crowdbench.benchmark.datasets.cifar10 import CIFAR10, CLASS_NAMES
from crowdbench.benchmark.datasets.citations import BY_DATASET
from crowdbench.benchmark.datasets.content_checks import expect, reading
from crowdbench.benchmark.datasets.download import Remote, obtain
from crowdbench.benchmark.datasets.published import Published
from crowdbench.benchmark.datasets.splits import stratified
from crowdbench.benchmark.datasets.votes import collect_votes, expect_right
from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.dataset import Dataset

ADDRESS = "https://raw.githubusercontent.com/cambridge-mlg/cifar-10s/86b114f0257ad88e36add572db3dd69dbca0fdf7"
FILE = "raw_human_data.csv"
CLASSES = {name.capitalize(): label for label, name in enumerate(CLASS_NAMES)}


class CIFAR10S(Published):
    title = "CIFAR-10S"
    citation = BY_DATASET["cifar10s"]
    input_kind = "images"
    real_crowd = True

    def identity(self) -> str:
        return "cifar10s-1"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        places, annotations, truth = _obtain(folder)
        cifar10 = CIFAR10().load(folder, settings)
        images, labels = cifar10.test_inputs, cifar10.test_labels
        assert images is not None and labels is not None
        with reading(folder / "cifar10s" / FILE):
            expect("number of classes that contradict CIFAR-10", (labels[places] != truth).sum(), 0)
        others = np.delete(np.arange(len(labels)), places)
        test = others[stratified(labels[others])]
        return Dataset(
            class_names=CLASS_NAMES,
            train_inputs=images[places],
            train_labels=truth,
            annotations=annotations,
            test_inputs=images[test],
            test_labels=labels[test],
        )

    def load_crowd(self, folder: Path) -> tuple[Annotations, tuple[str, ...], Ints]:
        _, annotations, truth = _obtain(folder)
        return annotations, CLASS_NAMES, truth


def _obtain(folder: Path) -> tuple[list[int], Annotations, Ints]:
    return obtain(_read, folder / "cifar10s", [Remote(f"{ADDRESS}/cifar10s_data/{FILE}")])


def _read(folder: Path) -> tuple[list[int], Annotations, Ints]:
    """The images' places in CIFAR-10's test set, their crowd labels and their truth."""
    with reading(path := folder / FILE), path.open(encoding="utf-8-sig", newline="") as file:
        votes, classes = [], {}
        for row in csv.DictReader(file):
            if row["task"] == "spec_conf":
                # `img_id` counts the test images, although `filename` says "train".
                place = int(float(row["img_id"]))
                answer = json.loads(row["response"])["classSelect"].removeprefix("mostProb")
                votes.append((place, row["subject"], CLASSES[answer]))
                classes[place] = CLASSES[row["label"]]
        places = sorted(classes)
        expect("number of images", len(places), 1000)
        truth = np.array([classes[place] for place in places], dtype=np.int64)
        annotations = collect_votes(
            votes, places, annotators=248, labels_per_class=(761, 590, 888, 782, 890, 737, 518, 361, 327, 346)
        )
        expect_right(annotations, truth, 5230)
    return places, annotations, truth
