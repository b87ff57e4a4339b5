"""The eight crowds whose files lie on GitHub, against counts that were made without these loaders."""

import csv
import gzip
import re
import shutil
from functools import cache

import numpy as np
import pytest

from crowdbench.benchmark.datasets.agnews import AGNews
from crowdbench.benchmark.datasets.cifar10 import CIFAR10
from crowdbench.benchmark.datasets.cifar10s import CIFAR10S
from crowdbench.benchmark.datasets.income import Income
from crowdbench.benchmark.datasets.leaves import Leaves
from crowdbench.benchmark.datasets.mbic import MBIC
from crowdbench.benchmark.datasets.medical import Medical
from crowdbench.benchmark.datasets.sentiment import Sentiment
from crowdbench.benchmark.datasets.splits import stratified
from crowdbench.benchmark.datasets.votes import collect_votes
from crowdbench.benchmark.datasets.weather import Weather
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_arrays, hash_json

pytestmark = pytest.mark.slow
SOURCES = {
    source.__name__.lower(): source()
    for source in (Sentiment, AGNews, MBIC, Medical, Weather, CIFAR10S, Leaves, Income)
}


@pytest.fixture(scope="module")
def load(real_data):
    return cache(lambda name: SOURCES[name].load(real_data, DataSettings()))


def right_and_vote(crowd, truth):
    """Percent of labels, and of majority votes in expectation, that equal the known truth."""
    counts = crowd.vote_counts()
    winners = counts == counts.max(axis=1, keepdims=True)
    vote = (winners[np.arange(len(truth)), truth] / winners.sum(axis=1))[truth >= 0].mean()
    right = (crowd.labels == truth[crowd.items])[truth[crowd.items] >= 0].mean()
    return round(100 * right, 2), round(100 * vote, 2)


@pytest.mark.parametrize(
    ("name", "counts", "accuracies"),
    [
        ("sentiment", (2, 4999, 203, 27_746, 3000), (78.95, 88.59)),
        ("agnews", (4, 3000, 10, 28_768, 3000), (75.55, 85.99)),
        ("mbic", (2, 1700, 809, 17_755, 1971), (64.62, 72.98)),
        ("medical", (2, 2514, 455, 39_153, 621), None),
        ("weather", (5, 700, 102, 14_000, 300), None),
        ("cifar10s", (10, 1000, 248, 6200, 3000), (84.35, 92.95)),
    ],
)
def test_counts(load, name, counts, accuracies):
    data, source = load(name), SOURCES[name]
    crowd = data.annotations
    assert (
        crowd.num_classes,
        crowd.num_items,
        crowd.num_annotators,
        len(crowd),
        len(data.test_inputs),
    ) == counts
    assert source.input_kind == data.kind.name
    assert source.has_true_labels == (data.train_labels is not None) == bool(accuracies)
    if accuracies:
        assert right_and_vote(crowd, data.train_labels) == accuracies


@pytest.mark.parametrize(
    ("name", "whole", "accuracies", "shapes"),
    [
        ("leaves", (6, 384, 83, 3840), (55.03, 64.28), ((256, 64), (128, 64))),
        ("income", (2, 600, 73, 11_999), (61.86, 73.42), ((400, 105), (200, 105))),
    ],
)
def test_a_third_is_the_test_set_and_loses_its_labels(
    load, real_data, monkeypatch, name, whole, accuracies, shapes
):
    data = load(name)
    assert (data.train_inputs.shape, data.test_inputs.shape) == shapes
    assert np.array_equal(np.bincount(data.train_labels), 2 * np.bincount(data.test_labels))
    monkeypatch.setattr("crowdbench.benchmark.datasets.ceka.stratified", lambda *_: np.array([], dtype=int))
    uncut = SOURCES[name].load(real_data, DataSettings())
    crowd = uncut.annotations
    assert (crowd.num_classes, crowd.num_items, crowd.num_annotators, len(crowd)) == whole
    assert right_and_vote(crowd, uncut.train_labels) == accuracies
    places = {row.tobytes(): place for place, row in enumerate(uncut.train_inputs)}
    kept = [places[row.tobytes()] for row in data.train_inputs]
    assert np.array_equal(data.annotations.vote_counts(), crowd.vote_counts()[kept])


def test_incomes_categories_become_columns_of_zeros_and_ones(load):
    inputs = load("income").train_inputs
    # The file's first row: 30, Private, 19847, Some-college, 10, ..., 40 hours, United-States.
    assert inputs[0, :13].tolist() == [30, 1, 0, 0, 0, 0, 0, 0, 0, 19847, 0, 1, 0]
    numbers = [0, 9, 26, 61, 62, 63]
    assert set(np.delete(inputs, numbers, axis=1).sum(axis=1)) == {8}


def test_cifar10s_takes_its_images_from_the_test_batch(load, real_data):
    data, whole = load("cifar10s"), CIFAR10().load(real_data, DataSettings())
    labels = {
        image.tobytes(): label for image, label in zip(whole.test_inputs, whole.test_labels, strict=True)
    }
    for images, truth in ((data.train_inputs, data.train_labels), (data.test_inputs, data.test_labels)):
        assert [labels[image.tobytes()] for image in images] == truth.tolist()
    assert (np.bincount(data.train_labels).min(), np.bincount(data.train_labels).max()) == (38, 181)
    assert SOURCES["cifar10s"].load_crowd(real_data)[0].fingerprint() == data.annotations.fingerprint()


def test_three_of_mbics_sentences_have_no_truth(load):
    assert (load("mbic").train_labels == -1).sum() == 3


@pytest.mark.parametrize("name", SOURCES)
def test_no_test_item_is_in_training(load, name):
    def keys(inputs):
        if inputs.ndim > 1:
            return {item.tobytes() for item in inputs}
        # Of a medical input, the sentence alone counts, whichever two terms stand before it.
        texts = (text.split(" | ", 2)[2] for text in inputs) if name == "medical" else inputs
        return {re.sub("[^a-z0-9]", "", text.lower()) for text in texts}

    # Weather keeps its 300 test tweets, two of which other tweets happen to repeat.
    repeated = {"well", "isithotoutside"} if name == "weather" else set()
    assert keys(load(name).train_inputs) & keys(load(name).test_inputs) == repeated


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sentiment", "0c8dc8b0f0c4"),
        ("agnews", "d92bc1161d1b"),
        ("mbic", "cd2a6a2f2641"),
        ("medical", "782790169178"),
        ("weather", "d8085b63f110"),
        ("cifar10s", "91474715594b"),
        ("leaves", "6a0ffed178f9"),
        ("income", "532012f286fd"),
    ],
)
def test_the_content_changes_only_with_the_identity(load, name, content):
    data = load(name)
    inputs = data.kind.fingerprint(data.train_inputs, data.test_inputs)
    found = hash_json(
        [inputs, hash_arrays(data.train_labels, data.test_labels), data.annotations.fingerprint()]
    )
    assert (SOURCES[name].identity(), found) == (f"{name}-1", content)


def test_the_cut_keeps_the_classes_shares():
    labels = np.random.default_rng(0).choice(4, 7001, p=[0.02, 0.08, 0.3, 0.6])
    places = stratified(labels)
    assert len(set(places)) == 3000
    assert np.abs(np.bincount(labels[places]) - np.bincount(labels) * 3000 / 7001).max() <= 1
    assert stratified(labels[:50]).tolist() == list(range(50))


def test_the_later_of_two_votes_counts():
    votes = [("b", "x", 0), ("a", "y", 0), ("other", "z", 0), ("b", "x", 1)]
    crowd = collect_votes(votes, ["a", "b"], annotators=2, labels_per_class=(1, 1))
    assert [crowd.items.tolist(), crowd.annotators.tolist(), crowd.labels.tolist()] == [
        [0, 1],
        [1, 0],
        [0, 1],
    ]


def halved(content):
    return content[: len(content) // 2]


def emptied(content):
    return b""


def reversed_lines(content):
    return b"\n".join(content.splitlines()[::-1])


def without_last_line(content):
    return b"\n".join(content.splitlines()[:-1])


@pytest.mark.parametrize(
    ("file", "spoil"),
    [
        ("sentiment/answers.txt", reversed_lines),
        ("sentiment/answers.txt", without_last_line),
        ("sentiment/Sentiment_text_train.txt", reversed_lines),
        ("sentiment/Sentiment_Z_train.txt", reversed_lines),
        ("sentiment/sentence_polarity.zip", halved),
        ("agnews/AG_Upwork_1.xlsx", halved),
        ("agnews/labels.txt", reversed_lines),
        ("agnews/test.csv", lambda content: content.replace(b'"3"', b'"2"', 1)),
        ("mbic/raw_labels_MBIC.xlsx", emptied),
        ("mbic/final_labels_SG2.csv", halved),
        ("medical/RelEx_batch_07.csv", halved),
        ("medical/ground_truth_treat.csv", lambda content: content.replace(b"AUTISM", b"ASTHMA", 1)),
        ("weather/weatherTweets.tsv.gz", halved),
        (
            "weather/weatherTweets.tsv.gz",
            lambda content: gzip.compress(without_last_line(gzip.decompress(content))),
        ),
        ("weather/CF.csv", halved),
        ("cifar10s/raw_human_data.csv", halved),
        ("cifar10s/raw_human_data.csv", emptied),
        ("leaves/leaves6.arffx", lambda content: content.replace(b"0.03125", b"0.13125", 1)),
        ("leaves/leaves6.response.txt", without_last_line),
        ("income/income94.gold.txt", lambda content: content.replace(b"0\t0", b"0\t1", 1)),
    ],
)
def test_a_damaged_file_is_named_and_left_alone(real_data, tmp_path, file, spoil):
    name = file.partition("/")[0]
    shutil.copytree(real_data / name, tmp_path / name, copy_function=shutil.copyfile)
    path = tmp_path / file
    path.write_bytes(damaged := spoil(path.read_bytes()))
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        SOURCES[name].load(tmp_path, DataSettings())
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("name", ["sentiment", "weather", "leaves", "medical"])
def test_line_ends_of_a_windows_checkout_change_nothing(load, real_data, tmp_path, name):
    shutil.copytree(real_data / name, tmp_path / name, copy_function=shutil.copyfile)
    for path in (tmp_path / name).iterdir():
        if path.suffix not in (".zip", ".gz"):
            path.write_bytes(re.sub(rb"\r?\n", b"\r\n", path.read_bytes()))
    data = SOURCES[name].load(tmp_path, DataSettings())
    assert np.array_equal(data.train_inputs, load(name).train_inputs)
    assert data.annotations.fingerprint() == load(name).annotations.fingerprint()


def test_other_worker_ids_give_the_same_crowd(load, real_data, tmp_path):
    shutil.copytree(real_data / "medical", tmp_path / "medical", copy_function=shutil.copyfile)
    for path in (tmp_path / "medical").glob("RelEx*"):
        with path.open(encoding="latin-1", newline="") as file:
            header, *rows = csv.reader(file)
        worker = header.index("_worker_id")
        for row in rows:
            row[worker] = row[worker][::-1]
        with path.open("w", encoding="latin-1", newline="") as file:
            csv.writer(file).writerows([header, *rows])
    crowd, _, _ = Medical().load_crowd(tmp_path)
    assert crowd.fingerprint() == load("medical").annotations.fingerprint()
