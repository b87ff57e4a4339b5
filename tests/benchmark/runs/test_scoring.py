"""Scores against scikit-learn and worked examples."""

import numpy as np
import pytest
from sklearn import metrics

from crowdbench import Annotations
from crowdbench.benchmark.runs.job.metrics import score_predictions, score_recovery
from crowdbench.benchmark.runs.job.selection import CRITERIA, HeldOut, best_by_mean_rank, vote_weights


def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities, truth = rng.dirichlet([1, 1, 1, 0.5], 200), rng.integers(3, size=200)
    ours, predicted = score_predictions(probabilities, truth), probabilities.argmax(1)
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert ours["macro_f1"] == pytest.approx(metrics.f1_score(truth, predicted, average="macro"), abs=1e-4)
    assert ours["log_loss"] == pytest.approx(
        metrics.log_loss(truth, probabilities, labels=range(4)), abs=1e-4
    )


def test_calibration_error():
    # Four items at 0.9 of which two are right, and one at 0.55 that is right: (4 × 0.4 + 0.45) / 5.
    probabilities = np.array([[0.9, 0.1]] * 4 + [[0.45, 0.55]])
    assert score_predictions(probabilities, np.array([0, 0, 1, 1, 1]))["calibration_error"] == 0.41


def test_recovery_leaves_out_annotators_with_few_labels():
    labels = [0] * 5 + [0, 0, 0, 1, 1] + [0, 1, 1, 1, 1] + [1]
    crowd = Annotations([*range(5)] * 3 + [0], np.repeat(range(4), [5, 5, 5, 1]), labels, 5, 4, 2)
    recovery = score_recovery(np.array([0.9, 0.3, 0.4, 1.0]), crowd, np.zeros(5, dtype=int))
    assert (recovery.mean_absolute_error, recovery.rank_correlation, recovery.annotators) == (0.2, 0.5, 3)


def test_held_out_scores():
    # Item 0 has the votes 0, 0, 1 and item 1 the tie 1, 2.
    crowd = Annotations([0, 0, 0, 1, 1], [0, 1, 2, 0, 1], [0, 0, 1, 1, 2], 2, 3, 3)
    scores = HeldOut(crowd, np.array([0, 1])).score(np.array([0, 2]))
    assert scores["agreement"] == 3 / 5
    assert scores["vote"] == (1 + 0.5) / 2
    assert scores["confident_vote"] == pytest.approx((2 / 3 + 0.5 * 0.5) / (2 / 3 + 0.5), abs=1e-5)


def test_vote_weights_recover_log_odds_and_beat_the_plain_vote():
    rng, accuracy = np.random.default_rng(0), np.array([0.9, 0.7, 0.5, 0.25, 0.25])
    truth = rng.integers(4, size=(4000, 1))
    labels = np.where(rng.random((4000, 5)) < accuracy, truth, (truth + rng.integers(1, 4, (4000, 5))) % 4)
    crowd = Annotations(*np.ones((4000, 5)).nonzero(), labels.ravel(), 4000, 5, 4)
    np.testing.assert_allclose(vote_weights(crowd), np.log(3 * accuracy / (1 - accuracy)), atol=0.5)
    scores = HeldOut(crowd, np.arange(4000)).score(truth[:, 0])
    assert scores["vote"] + 0.05 < scores["weighted_vote"] < scores["confident_weighted_vote"]


def test_the_best_mean_rank_wins_over_the_best_mean():
    assert (
        best_by_mean_rank(dict(zip(CRITERIA, [[0.9, 0.1], [0.5, 0.6], [0.5, 0.6], [0.5, 0.6]], strict=True)))
        == 1
    )
