"""The committed reference results: current, reproducible, and the ones that the docs show."""

import re
import runpy
from importlib.metadata import distribution

import numpy as np
import pytest

from crowdbench import Execution, Grid, load_results, run_grid, run_suite, verify_entries
from crowdbench.benchmark.runs.runner import plan_grid
from crowdbench.benchmark.runs.sweep import plan_sweep
from crowdbench.benchmark.store.entries import read_entry
from crowdbench.benchmark.store.results import is_finished, load_result, load_sweeps
from crowdbench.engine.plugins.registry import load_method
from support.paths import ROOT

RESULTS = ROOT / "results"
ENTRIES = RESULTS / "crowdbench_entries"
BUILT_IN = distribution("crowdbench").entry_points.select(group="crowdbench.methods").names
REFRESH = runpy.run_path(str(ROOT / "docs" / "refresh.py"))


@pytest.mark.parametrize("name", ["README.md", "docs/results.md", "docs/tables.md", "docs/reference.md"])
def test_the_docs_show_the_stored_results(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    assert REFRESH["BLOCK"].search(text)
    assert REFRESH["refreshed"](ROOT / name) == text, "run python docs/refresh.py"


def test_the_docs_show_the_figures_of_the_leaderboard_and_of_each_stored_sweep(tmp_path):
    REFRESH["draw"](tmp_path)
    drawn = {path.name for path in tmp_path.iterdir()}
    linked = {
        (page.parent / link).resolve()
        for page in REFRESH["PAGES"]
        for link in re.findall(r'<img src="([^"]+)"', page.read_text(encoding="utf-8"))
    }
    assert drawn
    assert linked == set(REFRESH["FIGURES"].iterdir()) == {REFRESH["FIGURES"] / name for name in drawn}


def test_no_stored_result_is_damaged():
    stored = list(RESULTS.glob("*/*/*/*/result.json"))
    packed = [result for path in ENTRIES.glob("*.entry.zip") for result in read_entry(path).results]
    assert len(load_results(RESULTS)) == len(stored) + len(packed)
    assert stored and packed


def test_every_built_in_method_ships_an_entry_in_each_track_and_all_entries_verify():
    assert [finding for finding in verify_entries(ENTRIES) if finding.problems] == []
    for track, methods in {"default": BUILT_IN, "tuned": BUILT_IN - {"true-labels"}}.items():
        assert {path.name.split(".")[0] for path in ENTRIES.glob(f"*.{track}.entry.zip")} == methods


def test_a_run_of_the_suite_reproduces(real_data, tmp_path):
    grid, execution = (
        Grid(methods="major-vote", datasets="income", seeds=1),
        Execution(out=tmp_path, data_dir=real_data),
    )
    shipped = run_suite(grid, execution, track="default")
    assert not list(tmp_path.iterdir())
    again = run_suite(grid, execution.model_copy(update={"force": True}), track="default")
    for ours, theirs in zip(again, shipped, strict=True):
        assert ours.crowd == theirs.crowd
        assert (ours.predictions.classes() == theirs.predictions.classes()).mean() >= 0.9


def benchmark(name):
    return Grid.from_toml(ROOT / "benchmarks" / f"{name}.toml").replace(preset="cpu")


def unfinished(runs):
    assert runs
    return [run.spec.name for run in runs if not is_finished(RESULTS, run.spec)]


@pytest.mark.parametrize(
    "name", ["synthetic", "real", "real-all-methods", "real-tuned", "ceilings", "controls"]
)
def test_the_grids_find_their_stored_runs(name):
    assert unfinished(plan_grid(benchmark(name))) == []


def test_every_built_in_method_has_its_runs_on_the_simulated_crowds():
    grid = Grid(methods=sorted(BUILT_IN), datasets="cifar10,fmnist", seeds=5, preset="cpu")
    assert unfinished(plan_grid(grid)) == []


def test_no_stored_run_is_of_a_superseded_version():
    stored = {(result.spec.method, result.spec.method_version) for result in load_results(RESULTS)}
    assert stored == {(name, load_method(name).version) for name in BUILT_IN}


def test_the_grid_of_the_papers_regime_finds_its_stored_runs():
    assert unfinished(plan_grid(Grid.from_toml(ROOT / "benchmarks" / "paper-regime.toml"))) == []


@pytest.mark.parametrize(
    "name", ["annotations-per-annotator", "labels-per-item", "ccc-groups", "ccc-grouping"]
)
def test_the_sweeps_find_their_stored_runs(name):
    sweep, runs = plan_sweep(benchmark(f"sweep-{name}"))
    assert unfinished(runs) == []
    assert sweep.points in [stored.points for stored in load_sweeps(RESULTS)]


def test_a_music_run_reproduces(real_data, tmp_path):
    """Another processor rounds differently, and the curves drift: 2 points is 6 of the 300 test songs."""
    grid = Grid(methods="crowd-layer", datasets="music", seeds=1, preset="cpu")
    (again,) = run_grid(grid, Execution(out=tmp_path, data_dir=real_data, devices=["cpu"]))
    stored = load_result(RESULTS, again.spec)
    assert again.crowd == stored.crowd
    np.testing.assert_allclose(again.curve["accuracy"], stored.curve["accuracy"], atol=0.02, rtol=0)
    np.testing.assert_allclose(again.curve["loss"], stored.curve["loss"], atol=0.01, rtol=0)
