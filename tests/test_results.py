"""The committed reference results: current, reproducible, and the ones that the docs show."""

import csv
import io
import runpy
from importlib.metadata import distribution

import numpy as np
import pytest

from crowdbench import Execution, Grid, make_leaderboard, run_grid, run_suite, verify_entries
from crowdbench.benchmark.runs.runner import plan_grid
from crowdbench.benchmark.runs.sweep import plan_sweep
from crowdbench.benchmark.store.results import load_result, load_sweeps, reference_entries
from crowdbench.engine.plugins.registry import load_method
from crowdbench_methods import lineup
from support.paths import ROOT

pytestmark = pytest.mark.slow

RESULTS = ROOT / "results"
ENTRIES = RESULTS / "crowdbench_entries"
BUILT_IN = distribution("crowdbench").entry_points.select(group="crowdbench.methods").names
REFRESH = runpy.run_path(str(ROOT / "docs" / "refresh.py"))
GENERATED = [page for page in REFRESH["PAGES"] if REFRESH["BLOCK"].search(page.read_text(encoding="utf-8"))]


def stored():
    """Every stored run. The docs' commands share this one reading."""
    return REFRESH["load_once"](RESULTS)


@pytest.mark.parametrize("page", GENERATED, ids=lambda page: page.name)
def test_the_docs_show_the_stored_results(page):
    assert REFRESH["refreshed"](page) == page.read_text(encoding="utf-8"), "run python docs/refresh.py"


def test_the_figures_that_the_docs_show_are_those_that_are_drawn_and_stored(tmp_path):
    REFRESH["draw"](tmp_path)
    drawn, kept = ({path.name for path in folder.iterdir()} for folder in (tmp_path, REFRESH["FIGURES"]))
    assert drawn and drawn == REFRESH["linked"]() == {
        name for name in kept if name.startswith(("leaderboard", "sweep"))
    }


def test_no_stored_result_is_damaged():
    loose, packed = list(RESULTS.glob("*/*/*/*/result.json")), list(ENTRIES.rglob("*.entry.zip"))
    assert loose and len(entries := reference_entries()) == len(packed)
    assert len({run.id for run in stored()}) == len(loose) + sum(len(entry.results) for entry in entries)


def test_all_entries_verify():
    assert [finding for finding in verify_entries(ENTRIES) if finding.problems] == []


def shipped(suite, track):
    entries = reference_entries(lambda about: (about.suite, about.track) == (suite, track))
    return {entry.about.method for entry in entries}


@pytest.mark.parametrize("suite", ["real-1", "real-2"])
def test_every_built_in_method_ships_an_entry_in_the_default_track(suite):
    assert shipped(suite, "default") == BUILT_IN


def test_the_tuned_track_has_the_papers_methods_and_the_default_of_fit():
    assert shipped("real-2", "tuned") >= {*lineup.PAPER, lineup.DEFAULT}


def test_every_shipped_cost_on_the_standard_suite_was_timed_beside_the_baseline():
    assert "≠" not in make_leaderboard() + make_leaderboard(track="tuned")


@pytest.mark.parametrize(("track", "beaten"), [("default", 9), ("tuned", 4)])
def test_ccc_is_significantly_better_than_some_of_its_first_twenty_rivals(monkeypatch, track, beaten):
    """These counts were worked out apart from crowdbench, for the entries of commit 72c93be."""
    runs = [run for run in stored() if run.spec.tag == f"real-1/{track}" and not run.spec.display.own_learner]
    monkeypatch.setattr("crowdbench.benchmark.store.results.reference_results", lambda *_: runs)
    board = make_leaderboard(suite="real-1", track=track, focus="ccc", format="csv")
    tests = [float(line["lead_p_holm"]) for line in csv.DictReader(io.StringIO(board)) if line["lead"]]
    assert (sum(p < 0.05 for p in tests), len(tests)) == (beaten, 20)


def test_a_run_of_the_suite_reproduces(real_data, tmp_path):
    grid, execution = (
        Grid(methods="major-vote", datasets="income", seeds=1),
        Execution(out=tmp_path, data_dir=real_data),
    )
    stored_runs = run_suite(grid, execution, suite="real-1", track="default")
    assert not list(tmp_path.iterdir())
    again = run_suite(grid, execution.model_copy(update={"force": True}), suite="real-1", track="default")
    for ours, theirs in zip(again, stored_runs, strict=True):
        assert ours.crowd == theirs.crowd
        assert (ours.predictions.classes() == theirs.predictions.classes()).mean() >= 0.9


def benchmark(name):
    return Grid.from_toml(ROOT / "benchmarks" / f"{name}.toml").replace(preset="cpu")


def unfinished(runs):
    assert runs
    finished = {run.id for run in stored() if run.status == "finished"}
    return [run.spec.name for run in runs if run.spec.id not in finished]


@pytest.mark.parametrize(
    "name", ["synthetic", "real", "real-all-methods", "real-tuned", "ceilings", "controls", "item"]
)
def test_the_grids_find_their_stored_runs(name):
    assert unfinished(plan_grid(benchmark(name))) == []


def test_every_built_in_method_has_its_runs_on_the_simulated_crowds():
    grid = Grid(methods=list(BUILT_IN), datasets="cifar10,fmnist", seeds=5, preset="cpu")
    assert unfinished(plan_grid(grid)) == []


def test_no_stored_run_is_of_a_superseded_version():
    versions = {(result.spec.method, result.spec.method_version) for result in stored()}
    assert versions <= {(name, load_method(name).version) for name in BUILT_IN}


def test_the_grid_of_the_papers_regime_finds_its_stored_runs():
    assert unfinished(plan_grid(Grid.from_toml(ROOT / "benchmarks" / "paper-regime.toml"))) == []


@pytest.mark.parametrize(
    "name", ["annotations-per-annotator", "labels-per-item", "ccc-groups", "ccc-grouping"]
)
def test_the_sweeps_find_their_stored_runs(name):
    sweep, runs = plan_sweep(benchmark(f"sweep-{name}"))
    assert unfinished(runs) == []
    assert sweep.points in [own.points for own in load_sweeps(RESULTS)]


def test_a_music_run_reproduces(real_data, tmp_path):
    """Another processor rounds differently, and the curves drift: 2 points is 6 of the 300 test songs."""
    grid = Grid(methods="crowd-layer", datasets="music", seeds=1, preset="cpu")
    (again,) = run_grid(grid, Execution(out=tmp_path, data_dir=real_data, devices=["cpu"]))
    first = load_result(RESULTS, again.spec)
    assert again.crowd == first.crowd
    np.testing.assert_allclose(again.curve["accuracy"], first.curve["accuracy"], atol=0.02, rtol=0)
    np.testing.assert_allclose(again.curve["loss"], first.curve["loss"], atol=0.01, rtol=0)
