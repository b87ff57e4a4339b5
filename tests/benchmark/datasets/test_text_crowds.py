"""The ten crowds that share one way of splitting, against counts that were made without these loaders."""

import re
import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest

from crowdbench.benchmark.datasets.tables import hold_out
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_arrays, hash_json
from crowdbench.engine.features.dataset import load_checked
from crowdbench.engine.plugins.registry import load_dataset_source

pytestmark = pytest.mark.slow

# Classes, items, annotators and labels of the whole crowd; then the percent of labels and of votes that are right.
PUBLISHED = {
    "enisear": (7, 1001, 34, 5005, 74.67, 79.52),
    "restaurants": (5, 1755, 150, 8775, 45.38, 49.87),
    "appendicitis": (2, 1664, 21, 8213, 89.57, 91.05),
    "twitterpos": (12, 13_480, 177, 67_406, 70.60, 78.14),
    "emoji": (4, 3000, 4, 12_000, 38.70, 42.68),
    "banking77-llm": (77, 3080, 20, 59_152, 63.18, 68.37),
    "llmjudge": (4, 4423, 33, 145_956, 46.40, 52.42),
    "babe-llm": (2, 2694, 13, 35_006, 63.42, 71.73),
    "trec-rules": (6, 4723, 68, 8594, 59.97, 53.35),
    "chemprot-rules": (10, 2756, 26, 5008, 48.10, 55.39),
}
CONTENT = {
    "enisear": "2e9ae66500dd",
    "restaurants": "d3dd6c0ed6f9",
    "appendicitis": "1bfdc5b4ea8f",
    "twitterpos": "8eef5e1b2f76",
    "emoji": "d7d619df2bad",
    "banking77-llm": "91ca6cf4fdfb",
    "llmjudge": "8df739b6d2a2",
    "babe-llm": "f9be45b21921",
    "trec-rules": "3b2ea0abaf9e",
    "chemprot-rules": "b444d2226727",
}


@pytest.fixture(scope="module")
def read(real_data):
    return cache(lambda name: load_dataset_source(name).read(real_data / name))


@pytest.fixture(scope="module")
def load(real_data, read):
    @cache
    def load(name):
        source = load_dataset_source(name)
        source.read = lambda folder: read(name)
        return load_checked(source, real_data, DataSettings())

    return load


def key(text):
    return re.sub("[^a-z0-9]", "", text.lower())


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_whole_crowd(read, name):
    tables = read(name)
    labels = tables.labels.drop_duplicates(["item", "annotator"], keep="last")
    counts = labels.groupby(["item", "label"]).size().unstack(fill_value=0)
    is_true = counts.columns.to_numpy() == tables.items["truth"][counts.index].to_numpy()[:, None]
    counts = counts.to_numpy()
    winners = counts == counts.max(axis=1, keepdims=True)
    right, vote = counts[is_true].sum() / counts.sum(), ((winners & is_true).sum(1) / winners.sum(1)).mean()
    sizes = len(tables.class_names), len(counts), labels["annotator"].nunique(), counts.sum()
    assert (*sizes, round(100 * right, 2), round(100 * vote, 2)) == PUBLISHED[name]


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_split_keeps_texts_truths_and_labels_together(read, load, name):
    data, tables = load(name), read(name)
    crowd = data.annotations
    assert len(data.train_inputs) <= 4000 and len(data.test_inputs) <= 3000
    assert crowd.labels_per_item().min() > 0 and crowd.workloads().min() > 0
    assert not set(map(key, data.train_inputs)) & set(map(key, data.test_inputs))
    assert len(set(map(key, data.test_inputs))) == len(data.test_inputs)
    votes = tables.labels.groupby("item")["label"].agg(lambda given: tuple(sorted(given)))
    published = {
        (key(row.text), row.truth, votes.get(item))
        for item, row in zip(tables.items.index, tables.items.itertuples(), strict=True)
    }
    for item in range(0, crowd.num_items, 50):
        given = tuple(sorted(crowd.labels[crowd.items == item]))
        assert (key(data.train_inputs[item]), data.train_labels[item], given) in published


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_content_changes_only_with_the_identity(load, name):
    data = load(name)
    inputs = data.kind.fingerprint(data.train_inputs, data.test_inputs)
    found = hash_json(
        [inputs, hash_arrays(data.train_labels, data.test_labels), data.annotations.fingerprint()]
    )
    assert (load_dataset_source(name).identity(), found) == (f"{name}-1", CONTENT[name])


def test_the_published_test_sets(load):
    assert [len(load(name).test_inputs) for name in ("enisear", "restaurants", "babe-llm")] == [
        983,
        544,
        1668,
    ]


def test_trecs_test_questions_do_not_give_their_class_away(load):
    assert "how far is it from denver to aspen ?" in load("trec-rules").test_inputs


def test_no_sentence_of_chemprot_is_on_both_sides(load):
    data = load("chemprot-rules")
    train, test = (
        {key(text.split(" | ", 2)[2]) for text in part} for part in (data.train_inputs, data.test_inputs)
    )
    assert not train & test


def test_a_word_stands_among_its_neighbours(read):
    assert read("twitterpos").items["text"][4] == "win | predict I won't [win] a single game"


def test_a_held_out_group_stays_whole():
    groups = pd.Series(np.random.default_rng(0).permutation(np.arange(300) // 5))
    part = hold_out(groups % 2, 0.3, groups)
    assert part.groupby(groups).nunique().max() == 1
    assert (groups[part == "test"] % 2).value_counts().tolist() == [45, 45]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("enisear/enISEAR_validation.tsv", b"Fear\tsadness", b"Fear\tfear"),
        ("enisear/de2enISEAR.tsv", b"Sentence\t", b"Text\t"),
        ("restaurants/CEBaB-v1.1.zip", b"PK\5\6", b""),
        ("appendicitis/results.csv", b'"No","-","0","0"', b'"No","Yes","0","0"'),
        ("emoji/TweetEval-Annotated.jsonl", b'"ground_truth_label":3', b'"ground_truth_label":2'),
        ("banking77-llm/train.csv", b"I am still waiting on my card?", b"Where is it?"),
        ("banking77-llm/o1-mini_08_02_2025.csv", b"How do I locate my card?,(cut),11,,41", b""),
        ("trec-rules/valid.json", b"the 49 steps", b"the 39 steps"),
    ],
)
def test_a_damaged_file_is_refused_and_left_alone(real_data, tmp_path, file, old, new):
    name = file.partition("/")[0]
    shutil.copytree(real_data / name, tmp_path / name, copy_function=shutil.copyfile)
    path = tmp_path / file
    assert old in path.read_bytes()
    path.write_bytes(damaged := path.read_bytes().replace(old, new, 1))
    with pytest.raises(InputError, match=re.escape(str(tmp_path / name))) as error:
        load_dataset_source(name).load(tmp_path, DataSettings())
    assert str(error.value).count("is damaged") == 1
    assert path.read_bytes() == damaged


def test_files_are_parsed_again_only_when_they_change(real_data, tmp_path):
    shutil.copytree(real_data / "enisear", tmp_path / "enisear", copy_function=shutil.copyfile)
    source = load_dataset_source("enisear")
    source.load(tmp_path, DataSettings())
    source.read = lambda folder: 1 / 0
    assert len(source.load(tmp_path, DataSettings()).annotations) == 5005
    (tmp_path / "enisear" / "de2enISEAR.tsv").write_text("other")
    with pytest.raises(ZeroDivisionError):
        source.load(tmp_path, DataSettings())
