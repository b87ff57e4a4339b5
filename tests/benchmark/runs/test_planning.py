"""Crossed settings, and what planning says before any training."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from crowdbench import Execution, Grid, InputError
from crowdbench.benchmark.runs.forecast import _complete, forecast
from crowdbench.benchmark.runs.job.job import Job
from crowdbench.benchmark.runs.launch.progress import GridProgress
from crowdbench.benchmark.runs.planner import Planner
from crowdbench.benchmark.runs.runner import plan_grid
from crowdbench.benchmark.runs.tuning import grid_text, plan_trials
from crowdbench.cli.grid_options import GridOptions
from crowdbench.cli.options import parse_values
from crowdbench.engine.plugins.registry import load_method
from crowdbench.userdata.fit.arrays import from_arrays
from crowdbench.userdata.fit.recipe import choose_recipes
from support.crowded import CrowdedDigits

ONE = {"cases": "IND-I", "seeds": 1, "preset": "cpu"}


def test_a_methods_setting_multiplies_only_its_own_runs(tmp_path):
    (tmp_path / "grid.toml").write_text(
        'methods = "ccc,major-vote"\ncases = "IND-I"\nseeds = 1\npreset = "cpu"\n'
        "[cross]\nccc.groups = [2, 3, 4]\ntrain.hidden = [8, [16, 8]]\n"
    )
    specs = [run.spec for run in plan_grid(Grid.from_toml(tmp_path / "grid.toml"))]
    assert Counter(spec.method for spec in specs) == {"ccc": 6, "major-vote": 2}
    one_by_one = {
        run.spec.id
        for groups, hidden in product([2, 3, 4], [8, [16, 8]])
        for run in plan_grid(
            Grid(methods="ccc,major-vote", settings={"ccc.groups": groups, "train.hidden": hidden}, **ONE)
        )
    }
    assert {spec.id for spec in specs} == one_by_one


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1, 2.5", [1, 2.5]),
        ("sgd,none", ["sgd", "none"]),
        ("[8,4],16", [[8, 4], 16]),
        ("True,false", [True, False]),
    ],
)
def test_values_between_commas(text, values):
    assert parse_values(text) == values


def test_flags_override_a_files_crossing(cli, tmp_path):
    (tmp_path / "grid.toml").write_text("[cross]\ntrain.epochs = [1, 2, 3]\ntrain.lr = [0.1, 0.2, 0.3]")
    flags = ("--methods", "major-vote", "--cases", "IND-I", "--seeds", 1, "--epochs", 1, "--out", tmp_path)
    done = cli("run", tmp_path / "grid.toml", *flags, "--cross", "train.lr=0.1,0.2", "--debug")
    assert done.status == 0 and "2 runs" in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "--cross", "train.lr="), "needs a list"),
        (("run", "--cross", "train.lr=0.1,-1"), "train.lr = -1"),
        (("run", "--cross", "train.epochs=1,2", "--epochs", 3), "both set and crossed"),
        (("run", "--methods", "major-vote", "--cross", "ccc.groups=1,2"), "ccc must be among the methods"),
        (("run", "--suite", "real-1", "--cross", "train.lr=0.1,0.2"), "takes no train.lr"),
        (("tune", "--cross", "train.lr=0.1,0.2"), "cannot be tuned"),
        (("sweep", "train.lr", "--values", "1,2", "--cross", "train.lr=0.1,0.2"), "is the axis"),
        (("run", "--datasets", "weather", "--backbone", "cnn"), "weather gives texts"),
    ],
)
def test_mistakes_are_named(cli, tmp_path, arguments, message):
    done = cli(*arguments, "--out", tmp_path)
    assert done.status == 2 and message in " ".join(done.err.split())


def test_a_huge_crossing_is_refused_before_it_is_expanded():
    cross = {f"train.{name}": list(range(1, 1001)) for name in ("epochs", "hidden", "batch_size")}
    with pytest.raises(InputError, match="1,000,000,000 runs"):
        plan_grid(Grid(methods="major-vote", cross=cross, **ONE))


def test_a_dry_run_refuses_what_a_run_would(cli, tmp_path):
    grid = Grid(
        methods="major-vote", datasets=CrowdedDigits(), settings={"crowd.labels_per_item": 4}, seeds=1
    )
    with pytest.raises(InputError, match="cannot be thinned to 4"):
        forecast(plan_grid(grid), Execution(out=tmp_path))


@pytest.mark.slow
def test_a_suites_dry_run_needs_neither_its_data_nor_an_encoder(cli, tmp_path):
    flags = "--methods", "major-vote", "--datasets", "agnews", "--data-dir", tmp_path, "--out", tmp_path
    done = cli("run", "--suite", "real-1", "--force", "--dry-run", *flags)
    assert "10 to train, about" in done.out and not list(tmp_path.iterdir())


def test_times_that_were_not_taken_follow_from_the_others():
    timed = {("quick", "small"): 1.0, ("quick", "large"): 10.0, ("slow", "small"): 3.0}
    known, guessed, unknown = _complete(timed, [("quick", "large"), ("slow", "large"), ("new", "large")])
    assert (known, guessed, np.isnan(unknown)) == (10, pytest.approx(30), True)


class Instant(load_method("major-vote").cls):
    own_learner = True


@pytest.mark.slow
def test_a_method_with_its_own_learner_has_one_epoch_in_the_same_column():
    grid = Grid(methods=["major-vote", Instant], settings={"train.epochs": 9}, **ONE)
    network, own = (run.spec for run in plan_grid(grid))
    assert (network.training.epochs, own.training.epochs) == (9, 1)
    assert (network.display.own_learner, own.display.own_learner) == (False, True)
    assert (network.column_id, network.display.changed) == (own.column_id, own.display.changed)
    trials = plan_trials(Planner(grid), 4)[1]
    assert len({trial.runs[0].spec.id for trial in trials}) == 1


def test_flat_settings_have_the_names_that_set_takes():
    settings = {"train.lr": 0.1, "ccc.groups": 7, "ccc.train.epochs": 3, "crowd.annotators": 9}
    (run,) = plan_grid(Grid(methods="ccc", settings=settings, **ONE))
    assert run.spec.flat_settings().items() >= (settings | {"ccc.train.lr": 0.1}).items()


def test_the_progress_counts_a_methods_own_epochs(tmp_path):
    (run,) = plan_grid(Grid(methods="ccc", settings={"ccc.train.epochs": 7}, **ONE))
    progress = GridProgress([Job(run.spec, "ccc", tmp_path, tmp_path)])
    progress.epochs_done(run.spec, 7)
    assert [task.percentage for task in progress._bars.tasks] == [100, 100]


@pytest.mark.parametrize("fields", [{"settings": {"train.lr": 0.1}}, {"cross": {"train.lr": [0.1, 0.2]}}])
def test_a_shared_setting_that_a_method_does_not_take_is_named_once(caplog, fields):
    tuned = {"digits/IND-I": {"ccc.train.lr": 0.5}}
    plan_grid(Grid(methods="ccc,major-vote", settings_for=tuned, **fields, **ONE))
    assert caplog.text.count("train.lr has no effect on ccc, which has ccc.train.lr") == 1
    assert "major-vote" not in caplog.text


def test_the_epochs_flag_overrides_a_tuned_files_epochs(tmp_path):
    tuned = {"digits/IND-I": {"ccc.train.epochs": 100, "ccc.train.lr": 0.5}}
    (path := tmp_path / "tuned.toml").write_text(
        grid_text(Grid(methods="ccc", settings_for=tuned, **ONE), "")
    )
    for epochs, expected in ((None, 100), (2, 2)):
        (run,) = plan_grid(GridOptions(epochs=epochs).grid(path))
        assert (run.spec.training.epochs, run.spec.training.lr) == (expected, 0.5)


def test_a_tuned_choice_of_none_is_written_and_read_again(tmp_path):
    tuned = {"digits/IND-I": {"ccc.train.annotator_lr": None}}
    grid = Grid(methods="ccc", settings={"train.annotator_lr": 0.5}, settings_for=tuned, **ONE)
    (path := tmp_path / "tuned.toml").write_text(grid_text(grid, ""))
    (run,) = plan_grid(Grid.from_toml(path))
    assert (run.spec.train.annotator_lr, run.spec.training.annotator_lr) == (0.5, None)


def test_a_fits_epochs_override_a_tuned_grids_and_its_rate_is_named(caplog):
    examples = from_arrays(np.eye(4), np.array([[0, 1, 0, 1]]).T, -1)
    grid = Grid(methods="ccc", settings={"ccc.train.epochs": 100, "ccc.train.lr": 0.5})
    (recipe,) = choose_recipes(examples, None, grid, "cpu", {"train.epochs": 2, "train.lr": 0.1})
    assert (recipe.settings.training.epochs, recipe.settings.training.lr) == (2, 0.5)
    assert "train.lr has no effect on ccc" in caplog.text and "epochs" not in caplog.text
