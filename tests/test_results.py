"""The committed reference results: current, reproducible, and the ones that the docs show."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from crowdbench import Execution, Grid, load_results, run_grid
from crowdbench.run.runner import plan_grid
from crowdbench.store import is_finished, load_result

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"
REFRESH = runpy.run_path(str(ROOT / "docs" / "refresh.py"))


@pytest.mark.parametrize("name", ["README.md", "docs/results.md"])
def test_the_docs_show_the_stored_results(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    assert REFRESH["BLOCK"].search(text)
    assert REFRESH["refreshed"](ROOT / name) == text, "run python docs/refresh.py"


def test_no_stored_result_is_damaged():
    stored = list(RESULTS.glob("*/*/*/*/result.json"))
    assert len(load_results(RESULTS)) == len(stored) > 0


@pytest.mark.parametrize("name", ["synthetic", "real", "real-all-methods", "real-tuned", "ceilings"])
def test_the_grids_find_their_stored_runs(name):
    runs = plan_grid(Grid.from_toml(ROOT / "benchmarks" / f"{name}.toml").replace(preset="cpu"))
    assert runs
    assert [run.spec.name for run in runs if not is_finished(RESULTS, run.spec)] == []


def test_a_music_run_reproduces(real_data, tmp_path):
    """Another processor rounds differently, and the curves drift: 2 points is 6 of the 300 test songs."""
    grid = Grid(methods="crowd-layer", datasets="music", seeds=1, preset="cpu")
    (again,) = run_grid(grid, Execution(out=tmp_path, data_dir=real_data, devices=["cpu"]))
    stored = load_result(RESULTS, again.spec)
    assert again.crowd == stored.crowd
    np.testing.assert_allclose(again.curve["accuracy"], stored.curve["accuracy"], atol=0.02, rtol=0)
    np.testing.assert_allclose(again.curve["loss"], stored.curve["loss"], atol=0.01, rtol=0)
