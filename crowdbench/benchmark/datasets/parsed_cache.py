"""Crowds on texts, cached once they are parsed and checked, because workbooks take seconds to read."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from crowdbench.benchmark.datasets.content_checks import reading
from crowdbench.core.crowds.annotations import Annotations
from crowdbench.engine.features.cache import Arrays, cache_entry, ensure_cached, file_checksum, read_cached
from crowdbench.engine.features.dataset import Dataset


def parse_once(parse: Callable[[], Dataset], files: Sequence[Path], identity: str) -> Dataset:
    """Call `parse` only if a byte of the files, or the data set's identity, is new."""
    checksums = []
    for path in files:
        with reading(path):
            checksums.append(file_checksum(path))
    entry = cache_entry("prepared", ["parsed", identity, checksums])
    ensure_cached(entry, lambda: _to_arrays(parse()))
    return _from_arrays(read_cached(entry))


def _to_arrays(dataset: Dataset) -> Arrays:
    assert dataset.annotations is not None and dataset.test_inputs is not None
    texts = json.dumps([dataset.class_names, dataset.train_inputs.tolist(), dataset.test_inputs.tolist()])
    numbers = asdict(dataset.annotations) | {
        "train_labels": dataset.train_labels,
        "test_labels": dataset.test_labels,
    }
    return {"texts": np.frombuffer(texts.encode(), np.uint8)} | {
        name: np.atleast_1d(value) for name, value in numbers.items() if value is not None
    }


def _from_arrays(arrays: Arrays) -> Dataset:
    class_names, train, test = json.loads(arrays["texts"].tobytes())
    sizes = len(train), int(arrays["num_annotators"][0]), len(class_names)
    return Dataset(
        class_names=tuple(class_names),
        train_inputs=np.array(train, dtype=object),
        train_labels=arrays.get("train_labels"),
        annotations=Annotations(arrays["items"], arrays["annotators"], arrays["labels"], *sizes),
        test_inputs=np.array(test, dtype=object),
        test_labels=arrays["test_labels"],
    )
