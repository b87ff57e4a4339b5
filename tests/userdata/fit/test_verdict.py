import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score

from crowdbench.userdata.fit.calibration import learn_from_votes
from crowdbench.userdata.fit.scores import Scorer
from crowdbench.userdata.fit.verdict import Judge
from support.simulated import answers, as_crowd


def tempered(probabilities, temperature):
    powers = probabilities ** (1 / temperature)
    return powers / powers.sum(axis=1, keepdims=True)


def crowd_for(items, seed=0, per_item=3, accuracies=(0.9, 0.8, 0.7, 0.6)):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=items)
    return truth, as_crowd(answers(truth, 3, accuracies, per_item, rng), 3), rng


def predictions(truth, rng, **accuracies):
    return {name: np.eye(3)[answers(truth, 3, [share], 1, rng)[:, 0]] for name, share in accuracies.items()}


def test_equal_methods_leave_the_order_alone_where_the_best_score_would_not():
    kept = best = 0
    for seed in range(60):
        truth, crowd, rng = crowd_for(200, seed)
        predicted = predictions(truth, rng, a=0.75, b=0.75, c=0.75, d=0.75)
        kept += Judge(predicted, crowd, None).verdict().method == "a"
        best += max(predicted, key=lambda name: (predicted[name] * crowd.vote_shares()).sum()) == "a"
    assert kept >= 57 and best <= 25


@pytest.mark.parametrize("per_item", [1, 3])
def test_a_beaten_leader_gives_way_to_the_next_in_order(per_item):
    truth, crowd, rng = crowd_for(600, per_item=per_item)
    verdict = Judge(predictions(truth, rng, a=0.6, b=0.8, c=0.82), crowd, None).verdict()
    assert verdict.method == "b" and "a comes before it, but b clearly agrees better" in verdict.reason


def test_a_sure_but_slight_lead_and_a_lead_on_four_items_decide_nothing():
    for items, spoilt in ((20_000, 200), (4, 4)):
        truth, crowd, _ = crowd_for(items, accuracies=(0.9,) * 4)
        worse = np.where(np.arange(items) < spoilt, (truth + 1) % 3, truth)
        predicted = {"a": np.eye(3)[worse]} | dict.fromkeys("bcd", np.eye(3)[truth])
        assert Judge(predicted, crowd, None).verdict().method == "a"


def test_true_labels_overrule_a_crowd_that_shares_a_bias():
    truth, _, rng = crowd_for(600)
    biased = np.where((truth == 0) & (rng.random(600) < 0.6), 1, truth)
    crowd = as_crowd(answers(biased, 3, (0.9,) * 4, 3, rng), 3)
    right, copying, gold = np.eye(3)[truth], np.eye(3)[biased], np.where(np.arange(600) < 90, truth, -1)
    assert Judge({"right": right, "copying": copying}, crowd, None).verdict().method == "copying"
    assert Judge({"right": right, "copying": copying}, crowd, gold).verdict().method == "right"
    verdict = Judge({"copying": copying, "right": right}, crowd, gold).verdict()
    assert verdict.method == "right" and "on the true labels" in verdict.reason


@pytest.mark.parametrize("temperature", [0.5, 3])
@pytest.mark.parametrize(("accuracy", "per_item", "known"), [(0.75, 4, 0), (1, 1, 0), (0.4, 1, 1)])
def test_calibration_finds_the_chance_of_the_true_class(temperature, accuracy, per_item, known):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([0.4] * 3, size=3000)
    truth = rng.multinomial(1, chances).argmax(axis=1)
    crowd = as_crowd(answers(truth, 3, (accuracy,) * 6, per_item, rng), 3)
    stated = tempered(chances, 1 / temperature)
    calibrated = tempered(stated, learn_from_votes(stated, crowd, truth if known else None).temperature)
    right = (chances.argmax(axis=1) == truth).mean()
    assert abs(calibrated.max(axis=1).mean() - right) < 0.03 < 0.09 < abs(stated.max(axis=1).mean() - right)


@pytest.mark.parametrize(("rate", "shifted"), [(0.05, True), (0.35, False)])
def test_a_model_that_takes_classes_for_equal_learns_that_one_dominates(rate, shifted):
    rng = np.random.default_rng(0)
    truth = (rng.random(3000) < rate).astype(int)
    odds = np.exp(2 * rng.normal(2 * truth - 1))
    equal = np.column_stack([1 / (1 + odds), odds / (1 + odds)])
    found = learn_from_votes(equal, as_crowd(answers(truth, 2, (0.9,) * 5, 3, rng), 2), None)
    assert bool(found.offsets) == shifted
    if shifted:
        bayes = odds * rate / (odds * rate + 1 - rate)
        assert np.abs(found.apply(equal, equal)[:, 1] - bayes).mean() < 0.01


def test_a_few_right_answers_do_not_make_a_model_certain():
    truth = np.arange(6) % 3
    stated = 0.4 * np.eye(3)[truth] + 0.2
    assert (
        0.6
        < tempered(stated, learn_from_votes(stated, as_crowd(truth[:, None], 3), None).temperature).max()
        < 0.9
    )


def test_scores_match_scikit_learns():
    truth, crowd, rng = crowd_for(200, per_item=1)
    predicted, gold = predictions(truth, rng, a=0.7)["a"], np.where(truth < 2, truth, -1)
    answered = predicted.argmax(axis=1)
    table = Scorer(truth >= 0, crowd, gold).table(answered, "xyz")
    for row, labels in {
        "crowd labels": crowd.labels,
        "majority votes": crowd.labels,
        "true labels": gold,
    }.items():
        given, ours = labels[labels >= 0], answered[labels >= 0]
        precisions, recalls = (
            measure(given, ours, labels=range(3), average=None, zero_division=np.nan)
            for measure in (precision_score, recall_score)
        )
        expected = [len(given), (given == ours).mean(), np.bincount(given).max() / len(given)]
        expected += [np.nanmean(recalls), *precisions, *recalls]
        assert table.loc[row].tolist() == pytest.approx(expected, nan_ok=True)


def test_a_tie_shares_its_item_and_an_unlabelled_item_has_no_part():
    crowd = as_crowd(np.array([[0, 0, 1], [0, 1, -1], [-1, -1, -1]]), 2)
    table = Scorer(np.ones(3, bool), crowd).table(np.zeros(3, int), "xy")
    assert table[["count", "score"]].to_numpy().tolist() == [[5, 0.6], [2, 0.75]]


def test_a_model_that_finds_a_rare_class_beats_guessing_and_guesses_seldom_do():
    rng = np.random.default_rng(0)
    truth = (rng.random(2000) < 0.03).astype(int)
    scorer = Scorer(truth >= 0, as_crowd(truth[:, None], 2))
    finding = np.where(rng.random(2000) < np.where(truth, 0.77, 0.05), 1, 0)
    scores = scorer.table(finding, "ab").iloc[0]
    assert scores["score"] < scores["commonest_class"] and scorer.beat_guessing(finding)
    assert not scorer.beat_guessing(0 * truth)
    assert sum(scorer.beat_guessing(rng.permutation(finding)) for _ in range(100)) < 10
