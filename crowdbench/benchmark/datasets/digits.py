"""The 8 × 8 handwritten digits that come with scikit-learn (Alpaydin and Kaynak, 1998)."""

from pathlib import Path

import numpy as np

from crowdbench.benchmark.datasets.citations import BY_DATASET
from crowdbench.benchmark.datasets.published import Published
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.dataset import Dataset

TEST_ITEMS_PER_CLASS = 50


class Digits(Published):
    title = "Digits"
    citation = BY_DATASET["digits"]

    def identity(self) -> str:
        return "digits-1"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        from sklearn.datasets import load_digits

        inputs, labels = load_digits(return_X_y=True)
        inputs, labels = inputs.astype(np.float32), labels.astype(np.int64)
        # Evenly spaced items of each class: no random generator, so no library release moves the split.
        midpoints = 2 * np.arange(TEST_ITEMS_PER_CLASS) + 1
        test = np.zeros(len(labels), dtype=bool)
        for digit in range(10):
            items = np.flatnonzero(labels == digit)
            test[items[midpoints * len(items) // (2 * TEST_ITEMS_PER_CLASS)]] = True
        return Dataset(
            class_names=tuple("0123456789"),
            train_inputs=inputs[~test],
            train_labels=labels[~test],
            test_inputs=inputs[test],
            test_labels=labels[test],
        )
