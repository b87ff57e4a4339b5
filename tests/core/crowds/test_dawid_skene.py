from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.crowds.dawid_skene import dawid_skene
from crowdbench.core.crowds.drift import doubts_about
from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files.reader import read_crowd


def from_rows(rows, *sizes):
    return Annotations(*np.array(rows, dtype=np.int64).reshape(-1, 3).T, *sizes)


def simulate(confusions, items, rng):
    annotators, classes, _ = confusions.shape
    truth = rng.integers(classes, size=items)
    item, annotator = np.indices((items, annotators)).reshape(2, -1)
    labels = (confusions[annotator, truth[item]].cumsum(axis=1) < rng.random((len(item), 1))).sum(axis=1)
    return Annotations(item, annotator, labels, items, annotators, classes), truth


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["bluebird", "rte"])
def test_agrees_with_crowd_kit(name, real_data):
    oracle = pytest.importorskip("crowdkit.aggregation").DawidSkene(n_iter=10, tol=-np.inf)
    crowd = read_crowd(real_data / "classic" / f"{name}_crowd.txt", layout="long").annotations
    oracle.fit(pd.DataFrame({"task": crowd.items, "worker": crowd.annotators, "label": crowd.labels}))
    fitted = dawid_skene(crowd, iterations=10, smoothing=0, tolerance=0)
    np.testing.assert_allclose(fitted.posteriors, oracle.probas_.sort_index()[[0, 1]], atol=1e-6)
    np.testing.assert_allclose(fitted.prior, oracle.priors_[[0, 1]], atol=1e-6)
    annotators, given = np.array(oracle.errors_.index.tolist()).T
    np.testing.assert_allclose(fitted.confusions[annotators, :, given], oracle.errors_[[0, 1]], atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_agrees_with_crowd_kit_where_annotators_never_see_most_classes():
    rng = np.random.default_rng(0)
    annotators = np.concatenate([rng.choice(150, 3, replace=False) for _ in range(100)])
    items = np.arange(100).repeat(3)
    labels = np.where(rng.random(300) < 0.7, items % 5, rng.integers(5, size=300))
    oracle = pytest.importorskip("crowdkit.aggregation").DawidSkene(n_iter=3, tol=-np.inf)
    oracle.fit(pd.DataFrame({"task": items, "worker": annotators, "label": labels}))
    crowd = Annotations(items, annotators, labels, 100, 150, 5)
    fitted = dawid_skene(crowd, iterations=3, smoothing=0, tolerance=0)
    np.testing.assert_allclose(fitted.posteriors, oracle.probas_.sort_index()[list(range(5))], atol=1e-6)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.98, 0.02], [0.8, 0.1, 0.06, 0.04], [0.125] * 8])
@pytest.mark.parametrize("smoothing", [0.1, 10])
def test_lone_labels_stand_without_claiming_certainty(shares, smoothing):
    rng = np.random.default_rng(0)
    labels = rng.choice(len(shares), 500, p=shares)
    crowd = Annotations(np.arange(500), rng.integers(60, size=500), labels, 500, 60, len(shares))
    fitted = dawid_skene(crowd, smoothing=smoothing)
    np.testing.assert_allclose(fitted.prior, np.bincount(labels) / 500, atol=0.005)
    np.testing.assert_allclose(fitted.posteriors, (np.eye(len(shares))[labels] + fitted.prior) / 2, atol=1e-6)


def test_a_few_shared_items_expose_a_spammer_without_costing_the_rare_class():
    rng = np.random.default_rng(0)
    truth = (rng.random(3000) < 0.1).astype(int)
    rows = [
        (item, annotator, truth[item] ^ (rng.random() < (0.5 if annotator == 0 else 0.03)))
        for item in range(3000)
        for annotator in (range(5) if item < 200 else [item % 5])
    ]
    labels = dawid_skene(from_rows(rows, 3000, 5, 2)).posteriors.argmax(axis=1)
    assert not labels[200::5].any()
    assert labels[(truth == 1) & (np.arange(3000) % 5 > 0)].mean() > 0.9


def test_doubts_name_a_lost_class_and_count_overruled_votes():
    rows = [(item, annotator, item // 20) for item in range(42) for annotator in range(2)]
    crowd = from_rows([*rows, (42, 0, 0), (42, 1, 3), (43, 0, 1)], 45, 2, 4)

    def doubts(changes):
        labels = np.array([0] * 20 + [1] * 20 + [2, 2, 0, 1, 0])
        labels[list(changes)] = list(changes.values())
        return doubts_about("It", labels, crowd, ["a", "b", "c", "tied"])

    assert doubts({0: 1, 1: 1, 43: 0}) == doubts({40: -1, 41: -1}) == []
    assert doubts({40: 0, 41: 0}) == ["It gives no item the class 'c', which won the vote on 2 items."]
    assert doubts({0: 1, 1: 1, 2: 1}) == [
        "It overrules the annotators on 3 of the 42 items on which they all agree (7%)."
    ]


def test_confusion_matrices_of_an_impossible_size_are_refused():
    crowd = from_rows([(0, 0, 0)], 1, 10**6, 2000)
    for allocate in (dawid_skene, Annotations.confusions):
        with pytest.raises(InputError, match="annotators × classes²"):
            allocate(crowd)


def test_recovers_confusions_as_true_by_given():
    careful = 0.7 * np.eye(3) + 0.1
    shifted = 0.3 * np.eye(3) + 0.7 * np.roll(np.eye(3), 1, axis=1)
    confusions = np.array([careful, careful, careful, shifted, np.full((3, 3), 1 / 3)])
    crowd, truth = simulate(confusions, 4000, np.random.default_rng(0))
    fitted = dawid_skene(crowd)
    np.testing.assert_allclose(fitted.confusions, confusions, atol=0.05)
    vote = crowd.majority_vote(np.random.default_rng(0))
    assert (fitted.posteriors.argmax(axis=1) == truth).mean() > (vote == truth).mean() + 0.05
    assert 1 < fitted.iterations < 100


@pytest.mark.parametrize("smoothing", [0, 10])
def test_1200_labels_on_one_item_do_not_underflow(smoothing):
    # The likelihood of the true class is about exp(-1,300), far below the smallest float.
    crowd, truth = simulate(np.tile(0.4 * np.eye(4) + 0.15, (1200, 1, 1)), 24, np.random.default_rng(0))
    posteriors = dawid_skene(crowd, smoothing=smoothing).posteriors
    np.testing.assert_allclose(posteriors, np.eye(4)[truth], atol=1e-9)


def test_one_item_with_1200_annotators_who_label_nothing_else():
    crowd = from_rows([(0, annotator, int(annotator >= 500)) for annotator in range(1200)], 1, 1200, 2)
    assert dawid_skene(crowd).posteriors[0, 1] > 0.99


@pytest.mark.parametrize("smoothing", [0, 10])
def test_idle_items_annotators_and_classes(smoothing):
    fitted = dawid_skene(from_rows([(0, 0, 0), (0, 1, 0), (2, 0, 2)], 3, 3, 3), smoothing=smoothing)
    assert list(fitted.posteriors[[0, 2]].argmax(axis=1)) == [0, 2]
    assert not fitted.posteriors[:, 1].any()
    np.testing.assert_allclose(fitted.posteriors[1], fitted.prior)
    np.testing.assert_allclose(fitted.posteriors.sum(axis=1), 1)
    np.testing.assert_allclose(fitted.confusions.sum(axis=2), 1)


def test_no_labels_or_a_single_class():
    np.testing.assert_allclose(dawid_skene(from_rows([], 2, 1, 4)).posteriors, 0.25)
    np.testing.assert_allclose(dawid_skene(from_rows([(0, 0, 0)], 1, 1, 1)).posteriors, 1)


def test_light_annotators_are_not_taken_for_guessers():
    rows = [(item, 2 * item + k, int(item == 0)) for item in range(6) for k in range(2)]
    assert list(dawid_skene(from_rows(rows, 6, 12, 2)).posteriors.argmax(axis=1)) == [1, 0, 0, 0, 0, 0]


def test_gold_is_kept_and_exposes_a_wrong_majority():
    right = 0.9 * np.eye(2) + 0.05
    crowd, truth = simulate(np.array([right, 1 - right, 1 - right]), 200, np.random.default_rng(0))
    fitted = dawid_skene(crowd, gold=np.where(np.arange(200) < 120, truth, -1))
    assert np.array_equal(fitted.posteriors[:120], np.eye(2)[truth[:120]])
    assert (fitted.posteriors.argmax(axis=1) == truth)[120:].mean() > 0.9
    assert (dawid_skene(crowd).posteriors.argmax(axis=1) == truth).mean() < 0.1


@pytest.mark.parametrize("smoothing", [0, 10])
def test_working_in_blocks_changes_no_number(smoothing, monkeypatch):
    crowd, truth = simulate(np.tile(0.4 * np.eye(10) + 0.06, (4, 1, 1)), 50, np.random.default_rng(0))
    crowd = replace(crowd, num_items=53)
    gold = np.where(np.arange(53) % 4 == 0, np.resize(truth, 53), -1)
    whole = dawid_skene(crowd, gold=gold, smoothing=smoothing)
    monkeypatch.setattr("crowdbench.core.crowds.dawid_skene.BLOCK_CELLS", 70)
    assert np.array_equal(dawid_skene(crowd, gold=gold, smoothing=smoothing).posteriors, whole.posteriors)


@pytest.mark.parametrize(
    "wrong",
    [
        {"smoothing": -1},
        {"gold": np.array([2])},
        {"gold": np.array([0, 0])},
        {"prior": [1, 0]},
        {"prior": [1, 1]},
    ],
)
def test_bad_settings_are_refused(wrong):
    with pytest.raises(InputError):
        dawid_skene(from_rows([(0, 0, 0)], 1, 1, 2), **wrong)
