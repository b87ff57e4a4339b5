"""A suite's test labels, cached by their fingerprint, so that `verify` need not read a data set again."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.files import cache_folder, hash_arrays, write_atomically


def _path(fingerprint: str) -> Path:
    return cache_folder() / "test-labels" / f"{fingerprint}.npy"


def cache_test_labels(labels: Ints) -> str:
    """Gives their fingerprint, as `Predictions.test_set` has it."""
    fingerprint = hash_arrays(labels := labels.astype(np.int64))
    with suppress(OSError), write_atomically(_path(fingerprint)) as file:
        np.save(file, labels)
    return fingerprint


def cached_test_labels(fingerprint: str) -> Ints | None:
    with suppress(OSError, ValueError, EOFError):
        labels: Ints = np.load(_path(fingerprint))
        if hash_arrays(labels) == fingerprint:
            return labels
    return None
