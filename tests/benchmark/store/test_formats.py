"""Files written in each released format still open, whole. A fixture is never rewritten: a new format adds one."""

import json
import logging
import shutil
import zipfile

import pytest

from crowdbench import DataSettings, Execution, Grid, load_results, run_grid
from crowdbench.benchmark.datasets.digits import Digits
from crowdbench.benchmark.runs.runner import plan_grid
from crowdbench.benchmark.store.artifacts import FILES, read_arrays
from crowdbench.benchmark.store.entries import read_entry
from crowdbench.benchmark.store.results import load_sweeps
from crowdbench.engine.plugins.registry import load_method
from support.paths import FIXTURES

STORED = FIXTURES / "results-v1"
SETTINGS = {"train.epochs": 3, "train.hidden": 8, "train.lr": 0.02, "crowd.annotators": 5}
GRID = Grid(methods="ccc", cases="IND-I", seeds=1, preset="cpu", settings=SETTINGS)


def test_a_version_1_result_and_sweep_open_whole():
    (result,), (sweep,) = load_results(STORED), load_sweeps(STORED)
    for record, pattern in ((result, "result.json"), (sweep, "ccc.groups-*.json")):
        assert record.model_dump(mode="json", exclude_unset=True) == json.loads(
            next(STORED.rglob(pattern)).read_text()
        )
    assert sweep.points[0].runs == [result.id]
    assert result.predictions is None


def test_the_same_grid_still_has_the_same_identity():
    assert [run.spec.id for run in plan_grid(GRID)] == [result.id for result in load_results(STORED)]


def test_a_version_1_checkpoint_resumes(tmp_path, caplog):
    (stored,) = load_results(STORED)
    (tmp_path / stored.spec.folder).mkdir(parents=True)
    shutil.copy(FIXTURES / "checkpoint-v1.pt", tmp_path / stored.spec.folder / "checkpoint.pt")
    with caplog.at_level(logging.INFO, "crowdbench"):
        (resumed,) = run_grid(GRID, Execution(out=tmp_path, threads=1))
    assert "after epoch 2" in caplog.text
    assert resumed.curve["accuracy"][:2] == stored.curve["accuracy"][:2]
    assert resumed.curve["loss"][2] == pytest.approx(stored.curve["loss"][2], abs=0.01)


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ('"format":1', '"format":3', "upgrade crowdbench"),
        ('"lr":0.02', '"lr":0.03', "do not match its identity"),
    ],
)
def test_a_newer_or_edited_result_is_named_and_skipped(tmp_path, caplog, before, after, reason):
    (tmp_path / "result.json").write_text(
        next(STORED.rglob("result.json")).read_text().replace(before, after)
    )
    assert load_results(tmp_path) == []
    assert reason in caplog.text
    assert str(tmp_path) in caplog.text


def test_a_version_2_result_opens_whole():
    (result,) = load_results(FIXTURES / "results-v2")
    written = json.loads(next((FIXTURES / "results-v2").rglob("result.json")).read_text())
    assert result.model_dump(mode="json", exclude_unset=True) == written
    assert result.id == load_results(STORED)[0].id
    truth = Digits().load(FIXTURES, DataSettings()).test_labels
    assert (result.predictions.classes() == truth).mean() == pytest.approx(result.curve["accuracy"][-1])


def test_a_version_1_entry_opens_whole():
    entry = read_entry(path := FIXTURES / "entry-v1.entry.zip")
    with zipfile.ZipFile(path) as archive:
        about, runs = json.loads(archive.read("entry.json")), archive.read("runs.jsonl").splitlines()
    assert entry.about.model_dump(mode="json", exclude_unset=True) == about
    assert [run.model_dump(mode="json", exclude_unset=True) for run in entry.results] == [
        *map(json.loads, runs)
    ]
    assert (list(entry.source), list(entry.about.tuning)) == (["every_vote.py"], ["leaves", "leaves/sparse"])


def test_version_1_confusion_matrices_open(tmp_path):
    shutil.copy(FIXTURES / "confusions-v1.npz", path := tmp_path / FILES["confusions"])
    names = "classes", "annotators", "workloads", "confusions"
    classes, annotators, workloads, confusions = read_arrays(path, names)
    assert confusions.shape == (len(annotators), len(classes), len(classes)) == (5, 10, 10)
    assert confusions.sum(axis=2) == pytest.approx(1, abs=1e-5) and workloads.sum() == 3501


def test_a_plug_in_keeps_the_version_in_its_entry(tmp_path):
    entry = read_entry(FIXTURES / "entry-v1.entry.zip")
    (tmp_path / "every_vote.py").write_bytes(entry.source["every_vote.py"])
    assert load_method(f"{tmp_path}/{entry.about.reference}").version == entry.about.method_version
