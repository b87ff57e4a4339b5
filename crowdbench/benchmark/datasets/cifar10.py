"""CIFAR-10 (Krizhevsky, 2009), from the publisher's binary or Python edition."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.benchmark.datasets.citations import BY_DATASET
from crowdbench.benchmark.datasets.content_checks import expect_md5, reading
from crowdbench.benchmark.datasets.download import Remote, obtain
from crowdbench.benchmark.datasets.published import Published
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.dataset import Dataset

ADDRESS = "https://www.cs.toronto.edu/~kriz"
CLASS_NAMES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
# Of the binary edition's files. The Python edition is checked after conversion to the same records.
MD5 = {
    "data_batch_1": "5dd7e06a14cb22eb9f671a540d1b7c25",
    "data_batch_2": "5ea93a67294ea407fff1d09f752e9692",
    "data_batch_3": "942cd6a4bcdd0dd3c604fbe906cb4421",
    "data_batch_4": "ae636b3ba5c66a11e91e8cb52e771fcb",
    "data_batch_5": "53f37980c15c3d472c316c40844f3f0d",
    "test_batch": "803d5f7f4d78ea53de84dbe85f74fb6d",
}
# The function with which NumPy unpickles an array. Its module's name differs between releases.
REBUILD_ARRAY: Any = np.empty(0).__reduce__()[0]


class CIFAR10(Published):
    title = "CIFAR-10"
    citation = BY_DATASET["cifar10"]
    input_kind = "images"

    def identity(self) -> str:
        return "cifar10-1"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        archive = Remote(
            f"{ADDRESS}/cifar-10-binary.tar.gz",
            members=rf"cifar-10-batches-(?:bin|py)/(?:{'|'.join(MD5)})(?:\.bin)?",
            count=len(MD5),
            other_names=("cifar-10-python.tar.gz",),
        )
        return obtain(_read, folder / "cifar10", [archive], [folder])


def _read(folder: Path) -> Dataset:
    *train, test = (_read_batch(folder, name) for name in MD5)
    return Dataset(
        class_names=CLASS_NAMES,
        train_inputs=np.concatenate([batch[:, 1:] for batch in train]).reshape(-1, 3, 32, 32),
        train_labels=np.concatenate([batch[:, 0] for batch in train]).astype(np.int64),
        test_inputs=test[:, 1:].copy().reshape(-1, 3, 32, 32),
        test_labels=test[:, 0].astype(np.int64),
    )


def _read_batch(folder: Path, name: str) -> NDArray[np.uint8]:
    """(images, 3073) records: the label, then the red, green and blue planes."""
    binary = folder / "cifar-10-batches-bin" / f"{name}.bin"
    path = binary if binary.exists() else folder / "cifar-10-batches-py" / name
    with reading(path), path.open("rb") as file:
        if path == binary:
            content = file.read()
        else:
            batch = _ArrayUnpickler(file, encoding="latin1").load()
            content = np.column_stack([batch["labels"], batch["data"]]).astype(np.uint8).tobytes()
        expect_md5(content, MD5[name])
    return np.frombuffer(content, np.uint8).reshape(-1, 1 + 3 * 32 * 32)


class _ArrayUnpickler(pickle.Unpickler):
    """Builds plain containers and NumPy arrays, and runs no other code."""

    def find_class(self, module: str, name: str) -> Any:
        if module in ("numpy.core.multiarray", "numpy._core.multiarray") and name == "_reconstruct":
            return REBUILD_ARRAY
        if module == "numpy" and name in ("ndarray", "dtype"):
            return getattr(np, name)
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
