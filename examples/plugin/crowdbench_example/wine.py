"""The UCI wine data that comes with scikit-learn: 13 measurements of 178 wines of three cultivars."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine

from crowdbench import Dataset, DatasetSource, DataSettings


class Wine(DatasetSource):
    """It has true labels and no annotations, so crowdbench simulates its crowds."""

    title = "Wine"

    def identity(self) -> str:
        return "wine-1"  # Change it whenever the data or the split does, or old results are reused.

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        wine = load_wine()
        test = np.arange(len(wine.target)) % 3 == 0
        return Dataset(
            class_names=tuple(map(str, wine.target_names)),
            train_inputs=wine.data[~test],
            train_labels=wine.target[~test],
            test_inputs=wine.data[test],
            test_labels=wine.target[test],
        )
