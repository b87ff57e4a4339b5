"""Simulated crowds against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdbench import Annotations, InputError
from crowdbench.core.crowds.annotations import gini
from crowdbench.core.crowds.simulation.cases import builtin_cases, parse_cases
from crowdbench.core.crowds.simulation.simulate import assign, scale_classes, simulate
from crowdbench.core.crowds.thinning import thin
from crowdbench.core.settings.shared import Group
from crowdbench.engine.training.split import Split, describe_crowd

TRUTH = np.arange(40_000) % 10
SIGNATURES = np.random.default_rng(0).normal(size=(len(TRUTH), 4))
EYE = np.eye(10)


def crowd(groups, annotators=250, labels=3, imbalance=1.0, seed=0, items=40_000):
    options = {"num_annotators": annotators, "labels_per_item": labels, "imbalance": imbalance, "seed": seed}
    return simulate(TRUTH[:items], 10, groups, signatures=SIGNATURES[:items], **options)


def everyone(*groups):
    """(items, annotators) answers, from one annotator per group who labels every item."""
    return crowd(groups, len(groups), len(groups), imbalance=0).labels.reshape(len(TRUTH), -1)


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        (Group(kind="sym", error=0.3), 0.7 * EYE + 0.3 / 9 * (1 - EYE)),
        (Group(kind="pair", error=0.6), 0.4 * EYE + 0.6 * np.roll(EYE, 1, axis=1)),
        (Group(kind="class", classes=(2, 5)), np.where(np.isin(np.arange(10), (2, 5))[:, None], EYE, 0.1)),
        (Group(kind="dummy"), np.full((10, 10), 0.1)),
    ],
)
def test_confusions(group, expected):
    np.testing.assert_allclose(EYE[TRUTH].T @ EYE[everyone(group)[:, 0]] / 4000, expected, atol=0.025)


def test_followers():
    followers = [Group(kind=kind, leader=1) for kind in ("copy", "supportive", "opposite")]
    leader, copy, supportive, opposite = everyone(Group(kind="sym", error=0.4), *followers).T
    right = leader == TRUTH
    assert (copy == leader).all()
    for answers, sure in ((supportive, right), (opposite, ~right)):
        assert (answers == TRUTH)[sure].all()
        np.testing.assert_allclose(np.bincount((answers - TRUTH)[~sure] % 10) / (~sure).sum(), 0.1, atol=0.01)


def test_copiers_agree_on_items_that_their_leader_did_not_label():
    drawn = crowd([Group(kind="dummy"), Group(kind="copy", leader=1)], annotators=20, imbalance=0)
    copying = (drawn.annotators % 2 == 1) & ~np.isin(drawn.items, drawn.items[drawn.annotators == 0])
    items, labels = drawn.items[copying], drawn.labels[copying]
    same_item = items[1:] == items[:-1]
    assert same_item.sum() > 1000
    assert (labels[1:] == labels[:-1])[same_item].all()


def test_item_errors_keep_their_rate_and_follow_the_input():
    from sklearn.linear_model import LogisticRegression

    first, second = everyone(*[Group(kind="item", error=0.3)] * 2).T
    wrong, both = first != TRUTH, (first != TRUTH) & (second != TRUTH)
    assert wrong.mean() == pytest.approx(0.3, abs=0.01)
    assert both.mean() == pytest.approx(
        0.6**2 / 3, abs=0.01
    )  # The mean square of a uniform chance on (0, 0.6).
    assert (first == second)[both].all()
    assert np.abs(LogisticRegression().fit(SIGNATURES, wrong).coef_).max() > 0.4


@pytest.mark.parametrize(
    ("case", "labels", "vote"),
    [("IND-I", 45, 54), ("IND-II", 35, 41), ("IND-III", 43, 51), ("IND-IV", 63, 76)],
)
def test_the_cases_are_as_hard_as_stated(case, labels, vote):
    crowds = [crowd(builtin_cases()[case], seed=seed, items=2000) for seed in range(30)]
    summaries = [describe_crowd(Split(drawn, np.arange(2000), np.arange(0)), TRUTH) for drawn in crowds]
    assert np.mean([100 * summary.label_accuracy for summary in summaries]) == pytest.approx(labels, abs=1.5)
    assert np.mean([100 * summary.vote_accuracy for summary in summaries]) == pytest.approx(vote, abs=2)


def test_workloads():
    def workloads(imbalance, seed):
        return np.bincount(
            assign(50_000, 250, 3, imbalance, np.random.default_rng(seed)).ravel(), minlength=250
        )

    standard = [workloads(1, seed) for seed in range(8)]
    assert np.mean([gini(loads) for loads in standard]) == pytest.approx(0.63, abs=0.02)
    assert np.mean([(loads == 0).sum() for loads in standard]) == pytest.approx(15, abs=5)
    assert gini(workloads(0, 0)) < 0.03 < gini(workloads(0.25, 0)) < 0.5 < 0.8 < gini(workloads(4, 0))


def test_annotators_are_drawn_in_proportion_without_replacement():
    weights = np.random.default_rng(5).beta(0.4, 3, 4)
    weights /= weights.sum()
    chosen = assign(100_000, 4, 2, 1, np.random.default_rng(5))
    pairs = np.bincount(chosen[:, 0] * 4 + chosen[:, 1], minlength=16).reshape(4, 4) / len(chosen)
    np.testing.assert_allclose(
        pairs, np.outer(weights / (1 - weights), weights) * (1 - np.eye(4)), atol=0.005
    )


@given(st.integers(0, 1000), st.integers(1, 6), st.sampled_from([0, 1, 20]))
def test_an_item_gets_distinct_annotators(seed, labels, imbalance):
    assert all(
        len(set(row)) == labels for row in assign(30, 6, labels, imbalance, np.random.default_rng(seed))
    )


def test_class_sets_keep_their_share():
    assert scale_classes((1, 3, 8), 10).tolist() == [1, 3, 8]
    assert [len(scale_classes((1, 3, 4, 6, 8), classes)) for classes in (2, 8, 100)] == [1, 4, 50]


def test_gini_is_half_the_relative_mean_difference():
    loads = np.array([0, 3, 3, 10, 41])
    assert gini(loads) == pytest.approx(np.abs(loads[:, None] - loads).mean() / loads.mean() / 2)


def test_thinning_keeps_nested_subsets():
    full = crowd(builtin_cases()["IND-I"], labels=5, items=100)
    one, three = (thin(full, count, np.random.default_rng(0)) for count in (1, 3))
    triples = [set(zip(part.items, part.annotators, part.labels, strict=True)) for part in (one, three, full)]
    assert triples[0] < triples[1] < triples[2]
    assert set(three.labels_per_item()) == {3}


@given(st.permutations(range(6)))
def test_row_order_does_not_change_a_crowd(order):
    triples = np.array([[0, 0, 1], [0, 1, 0], [1, 1, 1], [2, 0, 0], [2, 1, 1], [2, 2, 1]])
    assert (
        Annotations(*triples[order].T, 3, 3, 2).fingerprint()
        == Annotations(*triples.T, 3, 3, 2).fingerprint()
    )


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([{"kind": "sym"}], "needs 'error'"),
        ([{"kind": "dummy", "error": 0.1}], "takes no 'error'"),
        ([{"kind": "sym", "error": 30}], "less than or equal to 1"),
        ([{"kind": "copy", "leader": 1}], "follows no one"),
        ([], "at least 1 item"),
    ],
)
def test_a_bad_case_is_explained(groups, message):
    with pytest.raises(InputError, match=message):
        parse_cases({"mine": {"groups": groups}})
