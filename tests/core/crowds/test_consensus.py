import runpy

import numpy as np
import pytest

from crowdbench import Annotations, InputError, find_consensus
from crowdbench.core.crowds import candidates
from crowdbench.core.crowds.groups import compare_pairs, find_groups
from support.hard_crowds import copiers, from_matrix, noisy, people, rare, rules
from support.paths import ROOT

pytestmark = pytest.mark.filterwarnings("error")


def labels_of(crowd, **known):
    return find_consensus(crowd, **known).labels(np.random.default_rng(0))[0]


def vote(crowd):
    return crowd.majority_vote(np.random.default_rng(0))


def only(truth, items):
    return np.where(np.isin(np.arange(len(truth)), items), truth, -1)


@pytest.mark.parametrize(
    ("settings", "groups"),
    [
        ({}, [[0, 1, 2]]),
        ({"count": 2}, [[0, 1, 2]]),
        ({"groups": (5,), "size": 3}, [[0, 1, 2, 3, 4]]),
        ({"groups": (2, 3)}, [[0, 1], [2, 3, 4]]),
        ({"accuracy": 0.97}, [[0, 1, 2]]),
        ({"groups": (), "accuracy": np.linspace(0.5, 1, 12), "each": 6}, []),
    ],
    ids=["three", "two classes", "a majority", "two groups", "beside experts", "nobody"],
)
def test_copiers_are_found_and_count_as_one(settings, groups):
    crowd, truth = copiers(**settings)
    assert [group.tolist() for group in find_groups(crowd)] == groups
    assert (labels_of(crowd) == truth).mean() > 0.93


def test_an_audit_reveals_copiers_whom_people_who_never_overlap_cannot():
    crowd, truth = copiers(each=1, accuracy=0.9)
    assert find_groups(crowd) == []
    found = find_consensus(crowd, audit=only(truth, range(200)))
    assert [group.tolist() for group in found.groups] == [[0, 1, 2]]
    assert (found.probabilities().argmax(axis=1) == truth)[200:].mean() > 0.82


def test_kappa_equals_scikit_learns():
    from sklearn.metrics import cohen_kappa_score

    crowd, _ = copiers(items=200)
    expected = cohen_kappa_score(*(crowd.labels[crowd.annotators == one] for one in (0, 2)))
    assert compare_pairs(crowd, np.array([2, 0])).kappa[0, 1] == pytest.approx(expected)


def test_a_rare_class_keeps_its_f1():
    def f1(labels, truth):
        return 2 * (labels * truth).sum() / (labels.sum() + truth.sum())

    gains = [f1(labels_of(crowd), truth) - f1(vote(crowd), truth) for crowd, truth in map(rare, range(4))]
    assert np.mean(gains) > -0.01


def test_rules_that_fire_on_everything_are_discounted():
    crowd, truth = rules()
    fired = crowd.labels_per_item() > 0
    assert (labels_of(crowd) == truth)[fired].mean() > (vote(crowd) == truth)[fired].mean() + 0.15


def test_second_labels_for_one_class_do_no_harm():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=3000)
    first, second = (people(truth, 3, rng, accuracy=0.8, size=15, each=1) for _ in range(2))
    again = np.flatnonzero(first.max(axis=1) == 0)[:500]
    table = np.hstack([first, np.where(np.isin(np.arange(3000), again)[:, None], second, -1)])
    assert (labels_of(from_matrix(table, 3)) == truth).mean() > (first.max(axis=1) == truth).mean() - 0.01


@pytest.mark.parametrize("each", [1, 2, 3])
@pytest.mark.parametrize("chosen", ["doubtful", "one class", "wrong"])
def test_true_labels_of_chosen_items_do_not_mislead(chosen, each):
    crowd, truth = copiers(groups=(), each=each, accuracy=np.linspace(0.6, 0.9, 12))
    labels, confidence = find_consensus(crowd).labels(np.random.default_rng(0))
    last = {"doubtful": confidence, "one class": truth != 1, "wrong": labels == truth}[chosen]
    gold = only(truth, np.argsort(last, kind="stable")[:150])
    after = labels_of(crowd, gold=gold)
    assert (after == truth)[gold >= 0].all()
    assert (after == truth)[gold < 0].mean() > (labels == truth)[gold < 0].mean() - 0.02


def test_with_many_classes_ties_are_doubtful_and_the_shortlist_changes_little(monkeypatch):
    crowd, truth = copiers(groups=(), count=40, accuracy=np.linspace(0.5, 0.9, 12))
    found = find_consensus(crowd, gold=only(truth, range(50)))
    probabilities, (labels, confidence) = found.probabilities(), found.labels(np.random.default_rng(0))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(probabilities[np.arange(len(truth)), labels], confidence)
    assert confidence[50:][crowd.leading_votes()[1][50:] == 1].max() < 0.75
    monkeypatch.setattr(candidates, "FEW_CLASSES", 40)
    whole = find_consensus(crowd, gold=only(truth, range(50))).probabilities()
    assert np.abs(whole[np.arange(len(truth)), labels] - confidence).mean() < 0.03


def test_a_landslide_is_nearly_certain():
    labels = np.arange(20_000) % 10 == 0
    crowd = Annotations(0 * labels, range(20_000), labels, 1, 20_000, 3)
    assert find_consensus(crowd).probabilities()[0, 0] > 0.94


@pytest.mark.parametrize("count", [3, 20])
def test_a_model_has_a_say_only_if_it_foresees_the_votes(count):
    crowd, truth = copiers(groups=(), count=count, each=2, accuracy=0.7)
    good = np.eye(count)[noisy(truth, 0.9, count, np.random.default_rng(1))]
    good[:10] = np.nan
    alone, useless, helped = (
        find_consensus(crowd, predictions=given).probabilities() for given in (None, good[::-1], good)
    )
    assert np.abs(useless - alone).max(axis=1).mean() < 0.03
    assert (helped.argmax(axis=1) == truth).mean() > (alone.argmax(axis=1) == truth).mean() + 0.12


def test_an_audit_calibrates_shared_errors_without_scoring_itself():
    crowd, truth = copiers(groups=(6,), each=0)
    plain, audited = find_consensus(crowd), find_consensus(crowd, audit=only(truth, range(300)))
    right = (plain.beliefs.argmax(axis=1) == truth).mean()
    assert plain.beliefs.max(axis=1).mean() > right + 0.15
    assert audited.beliefs.max(axis=1).mean() == pytest.approx(right, abs=0.05)
    changed = only(truth, range(300))
    changed[0] = (changed[0] + 1) % 4
    np.testing.assert_array_equal(find_consensus(crowd, audit=changed).beliefs[0], audited.beliefs[0])


@pytest.mark.parametrize(
    "given", [{"gold": [9, 0]}, {"audit": [0]}, {"prior": [1, 1]}, {"predictions": np.ones((2, 3))}]
)
def test_arrays_that_do_not_fit_the_crowd_are_refused(given):
    with pytest.raises(InputError, match=next(iter(given))):
        find_consensus(Annotations([0, 1], [0, 0], [0, 1], 2, 1, 2), **given)


@pytest.mark.slow
def test_gains_and_calibration_on_the_label_only_crowds(real_data):
    script = runpy.run_path(str(ROOT / "benchmarks" / "aggregation.py"))
    aggregators = {name: script["load_aggregator"](name) for name in ("major-vote", "blend")}
    scores = script["measure"](script["label_only_crowds"](real_data), aggregators, seeds=1).sort_index()
    assert scores.loc[("major-vote", "all", "MS"), "accuracy"] == pytest.approx(70.42, abs=0.005)
    gain = scores.loc["blend", "accuracy"] - scores.loc["major-vote", "accuracy"]
    assert gain["all"].mean() > 2.5 and gain["2"].mean() > 5 and gain.min() > -3
    assert scores.loc["blend"].loc["all", "calibration"].mean() < 7
    assert f"{gain['2'].mean():+.1f}" in script["gain_table"](scores, "2", each=False)
