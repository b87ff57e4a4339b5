from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdbench import Annotations, Dataset, DatasetSource, DataSettings, InputError
from crowdbench.engine.features.dataset import load_checked

TRUTH = np.arange(6) % 2
GOOD = {
    "class_names": ("no", "yes"),
    "train_inputs": np.zeros((6, 3)),
    "train_labels": TRUTH,
    "annotations": Annotations(np.arange(6), TRUTH, TRUTH, 6, 2, 2),
    "test_inputs": np.zeros((6, 3)),
    "test_labels": TRUTH,
}
IMAGES = dict.fromkeys(("train_inputs", "test_inputs"), np.zeros((6, 1, 8, 8), np.uint8))


def load(declared, returned):
    members = {"real_crowd": True, "identity": lambda _: "1", "load": lambda *_: Dataset(**GOOD | returned)}
    return load_checked(type("Mine", (DatasetSource,), members | declared)(), Path(), DataSettings())


@pytest.mark.parametrize(
    ("declared", "returned", "named"),
    [
        ({"real_crowd": False}, {}, "Mine.*real_crowd = True"),
        ({}, {"annotations": None}, "no annotations"),
        ({}, {"annotations": Annotations([], [], [], 6, 2, 2)}, "no annotations"),
        ({}, {"annotations": np.zeros((6, 2))}, r"crowdbench\.Annotations"),
        ({"real_crowd": False}, {"annotations": None, "train_labels": None}, "train_labels"),
        ({}, {"train_labels": np.eye(2)[TRUTH]}, "train_labels.*one-hot"),
        ({}, {"test_labels": np.eye(2, dtype=int)[TRUTH]}, "test_labels.*one-hot"),
        ({}, {"test_labels": np.array(["no", "yes"])[TRUTH]}, "test_labels.*whole numbers"),
        ({}, {"train_labels": TRUTH / 2}, "train_labels.*whole numbers"),
        ({}, {"train_labels": np.where(TRUTH, 1, np.nan)}, "train_labels.*NaN"),
        ({}, {"test_inputs": None, "test_labels": None}, "has_test_set"),
        ({}, {"test_inputs": np.zeros((6, 4))}, r"\(3,\).*\(4,\)"),
        ({}, {"train_inputs": pd.DataFrame(np.zeros((6, 3)))}, "train_inputs.*NumPy"),
        ({}, {"train_inputs": np.full((6, 3), "a")}, "not numbers"),
        ({"images": True}, IMAGES, 'input_kind = "images"'),
        ({"input_kind": "images"}, {"train_inputs": np.zeros((6, 1, 8, 8))}, "uint8"),
        ({"load": lambda *_: GOOD}, {}, r"crowdbench\.Dataset"),
    ],
)
def test_a_plug_ins_mistake_is_named(declared, returned, named):
    with pytest.raises(InputError, match=named):
        load(declared, returned)


@pytest.mark.parametrize(
    "labels", [TRUTH.tolist(), TRUTH.astype(float), TRUTH.astype(bool), TRUTH.astype(np.uint8)]
)
def test_whole_numbers_of_any_type_are_labels(labels):
    found = load({"input_kind": "images"}, IMAGES | {"train_labels": labels}).train_labels
    assert found.dtype == np.int64 and np.array_equal(found, TRUTH)
