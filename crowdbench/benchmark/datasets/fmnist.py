"""Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017)."""

import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crowdbench.benchmark.datasets.citations import BY_DATASET
from crowdbench.benchmark.datasets.content_checks import expect_md5, reading
from crowdbench.benchmark.datasets.download import Remote, obtain
from crowdbench.benchmark.datasets.published import Published
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.dataset import Dataset

ADDRESS = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
CLASS_NAMES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)
# Of the decompressed content, because Debian compresses the files differently from the publisher.
MD5 = {
    "train-labels-idx1-ubyte": "9018921c3c673c538a1fc5bad174d6f9",
    "t10k-labels-idx1-ubyte": "15d484375f8d13e6eb1aabb0c3f46965",
    "t10k-images-idx3-ubyte": "8181f5470baa50b63fa0f6fddb340f0a",
    "train-images-idx3-ubyte": "f4a8712d7a061bf5bd6d2ca38dc4d50a",
}


class FashionMNIST(Published):
    title = "Fashion-MNIST"
    citation = BY_DATASET["fmnist"]
    input_kind = "images"

    def identity(self) -> str:
        return "fmnist-1"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        home = folder / "fmnist"
        torchvision = Path("FashionMNIST", "raw")
        remotes = [Remote(f"{ADDRESS}/{name}.gz") for name in MD5]
        return obtain(_read, home, remotes, [folder / torchvision, home / torchvision, DEBIAN_FOLDER])


def _read(folder: Path) -> Dataset:
    train_labels, test_labels, test_images, train_images = (_read_idx(folder, name) for name in MD5)
    return Dataset(
        class_names=CLASS_NAMES,
        train_inputs=train_images.reshape(-1, 1, 28, 28),
        train_labels=train_labels.astype(np.int64),
        test_inputs=test_images.reshape(-1, 1, 28, 28),
        test_labels=test_labels.astype(np.int64),
    )


def _read_idx(folder: Path, name: str) -> NDArray[np.uint8]:
    path = folder / name if (folder / name).is_file() else folder / f"{name}.gz"
    with reading(path):
        content = path.read_bytes()
        # Browsers may decompress a download and keep its name.
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        expect_md5(content, MD5[name])
    # The header is a magic number, whose last byte counts the dimensions, and four bytes for each.
    return np.frombuffer(content, np.uint8, offset=4 + 4 * content[3]).copy()
