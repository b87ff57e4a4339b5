"""Successive halving, on made-up scores."""

from types import SimpleNamespace

import pytest

from crowdbench import Execution, Grid, load_results, tune
from crowdbench.benchmark.runs.job.selection import CRITERIA
from crowdbench.benchmark.runs.planner import Planner
from crowdbench.benchmark.runs.successive_halving import Trial, TuningIncomplete, best_trial, halve
from crowdbench.benchmark.runs.tuning import likely_runs, plan_trials
from support.crowded import CrowdedDigits


def run_race(score, count=16, folds=3):
    """The outcome, and the trials that each fold ran. A score of None is a divergence."""
    spec = {"method": "m", "dataset": "d"}
    trials = [
        Trial({}, [SimpleNamespace(spec=SimpleNamespace(id=(place, fold), **spec)) for fold in range(folds)])
        for place in range(count)
    ]
    results, rounds = {}, []
    while isinstance(state := halve(trials, results), list):
        rounds.append([run.spec.id[0] for run in state])
        for run in state:
            value = score(*run.spec.id)
            results[run.spec.id] = SimpleNamespace(
                status="failed" if value is None else "finished",
                diverged=value is None,
                curve={name: [None, value] for name in (*CRITERIA, "agreement")},
            )
    return state, rounds


def test_the_better_half_goes_on_and_the_defaults_keep_a_place():
    tuning, rounds = run_race(lambda place, fold: place / 100)
    assert rounds == [[*range(16)], [0, *range(9, 16)], [0, 13, 14, 15]]
    assert tuning.chosen == best_trial(tuning.trials) == 15
    assert [trial.dropped_after for trial in tuning.trials] == [None] + [1] * 8 + [2] * 4 + [None] * 3


def test_an_easy_first_fold_does_not_let_a_dropped_trial_win():
    tuning, _ = run_race(lambda place, fold: (0.8 if fold == 0 else 0.2) + place / 100)
    assert tuning.trials[1].scores["agreement"] > tuning.trials[15].scores["agreement"]
    assert tuning.chosen == best_trial(tuning.trials) == 15


def test_trials_are_ranked_on_all_their_folds_so_far():
    scores = {15: [0.9, 0.1, 0.9], 14: [0.8, 0.8, 0.5]}
    tuning, rounds = run_race(lambda place, fold: scores.get(place, [0.55 + place / 1000] * 3)[fold])
    assert (rounds[2], tuning.chosen) == ([0, 12, 13, 14], 14)
    assert tuning.trials[14].scores["vote"] == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("count", "folds", "sizes"), [(16, 5, [16, 8, 4, 4, 4]), (9, 3, [9, 5, 4]), (3, 2, [3, 3])]
)
def test_no_race_narrows_below_four(count, folds, sizes):
    assert [len(ran) for ran in run_race(lambda place, fold: 0.5, count, folds)[1]] == sizes


def test_a_trial_that_diverges_leaves_the_race_even_with_the_defaults():
    tuning, rounds = run_race(lambda place, fold: None if (place, fold) in {(0, 0), (15, 2)} else place / 100)
    assert rounds[1:] == [[*range(8, 16)], [12, 13, 14, 15]]
    assert (tuning.chosen, tuning.trials[0].scores) == (14, None)
    with pytest.raises(TuningIncomplete, match="diverged"):
        run_race(lambda place, fold: None)


@pytest.mark.slow
def test_shards_train_every_fold_and_choose_as_one_command_does(tmp_path):
    grid = Grid(
        methods="major-vote", datasets=CrowdedDigits(), folds=2, preset="cpu", settings={"train.epochs": 2}
    )
    alone = Execution(out=tmp_path / "alone")
    assert len(likely_runs(plan_trials(Planner(grid), 6), alone)) == 6 + 4
    _, choices = tune(grid, alone, trials=6)
    trials = load_results(alone.out / "trials")
    assert [trial.curve["agreement"][0] for trial in trials] == [None] * (6 + 4)

    with pytest.raises(TuningIncomplete, match="other shards"):
        tune(grid, Execution(out=tmp_path / "shards", shard=(1, 2)), trials=6)
    assert tune(grid, Execution(out=tmp_path / "shards", shard=(2, 2)), trials=6)[1] == choices
