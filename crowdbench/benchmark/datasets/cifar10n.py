"""CIFAR-10N (Wei et al., ICLR 2022): three crowd labels for each of CIFAR-10's training images."""

import csv
import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crowdbench.benchmark.datasets.cifar10 import CIFAR10, CLASS_NAMES, REBUILD_ARRAY
from crowdbench.benchmark.datasets.citations import BY_DATASET
from crowdbench.benchmark.datasets.content_checks import expect, expect_md5, reading
from crowdbench.benchmark.datasets.download import Remote, obtain
from crowdbench.benchmark.datasets.published import Published
from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.files import hash_arrays
from crowdbench.engine.features.dataset import Dataset

ADDRESS = "https://github.com/UCSC-REAL/cifar-10-100n/raw/main"
LABELS_FILE = "CIFAR-10_human.pt"
LABELS_MD5 = "96644db5574813cae939af5f7f2a0aec"
WORKERS_FILE = "side_info_cifar10N.csv"
# Of the ids, not of the file, whose line ends a git checkout may change.
WORKERS_HASH = "a6f584caf5e7"
IMAGES_PER_ROW = 10
ROUNDS = (1, 2, 3)


class CIFAR10N(Published):
    title = "CIFAR-10N"
    citation = BY_DATASET["cifar10n"]
    note = (
        "Joined as published, CIFAR-10N's annotators differ in accuracy no more than chance would have it, "
        "so their ids may be misaligned with the labels; the publisher has not confirmed this."
    )
    real_crowd = True
    input_kind = "images"

    def identity(self) -> str:
        return "cifar10n-1"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        annotations, _, _ = self.load_crowd(folder)
        return replace(CIFAR10().load(folder, settings), annotations=annotations)

    def load_crowd(self, folder: Path) -> tuple[Annotations, tuple[str, ...], Ints]:
        remotes = [Remote(f"{ADDRESS}/data/{LABELS_FILE}"), Remote(f"{ADDRESS}/{WORKERS_FILE}")]
        return obtain(_read, folder / "cifar10n", remotes, [folder])


def _read(folder: Path) -> tuple[Annotations, tuple[str, ...], Ints]:
    workers = _read_workers(folder / WORKERS_FILE)
    label_sets = _read_label_sets(folder / LABELS_FILE)
    truth = label_sets["clean_label"]
    ids, annotators = np.unique(workers.repeat(IMAGES_PER_ROW, axis=0).ravel(), return_inverse=True)
    annotations = Annotations(
        items=np.arange(len(truth)).repeat(len(ROUNDS)),
        annotators=annotators,
        labels=np.column_stack([label_sets[f"random_label{k}"] for k in ROUNDS]).ravel(),
        num_items=len(truth),
        num_annotators=len(ids),
        num_classes=len(CLASS_NAMES),
    )
    return annotations, CLASS_NAMES, truth


def _read_workers(path: Path) -> Ints:
    """(rows, rounds) who labelled each run of ten consecutive images."""
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        workers = np.array([[row[f"Worker{k}-id"] for k in ROUNDS] for row in csv.DictReader(file)], np.int64)
        expect("number of rows", len(workers), 5000)
        expect("checksum of the worker ids", hash_arrays(workers), WORKERS_HASH)
    return workers


def _read_label_sets(path: Path) -> dict[str, Ints]:
    with reading(path):
        content = path.read_bytes()
        expect_md5(content, LABELS_MD5)

    import torch

    # The file pickles NumPy arrays, which weights_only refuses unless their parts are allowed by name.
    allowed: list[Any] = [
        (REBUILD_ARRAY, "numpy.core.multiarray._reconstruct"),
        np.ndarray,
        np.dtype,
        type(np.dtype("<i8")),
    ]
    with torch.serialization.safe_globals(allowed):
        label_sets: dict[str, Ints] = torch.load(io.BytesIO(content), weights_only=True)
    return label_sets
