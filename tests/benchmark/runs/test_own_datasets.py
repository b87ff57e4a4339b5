"""A data set in a file of the user's, and stored runs that no longer hold."""

import json

import pytest

from crowdbench import Execution, Grid, InputError, load_results, run_grid
from crowdbench.benchmark.runs import finished, runner
from crowdbench.benchmark.runs.runner import plan_grid

SOURCE = """
from pathlib import Path
import numpy as np
from crowdbench import Annotations, Dataset, DatasetSource

class MyCrowd(DatasetSource):
    real_crowd = True

    def identity(self):
        return "1"

    def load(self, folder, settings):
        classes = int(Path(__file__).with_name("classes.txt").read_text())
        items = np.arange(48)
        inputs, truth = np.eye(classes, dtype=np.float32)[items % classes], items % classes
        return Dataset(
            class_names=tuple(map(str, range(classes))),
            train_inputs=inputs,
            train_labels=truth,
            annotations=Annotations(items, items % 5, truth, 48, 5, classes),
            test_inputs=inputs,
            test_labels=truth,
        )
"""


@pytest.fixture
def grid(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    (tmp_path / "classes.txt").write_text("12")
    (tmp_path / "grid.toml").write_text(
        'datasets = ["mine.py:MyCrowd"]\nmethods = ["crowd-layer"]\nseeds = 2\nsettings = {train.epochs = 1}'
    )
    return Grid.from_toml(tmp_path / "grid.toml")


def test_its_code_and_its_files_are_in_the_identity(grid, tmp_path):
    def identity():
        return plan_grid(grid)[0].spec.data_identity

    first = identity()
    (tmp_path / "mine.py").write_text(SOURCE + "# A comment.")
    assert (identity(), plan_grid(grid)[0].spec.dataset) == (first, "my-crowd")
    (tmp_path / "mine.py").write_text(SOURCE.replace("% 5", "% 4"))
    second = identity()
    (tmp_path / "classes.txt").write_text("3")
    assert len({first, second, identity()}) == 3


def test_it_cannot_take_a_registered_name_and_must_be_a_data_set(grid, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE + "    name = 'music'")
    assert plan_grid(grid)[0].spec.dataset == "music-file"
    with pytest.raises(InputError, match="DatasetSource"):
        plan_grid(grid.replace(datasets=f"{tmp_path}/mine.py:Path"))


@pytest.mark.slow
def test_a_tuned_grid_names_it_from_any_folder_and_never_replaces_work(grid, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tune = "tune", "--datasets", "mine.py:MyCrowd", "--methods", "major-vote", "--epochs", 1, "--debug"
    tune += "--trials", 2, "--folds", 2, "--write"
    before = (tmp_path / "grid.toml").read_text()
    assert cli(*tune, "grid.toml").status == cli(*tune, "mine.py", "--force").status == 2
    assert (tmp_path / "grid.toml").read_text() == before
    assert "trials again" in cli(*tune, "grid.toml").err
    assert cli(*tune, "deep/tuned.toml").status == cli(*tune, "deep/tuned.toml").status == 0
    assert cli("run", "deep/tuned.toml", "--seeds", 1, "--debug").status == 0


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "kept"), [(3, 2), (12, 1)])
def test_runs_from_before_a_revision_for_many_classes_are_set_aside(grid, tmp_path, classes, kept):
    (tmp_path / "classes.txt").write_text(str(classes))
    execution = Execution(out=tmp_path / "out", debug=True)
    first = run_grid(grid, execution)
    for path in execution.out.rglob("result.json"):
        older = {k: v for k, v in json.loads(path.read_text()).items() if k not in ("classes", "revision")}
        path.write_text(json.dumps(older))
    [again] = run_grid(grid.replace(seeds=1), execution)
    assert (len(load_results(execution.out)), again.ended == first[0].ended) == (kept, kept == 2)
    assert run_grid(grid.replace(seeds=1), execution) == [again]


@pytest.mark.slow
def test_runs_are_trained_again_when_an_encoder_has_other_weights(grid, tmp_path, monkeypatch):
    execution, ends = Execution(out=tmp_path / "out", debug=True), []
    monkeypatch.setattr(finished, "PINNED", {})
    for revision in "aab":
        for module in (finished, runner):
            monkeypatch.setattr(module, "unpinned_revision", lambda run, revision=revision: revision)
        ends.append(run_grid(grid, execution)[0].ended)
    assert ends[0] == ends[1] < ends[2]


@pytest.mark.slow
def test_a_ceiling_without_true_labels_names_the_cause_and_spares_the_others(grid, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE.replace("train_labels=truth,", ""))
    results = run_grid(
        grid.replace(methods="major-vote,true-labels", seeds=1), Execution(out=tmp_path / "out", jobs=1)
    )
    errors = {result.spec.method: result.error for result in results}
    assert not errors["major-vote"] and "has_true_labels" in errors["true-labels"]
