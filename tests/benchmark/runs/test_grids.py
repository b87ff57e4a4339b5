"""Planning, running, sweeping and tuning, as a user does them."""

import csv
import io
import re

import numpy as np
import pytest

from crowdbench import (
    Execution,
    Grid,
    InputError,
    load_results,
    make_table,
    run_grid,
    run_sweep,
    tune,
)
from crowdbench.benchmark.runs.planner import Planner
from crowdbench.benchmark.runs.runner import plan_grid
from crowdbench.benchmark.runs.sweep import plan_sweep
from crowdbench.benchmark.runs.tuning import grid_text, plan_trials
from crowdbench.engine.plugins.lineup import PAPER_METHODS
from support.crowded import CrowdedDigits
from support.paths import ROOT

BENCHMARKS = ROOT / "benchmarks"
QUICK = ("--preset", "cpu", "--seeds", 1, "--epochs", 3)


def specs(**fields):
    return [run.spec for run in plan_grid(Grid(**{"preset": "cpu", "seeds": 1, "cases": "IND-I"} | fields))]


def table_rows(cli, folder):
    return list(csv.DictReader(io.StringIO(cli("table", folder, "--format", "csv").out)))


def test_a_bare_grid_is_the_seven_on_digits():
    planned = [run.spec for run in plan_grid(Grid())]
    assert len({spec.id for spec in planned}) == 7 * 4 * 3
    assert {spec.method for spec in planned} == set(PAPER_METHODS)


# A file that is named like a script holds that script's settings.
GRID_FILES = sorted(path for path in BENCHMARKS.glob("*.toml") if not path.with_suffix(".py").exists())


@pytest.mark.parametrize("path", GRID_FILES, ids=lambda path: path.name)
def test_the_benchmark_grids_plan_without_data(path):
    grid = Grid.from_toml(path)
    runs = plan_sweep(grid)[1] if grid.axis else plan_grid(grid)
    assert {run.spec.seed for run in runs} == set(range(grid.seeds))
    if size := {"synthetic.toml": 280, "real.toml": 105}.get(path.name):
        assert len(runs) == size


def test_identity_follows_the_settings_and_not_their_spelling():
    (base,) = specs(methods="max-mig")
    assert specs(methods="MaxMIG", datasets="Digits", cases="ind_i", preset="paper")[0].id == base.id
    assert (
        specs(methods="max-mig", settings={"train.epochs": 50, "crowd.labels_per_item": 3})[0].id == base.id
    )
    changes = [
        {"train.lr": 0.1},
        {"Max-MIG.smoothing": 0.1},
        {"max-mig.train.lr": 0.1},
        {"crowd.imbalance": 0},
    ]
    changed = [specs(methods="max-mig", settings=change)[0] for change in changes]
    assert len({base.id, *(spec.id for spec in changed)}) == 5
    assert [spec.column_id == base.column_id for spec in changed] == [False, True, True, False]


def test_a_backbone_takes_the_images_themselves():
    (cached,), (whole,) = (
        specs(methods="ccc", datasets="cifar10", settings={"train.backbone": name})
        for name in ("mlp", "ResNet-18")
    )
    assert (cached.data.inputs, whole.data.inputs, whole.data.image_size) == ("encoded", "raw", None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --methods crowdlayr", "Did you mean 'crowd-layer'"),
        ("run --datasets fminst", "Did you mean 'fmnist'"),
        ("run --cases IND-1", "Did you mean 'IND-I'"),
        ("run --preset papers", "Did you mean 'paper'"),
        ("run --set ccc.group=3", "Did you mean 'groups'"),
        ("run --set groups=3", "as in ccc.groups"),
        ("run --set ccc.groups=many", "ccc.groups = 'many'"),
        ("run --set ccc.groups", "NAME=VALUE"),
        ("run --set ccc.train.hidden=200", "All methods in a column share"),
        ("run --seeds 0", "greater than 0"),
        ("run --backbone resnet18", "needs images"),
        ("run --backbone resnet1888", "Did you mean"),
        ("run --cases real", "no real crowd"),
        ("run --datasets music --set crowd.imbalance=0", "has a real crowd"),
        ("run --set crowd.annotators=2", "Raise crowd.annotators"),
        ("run --shard 3/2", "i from 1 to n"),
        ("run --devices 77", "no device '77'"),
        ("run absent.toml", "Cannot read absent.toml"),
        ("sweep labels-per-iten", "Did you mean 'labels-per-item'"),
        ("sweep train.lr", "--values"),
        ("sweep ccc.groups --methods conal", "must be among the methods"),
        ("sweep annotations-per-annotator --values 5000", "lower crowd.annotations_per_annotator"),
        ("tune --trials 1", "at least 2 trials"),
        ("tune --trials 99999999999", "at most 1,000"),
        ("tune --folds 99999999999", "less than or equal to 1000"),
        ("tune --methods all --trials 1000 --folds 1000", "plans at most"),
        ("run --methods all --seeds 10000", "plans at most"),
        ("run --suite real-9", "Unknown suite 'real-9'"),
        ("run --suite real-1 --epochs 3", "fixes its protocol"),
        ("run --suite real-1 --seeds 6", "has 5 seeds"),
        ("run --suite real-1 --datasets digits", "Unknown data set of real-1"),
        ("run --preset real-1 --tag real-1/tuned", "kept for the suite"),
        ("run --track default", "Add --suite"),
        ("run --methods c\x1b[2Jc", "c\\x1b[2Jc"),
    ],
)
def test_a_mistake_is_explained_before_any_work(cli, tmp_path, arguments, message):
    outcome = cli(*arguments.split(), "--out", tmp_path / "out")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert not list(tmp_path.rglob("*.json"))


@pytest.mark.slow
def test_run_trains_prints_and_then_skips(cli, tmp_path):
    arguments = (
        "run",
        "--methods",
        "major-vote,ccc,true-labels",
        "--cases",
        "IND-I",
        *QUICK,
        "--out",
        tmp_path,
    )
    first = cli(*arguments)
    assert first.status == 0
    assert "cpu preset" in first.out and "M.I." in first.out
    results = {result.spec.method: result for result in load_results(tmp_path)}
    assert len({result.crowd.fingerprint for result in results.values()}) == 1
    assert results["true-labels"].curve["accuracy"][-1] > 0.9 > results["major-vote"].curve["accuracy"][-1]
    assert results["ccc"].curve["meta_purity"][-1] > results["ccc"].crowd.label_accuracy
    assert results["ccc"].recovery.rank_correlation > 0.5
    for row in table_rows(cli, tmp_path):
        result = results[row["method"]]
        curve = result.curve["accuracy"]
        expected = {"best": max(curve), "last": curve[-1], "selected": curve[result.selected_epoch]}
        assert float(row["mean"]) == pytest.approx(100 * expected[row["metric"]], abs=0.006)

    again = cli(*arguments)
    assert "3 finished, 0 to train" in again.err
    assert again.out == first.out


def test_a_grid_file_with_its_own_case_and_flags_that_override_it(cli, tmp_path):
    (tmp_path / "cases.toml").write_text(
        '[clean]\ngroups = [{kind = "sym", error = 0}]\n', encoding="utf-8-sig"
    )
    (tmp_path / "grid.toml").write_text(
        'methods = ["conal"]\ncases = ["cases.toml"]\n'
        "[settings]\nconal.scale = 3\n[settings_for.digits]\ntrain.epochs = 90\n"
    )
    assert cli("run", tmp_path / "grid.toml", *QUICK, "--out", tmp_path / "out").status == 0
    (result,) = load_results(tmp_path / "out")
    assert (result.spec.case, result.crowd.label_accuracy) == ("clean", 1)
    assert (result.spec.config["scale"], len(result.curve["loss"])) == (3, 3)


@pytest.mark.slow
def test_test_labels_do_not_move_the_selected_epoch(tmp_path):
    grid = Grid(methods="major-vote", seeds=1, preset="cpu", settings={"train.epochs": 25, "train.lr": 0.01})
    (plain,), (scrambled,) = (
        run_grid(grid.replace(datasets=CrowdedDigits(on)), Execution(out=tmp_path)) for on in (False, True)
    )
    assert plain.selected_epoch == scrambled.selected_epoch < 24
    assert np.argmax(plain.curve["accuracy"]) != np.argmax(scrambled.curve["accuracy"])


@pytest.mark.slow
def test_the_workload_sweep_realises_its_values(cli, tmp_path):
    outcome = cli(
        "sweep",
        "annotations-per-annotator",
        "--values",
        "10,40,160",
        "--methods",
        "major-vote",
        *QUICK,
        "--out",
        tmp_path,
    )
    assert outcome.status == 0
    for result in load_results(tmp_path):
        wanted = result.spec.crowd.annotations_per_annotator
        assert result.crowd.labels / result.crowd.annotators == pytest.approx(wanted, rel=0.01)
        assert re.search(rf"\b{wanted:.0f}\b", outcome.out)
    assert len({result.crowd.labels for result in load_results(tmp_path)}) == 1
    assert {path.suffix for path in (tmp_path / "figures").iterdir()} == {".pdf", ".png"}


@pytest.mark.slow
def test_a_sweep_shares_runs_with_the_main_table_and_hides_none(tmp_path):
    grid = Grid(
        methods="major-vote", datasets=CrowdedDigits(), seeds=1, preset="cpu", settings={"train.epochs": 1}
    )
    (earlier,) = run_grid(
        grid.replace(settings={"train.epochs": 1, "crowd.labels_per_item": 2}), Execution(out=tmp_path)
    )
    for _ in range(2):
        sweep, results = run_sweep(grid.replace(axis="labels-per-item"), Execution(out=tmp_path))
        assert [result.crowd.labels / result.crowd.items for result in results] == [1, 2, 3]
        assert sweep.shared == [earlier.id]


def test_a_seed_that_a_sweep_trained_first_joins_the_main_table_once_a_grid_asks_for_it(cli, tmp_path):
    grid = Grid(
        methods="major-vote", datasets=CrowdedDigits(), seeds=1, preset="cpu", settings={"train.epochs": 1}
    )
    run_sweep(grid.replace(axis="train.lr", values=[0.1]), Execution(out=tmp_path))
    run_grid(grid.replace(settings={"train.epochs": 1, "train.lr": 0.1}), Execution(out=tmp_path))
    assert "MajorVote" in cli("table", tmp_path, "--no-sweeps").out


@pytest.mark.parametrize(
    ("present", "chosen", "preset"),
    [
        (["mps"], (), "cpu"),
        (["cuda:0"], (), "paper"),
        (["cuda:0"], ("cpu",), "cpu"),
        (["cuda:0"], ("0",), "paper"),
    ],
)
def test_only_runs_on_cuda_take_the_paper_preset(monkeypatch, present, chosen, preset):
    for module in ("engine.training.devices", "engine.config.resolve"):
        monkeypatch.setattr(f"crowdbench.{module}.available_devices", lambda: present)
    assert plan_grid(Grid(methods="ccc", datasets="fmnist"), chosen)[0].spec.display.preset == preset


def test_tuning_searches_epochs_and_batch_size_unless_they_are_fixed():
    def tried(**settings):
        grid = Grid(methods="major-vote", cases="IND-I", preset="cpu", settings={"train": settings})
        (trials,) = plan_trials(Planner(grid), 16)
        trained = [trial.runs[0].spec.training for trial in trials]
        return {train.epochs for train in trained}, {train.batch_size for train in trained}

    assert tried() == ({17, 50, 83}, {32, 64, 128})
    assert tried(epochs=4) == ({4}, {32, 64, 128})


def test_tune_overwrites_neither_its_input_nor_a_strangers_file(cli, tmp_path):
    labels, features, notes = tmp_path / "x.csv", tmp_path / "features.csv", tmp_path / "notes.toml"
    labels.write_text("item,annotator,label\n" + "".join(f"i{k},a,{k % 2}\n" for k in range(20)))
    features.write_text("item,size\n" + "".join(f"i{k},{k * k % 7}.5\n" for k in range(20)))
    notes.write_text('title = "mine"')
    for target in (labels, notes):
        before = target.read_bytes()
        done = cli(
            "tune",
            "--annotations",
            labels,
            "--inputs",
            features,
            "--write",
            target,
            "--out",
            tmp_path / "out",
        )
        assert (done.status, str(target) in done.err, target.read_bytes()) == (2, True, before)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_tune_chooses_the_same_with_scrambled_truth_and_its_grid_runs(tmp_path):
    grid = Grid(
        methods="major-vote,crowd-layer", seeds=1, folds=2, preset="cpu", settings={"train.epochs": 3}
    )
    (tuned, choices), (_, scrambled) = (
        tune(grid.replace(datasets=CrowdedDigits(on)), Execution(out=tmp_path), trials=4)
        for on in (False, True)
    )
    assert choices == scrambled
    assert any(choice.settings for choice in choices)
    trials = load_results(tmp_path / "trials")
    assert len(trials) == 2 * 2 * 4 * 2
    assert not any("accuracy" in trial.curve for trial in trials)

    (tmp_path / "tuned.toml").write_text(grid_text(tuned, "A test."))
    results = run_grid(
        Grid.from_toml(tmp_path / "tuned.toml").replace(datasets=CrowdedDigits()), Execution(out=tmp_path)
    )
    assert [result.spec.tag for result in load_results(tmp_path)] == ["tuned"] * 2
    assert "tuned" in make_table(tmp_path, tag="tuned")
    with pytest.raises(InputError, match="Unknown tag 'none'"):
        make_table(tmp_path, tag="none")
    for result, choice in zip(results, choices, strict=True):
        assert result.spec.training.lr == choice.settings.get(f"{choice.method}.train.lr", 3e-3)


@pytest.mark.slow
def test_the_tune_command_leaves_fixed_settings_alone(cli, tmp_path):
    options = ("--methods", "conal", "--cases", "IND-I", "--folds", 2, "--set", "train.lr=0.01", *QUICK)
    outcome = cli("tune", "--trials", 2, "--write", tmp_path / "tuned.toml", *options, "--out", tmp_path)
    assert outcome.status == 0
    assert "digits IND-I conal" in outcome.out
    assert {trial.spec.training.lr for trial in load_results(tmp_path / "trials")} == {0.01}
    assert len(plan_grid(Grid.from_toml(tmp_path / "tuned.toml"))) == 1


def test_list(cli):
    assert all(name in cli("list").out for name in ("annot-mix", "cifar10n", "COR-IV"))
    assert "ccc.groups = 30" in cli("list", "CCC").out
    assert "sgd | adam" in cli("list", "train").out


def test_two_data_sets_of_one_name_are_refused():
    with pytest.raises(InputError, match="Two different data sets"):
        plan_grid(Grid(datasets=[CrowdedDigits(), CrowdedDigits(scramble=True)]))
