"""LabelMe (Rodrigues and Pereira, AAAI 2018): Oliva and Torralba's scenes, labelled on Mechanical Turk."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from crowdbench.benchmark.datasets.citations import BY_DATASET
from crowdbench.benchmark.datasets.content_checks import expect, reading
from crowdbench.benchmark.datasets.download import Remote, obtain
from crowdbench.benchmark.datasets.published import Published
from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.dataset import Dataset
from crowdbench.engine.features.images import check_images_fit, read_images

Content = TypeVar("Content")

ADDRESS = "http://fprodrigues.com"
ROOT = "LabelMe"
# In the publisher's order, which is not alphabetical.
CLASS_NAMES = (
    "highway",
    "insidecity",
    "tallbuilding",
    "street",
    "forest",
    "coast",
    "mountain",
    "opencountry",
)
SIZES = {"train": 1000, "test": 1188}
DEFAULT_IMAGE_SIZE = 224
PREPARED_ROWS_PER_IMAGE = 10

# Patterns for the archive's members, and how many each must match.
IMAGE_MEMBERS = (
    r"(?:answers|(?:filenames|labels)_(?:train|test))\.txt|(?:train|test)/[a-z]+/\w[\w-]*\.jpg",
    5 + sum(SIZES.values()),
)
PREPARED_MEMBERS = (r"prepared/(?:answers|labels_(?:train|test)|data_(?:train|test)_vgg16)\.npy", 5)


class LabelMe(Published):
    title = "LabelMe"
    citation = BY_DATASET["labelme"]
    real_crowd = True
    input_kind = "images"
    offered_inputs = ("raw", "encoded", "prepared")
    repeating_inputs = ("prepared",)

    def identity(self) -> str:
        return "labelme-1"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        if settings.inputs != "prepared":
            size = settings.image_size or DEFAULT_IMAGE_SIZE
            check_images_fit((sum(SIZES.values()), 3, size, size))
            return _obtain(partial(_read_with_images, size=size), folder, *IMAGE_MEMBERS)
        return _obtain(_read_prepared, folder, *PREPARED_MEMBERS)

    def load_crowd(self, folder: Path) -> tuple[Annotations, tuple[str, ...], Ints]:
        annotations, truth = _obtain(_read_crowd, folder, *IMAGE_MEMBERS)
        return annotations, CLASS_NAMES, truth


def _obtain(read: Callable[[Path], Content], folder: Path, members: str, count: int) -> Content:
    archive = Remote(f"{ADDRESS}/deep_LabelMe.tar.gz", members=f"{ROOT}/(?:{members})", count=count)
    return obtain(lambda place: read(place / ROOT), folder / "labelme", [archive], [folder])


def _read_with_images(root: Path, size: int) -> Dataset:
    annotations, train_labels = _read_crowd(root)
    train_paths, _ = _read_split(root, "train")
    test_paths, test_labels = _read_split(root, "test")
    for path in train_paths + test_paths:
        # An absent image raises FileNotFoundError here, and is then fetched like any absent file.
        path.stat()
    return Dataset(
        class_names=CLASS_NAMES,
        train_inputs=read_images(train_paths, size),
        train_labels=train_labels,
        annotations=annotations,
        test_inputs=read_images(test_paths, size),
        test_labels=test_labels,
    )


def _read_crowd(root: Path) -> tuple[Annotations, Ints]:
    _, truth = _read_split(root, "train")
    with reading(path := root / "answers.txt"):
        return _annotations(_read_numbers(path), truth, rows_per_image=1), truth


def _read_split(root: Path, split: str) -> tuple[list[Path], Ints]:
    with reading(path := root / f"filenames_{split}.txt"):
        names = path.read_text(encoding="utf-8-sig").split()
        expect("number of names", len(names), SIZES[split])
        expect("number of different names", len(set(names)), SIZES[split])
        # A file's name begins with its true class, which checks the join by position.
        classes = [name.partition("_")[0] for name in names]
        strange = sum(scene not in CLASS_NAMES for scene in classes)
        expect("number of names that begin with no class", strange, 0)
        expect("number of names without .jpg", sum(not name.endswith(".jpg") for name in names), 0)
        truth = np.array([CLASS_NAMES.index(scene) for scene in classes], dtype=np.int64)
    with reading(path := root / f"labels_{split}.txt"):
        labels = _read_numbers(path)
        expect("shape", labels.shape, truth.shape)
        expect(f"number of labels that contradict filenames_{split}.txt", (labels != truth).sum(), 0)
    return [root / split / scene / name for scene, name in zip(classes, names, strict=True)], truth


def _read_numbers(path: Path) -> NDArray[np.float64]:
    lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
    if not lines:
        raise ValueError("it is empty")
    return np.loadtxt(lines)


def _annotations(answers: NDArray[Any], truth: Ints, rows_per_image: int) -> Annotations:
    """From the publisher's (items, columns) table, in which -1 is missing and some columns are empty."""
    expect("number of rows", len(answers), len(truth))
    expect("number of dimensions", answers.ndim, 2)
    answers = answers[:, (answers != -1).any(axis=0)]
    items, annotators = np.nonzero(answers != -1)
    labels = answers[items, annotators]
    expect("number of annotators", answers.shape[1], 59)
    expect("number of answers", len(labels), 2547 * rows_per_image)
    expect("number of right answers", (labels == truth[items]).sum(), 1886 * rows_per_image)
    return Annotations(items, annotators, labels, len(truth), answers.shape[1], len(CLASS_NAMES))


def _read_prepared(root: Path) -> Dataset:
    folder = root / "prepared"
    train_inputs, train_labels = _read_features(folder, "train", SIZES["train"] * PREPARED_ROWS_PER_IMAGE)
    test_inputs, test_labels = _read_features(folder, "test", SIZES["test"])
    with reading(path := folder / "answers.npy"):
        annotations = _annotations(np.load(path), train_labels, PREPARED_ROWS_PER_IMAGE)
    return Dataset(
        class_names=CLASS_NAMES,
        train_inputs=train_inputs,
        train_labels=train_labels,
        annotations=annotations,
        test_inputs=test_inputs,
        test_labels=test_labels,
    )


def _read_features(folder: Path, split: str, rows: int) -> tuple[NDArray[np.float32], Ints]:
    with reading(path := folder / f"labels_{split}.npy"):
        labels = np.load(path)
        expect("shape", labels.shape, (rows,))
        expect("classes", np.unique(labels).tolist(), list(range(len(CLASS_NAMES))))
    with reading(path := folder / f"data_{split}_vgg16.npy"):
        features = np.load(path)
        expect("shape", features.shape, (rows, 4, 4, 512))
        expect("number of features that are not finite", features.size - np.isfinite(features).sum(), 0)
    return features.reshape(rows, -1).astype(np.float32, copy=False), labels.astype(np.int64)
