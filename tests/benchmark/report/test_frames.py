import subprocess
import sys

import numpy as np
import pytest

from crowdbench import InputError, load_curves, load_probabilities, load_scores
from crowdbench.benchmark.store.artifacts import write_arrays
from crowdbench.benchmark.store.entries import About, Entry
from support.fake_results import result, save, write_entry
from support.paths import FIXTURES, ROOT

RUNS = [
    result("a", (0.5, 0.8, 0.7), selected=0, config={"size": 1}, curves={"log/x": [1.0, None, 3.0]}),
    result("a", (0.2, 0.4), config={"size": 2}, changed={"a.size": 2}, seconds=3.0, seed=1),
    result("b", error="it broke"),
]


def test_scores_have_a_row_for_each_run(tmp_path):
    save(tmp_path / "nested", RUNS)
    scores = load_scores(tmp_path).set_index("run")
    first, second, failed = (scores.loc[run.id] for run in RUNS)
    assert first[["best", "last", "selected", "a.size"]].tolist() == [0.8, 0.7, 0.5, 1]
    assert second[["seed", "a.size", "seconds", "epochs"]].tolist() == [1, 2, 3.0, 2]
    assert np.isnan(second["selected"]) and np.isnan(failed["best"]) and np.isnan(failed["a.size"])
    assert failed[["status", "error"]].tolist() == ["failed", "it broke"]
    assert first["folder"] == tmp_path / "nested" / RUNS[0].spec.folder


def test_curves_have_a_row_for_each_epoch(tmp_path):
    curves = load_curves(save(tmp_path, RUNS)).sort_values(["a.size", "epoch"])
    assert curves["epoch"].tolist() == [0, 1, 2, 0, 1]
    assert curves["accuracy"].tolist() == [0.5, 0.8, 0.7, 0.2, 0.4]
    np.testing.assert_array_equal(curves["log/x"], [1, np.nan, 3, np.nan, np.nan])


def test_an_entry_reads_as_a_folder_does(tmp_path):
    about = About(suite="s", track="default", method="a", method_version="1", reference="a", command="")
    write_entry(Entry(about, RUNS, {}), entry := tmp_path / "a.entry.zip")
    folder = save(tmp_path / "loose", RUNS)
    assert load_scores(entry).drop(columns="folder").equals(load_scores(folder).drop(columns="folder"))
    assert load_curves(entry).equals(load_curves(folder))


def test_an_empty_folder_has_columns_and_no_rows(tmp_path):
    assert load_scores(tmp_path)["last"].tolist() == load_curves(tmp_path)["epoch"].tolist() == []


def test_probabilities_of_format_1_open():
    table = load_probabilities(FIXTURES / "probabilities-v1.npz")
    assert table.iloc[:, :4].fillna("?").to_numpy().tolist() == [
        ["train", "x", "dog", "cat"],
        ["held-out", "y", "?", "dog"],
        ["test", "z", "cat", "cat"],
    ]
    assert table["p_dog"].tolist() == [0.25, 0.875, 0]


def test_probabilities_that_cannot_be_read_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no kept probabilities"):
        load_probabilities(tmp_path)
    (path := tmp_path / "probabilities.npz").write_bytes(
        (FIXTURES / "probabilities-v1.npz").read_bytes()[:-30]
    )
    with pytest.raises(InputError, match="damaged"):
        load_probabilities(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("crowdbench.benchmark.store.artifacts.FORMAT", 2)
        write_arrays(path)
    with pytest.raises(InputError, match="Upgrade"):
        load_probabilities(tmp_path)


@pytest.mark.slow
def test_the_example_runs(tmp_path):
    script = ROOT / "examples" / "notebook.py"
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert load_scores(tmp_path)["status"].tolist() == ["finished"] * 4
    last = load_curves(tmp_path).query("epoch == 9").groupby("smoothed.smoothing")["log/confidence"].mean()
    assert last[0.1] > last[0.5]
