import itertools
import math
import runpy

import numpy as np
import pytest
import scipy.stats
from sklearn.linear_model import LogisticRegression

from crowdbench.benchmark.report.compare import elo
from support.paths import ROOT


def logistic_elo(scores, penalty):
    """scikit-learn's fit of every game as a row, with the first method at 1,000."""
    rows, won, weights = [], [], []
    for first, second in itertools.combinations(range(len(scores)), 2):
        for ours, theirs in zip(scores[first], scores[second], strict=True):
            share = 0.5 if ours == theirs else float(ours > theirs)
            rows += [np.eye(len(scores))[first] - np.eye(len(scores))[second]] * 2
            won += [1, 0]
            weights += [share, 1 - share]
    model = LogisticRegression(C=1 / penalty, fit_intercept=False, tol=1e-10, max_iter=1000)
    (strengths,) = model.fit(rows, won, sample_weight=weights).coef_
    return 1000 + 400 * (strengths - strengths[0]) / math.log(10)


def play(ratings, games, chance):
    """Scores under which the higher of two follows the Elo curve exactly, as Gumbel noise makes it."""
    return np.array(ratings)[:, None] * math.log(10) / 400 + chance.gumbel(size=(len(ratings), games))


def test_ratings_are_those_of_a_logistic_regression():
    scores = play([1000, 1100, 900, 1400, 1050], 100, np.random.default_rng(0)).round()
    ratings = elo.rate(elo.count_wins(scores), 0)
    np.testing.assert_allclose(ratings, logistic_elo(scores, elo.PENALTY), atol=0.01)
    np.testing.assert_allclose(ratings, logistic_elo(scores, 1e-9), atol=2)


def test_ten_wins_to_one_is_400_points_and_a_tie_is_half_a_win():
    wins = elo.count_wins(np.array([[0.0] * 11, [1] * 9 + [0, 0]]))
    assert wins.tolist() == [[0, 1], [10, 0]]
    np.testing.assert_allclose(elo.rate(1000 * wins, 0), [1000, 1400], atol=0.1)
    np.testing.assert_allclose(elo.rate(1000 * wins, None), [800, 1200], atol=0.1)


def test_methods_that_never_lose_to_those_below_keep_finite_ratings_in_order():
    ratings = elo.rate(elo.count_wins(np.arange(25.0)[:, None].repeat(100, 1)), 0)
    assert np.isfinite(ratings).all() and (np.diff(ratings) > 0).all()


def test_known_strengths_are_recovered():
    known = [1000, 850, 1100, 1300]
    wins = elo.count_wins(play(known, 20_000, np.random.default_rng(1)))
    np.testing.assert_allclose(elo.rate(wins, 0), known, atol=10)


def test_the_margin_is_the_jackknifes_over_data_sets():
    chance = np.random.default_rng(3)
    # A data set's games all fall alike, so an interval over games would be a third as wide as it should.
    scores = [play([1000, 1100, 950], 1, chance).repeat(10, 1) for _ in range(8)]
    left_out = [logistic_elo(np.hstack(scores[:i] + scores[i + 1 :]), elo.PENALTY) for i in range(8)]
    expected = scipy.stats.t.ppf(0.975, 7) * np.sqrt(7 * np.var(left_out, axis=0))
    margins = elo.margins(np.array([elo.count_wins(own) for own in scores]), 0)
    np.testing.assert_allclose(margins, expected, atol=0.1)


def test_data_sets_that_agree_still_leave_the_doubt_of_their_games():
    wins = np.array([[[0, 4], [6, 0]]] * 10, dtype=float)
    # The log-odds of 60 wins in 100 games have a variance of 1 / (100 × 0.6 × 0.4).
    expected = scipy.stats.t.ppf(0.975, 9) * elo.POINTS / math.sqrt(24)
    np.testing.assert_allclose(elo.margins(wins, 0), [0, expected], rtol=0.01)
    assert np.isnan(elo.margins(wins[:1], 0)).all()


@pytest.mark.slow
def test_intervals_cover_the_true_ratings_nineteen_times_in_twenty():
    coverage = runpy.run_path(str(ROOT / "benchmarks" / "elo_coverage.py"))["coverage"]
    assert 0.935 <= coverage(methods=8, sets=10, shared=0.5, trials=400) <= 0.975
