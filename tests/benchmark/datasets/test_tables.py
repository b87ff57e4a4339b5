import numpy as np
import pandas as pd
import pytest

from crowdbench import InputError, dataset_from_tables
from support.paths import ROOT
from support.texts import encoded  # noqa: F401

ITEMS = pd.DataFrame(
    {
        "text": ["你好", "再见", "no label", "谢谢", " 你好", "谢谢", "spare"],
        "x": [0.0, 1, 2, 3, 0, 4, 5],
        "truth": ["dog", None, "cat", "cat", "dog", "dog", "cat"],
        "part": ["train"] * 3 + ["test"] * 3 + ["unused"],
    },
    index=list("abcdefg"),
)
LABELS = pd.DataFrame(
    [("d", "cy", "cat"), ("b", "ann", "dog"), ("a", "bo", "dog"), ("b", "ann", "cat"), ("c", "bo", None)],
    columns=["item", "annotator", "label"],
)


def test_test_items_lose_their_labels_and_repeats_are_dropped():
    data = dataset_from_tables(ITEMS, LABELS)
    crowd = data.annotations
    assert data.class_names == ("cat", "dog")
    assert (data.train_inputs.tolist(), data.train_labels.tolist()) == (["你好", "再见"], [1, -1])
    assert (data.test_inputs.tolist(), data.test_labels.tolist()) == (["谢谢"], [0])
    assert (crowd.items.tolist(), crowd.labels.tolist(), crowd.num_annotators) == ([0, 1], [1, 0], 2)


def test_columns_of_numbers_are_features():
    data = dataset_from_tables(ITEMS, LABELS, inputs=["x"])
    assert (data.train_inputs.tolist(), data.test_inputs.tolist()) == ([[0], [1]], [[3], [4]])


def test_without_parts_a_stratified_third_of_the_items_with_a_truth_is_tested():
    items = pd.DataFrame({"x": range(100), "truth": [0] * 60 + [1] * 30 + [None] * 10})
    data = dataset_from_tables(
        items, pd.DataFrame({"item": range(100), "annotator": 0, "label": 1}), inputs=["x"]
    )
    assert data.class_names == ("0", "1")
    assert np.bincount(data.test_labels).tolist() == [20, 10]
    assert np.bincount(data.train_labels + 1).tolist() == [10, 40, 20]


@pytest.mark.parametrize(
    ("items", "labels", "named"),
    [
        (ITEMS.drop(columns="truth"), LABELS, "'truth'"),
        (ITEMS, LABELS.rename(columns={"annotator": "worker"}), "'annotator'"),
        (ITEMS.rename(index={"g": "f"}), LABELS, "several rows: 'f'"),
        (ITEMS.reset_index(), LABELS, "index: 'a', 'b', 'd'"),
        (ITEMS, LABELS.replace("cat", "Cat"), "'Cat'"),
        (ITEMS, LABELS.replace("cy", None), "annotator: 'd'"),
        (ITEMS.replace("spare", None), LABELS, "input: 'g'"),
        (ITEMS.replace("unused", "valid"), LABELS, "'valid'"),
        (ITEMS.assign(part="test"), LABELS, "no truth: 'b'"),
    ],
)
def test_a_mistake_in_the_tables_is_named(items, labels, named):
    with pytest.raises(InputError, match=named):
        dataset_from_tables(items, labels)


@pytest.mark.slow
def test_the_documented_example_runs_from_its_file(cli, real_data, tmp_path):
    file = ROOT / "examples" / "plugin" / "crowdbench_example" / "tweets.py"
    assert file.read_text().partition("\n\n")[2] in (ROOT / "docs" / "datasets.md").read_text()
    options = "--data-dir", real_data, "--out", tmp_path / "out", "--seeds", 1, "--set", "train.epochs=1"
    done = cli("run", "--methods", "major-vote", "--datasets", f"{file}:Tweets", *options)
    assert done.status == 0, done.err
    assert "Tweets" in done.out
