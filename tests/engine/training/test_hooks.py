"""What a method may ask of the loop: first stages, a log, views and unlabelled items."""

from dataclasses import replace
from textwrap import dedent
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from crowdbench import (
    CrowdClassifier,
    Dataset,
    DatasetSource,
    Execution,
    FileDataset,
    Grid,
    Stage,
    load_results,
)
from crowdbench.benchmark.runs import forecast
from crowdbench.benchmark.runs.job import job as jobs
from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.runs.runner import make_jobs, plan_grid
from crowdbench.engine.plugins.registry import load_method
from crowdbench.engine.training.checkpoint import Checkpoints, History
from crowdbench.engine.training.loop import Training
from crowdbench_methods.crowd_layer import CrowdLayer
from crowdbench_methods.major_vote import MajorVote
from support.tiny import dense, random_crowd, start

IMAGES = np.random.default_rng(0).integers(256, size=(12, 3, 8, 8), dtype=np.uint8)


def digits_job(folder, method, **settings):
    chosen = {"crowd.annotators": 5, "train.hidden": 4, "train.epochs": 3, "train.batch_size": 512}
    chosen |= {f"train.{name}": value for name, value in settings.items()}
    grid = Grid(methods=method, cases="IND-I", seeds=1, preset="cpu", settings=chosen)
    return make_jobs(plan_grid(grid), Execution(out=folder, checkpoint_every=0))[0]


class Relay(MajorVote):
    """A CrowdLayer on some items relabels them all for a MajorVote, which relabels them again."""

    def __init__(self, task, config):
        super().__init__(task, config)
        self.register_buffer("relabelled", self.votes.clone())
        self.tasks = []

    def first_stages(self):
        return [
            Stage(CrowdLayer, items=self.task.rng.permutation(12)[:7], config={"scale": 3}, epochs=2),
            Stage(MajorVote, labels=self.relabelled),
        ]

    def end_stage(self, stage, trained):
        self.tasks.append(trained.task)
        self.relabelled = self.task.evaluate(trained.predict).argmax(dim=1)

    def start_epoch(self, epoch):
        self.votes = self.relabelled


def test_a_stage_gets_the_items_labels_and_epochs_that_were_asked_for():
    training, batch = start(Relay, crowd := random_crowd(), epochs=3)
    between = [training.method.relabelled for _ in training.run_stages()][4]
    first, second = training.method.tasks
    items = torch.cdist(first.inputs(torch.arange(7)), batch.inputs).argmin(dim=1).numpy()
    assert first.annotations.fingerprint() == crowd.select(items).fingerprint()
    assert second.annotations.labels.tolist() == between.tolist() != training.method.votes.tolist()
    assert (first.epochs, second.epochs) == (2, 3)


def test_a_run_resumes_exactly_from_every_pause_of_its_stages_and_repeats_no_work(tmp_path):
    def new():
        return start(Relay, random_crowd(), epochs=3, dropout=0.3, average=0.7, batch_norm=True, lr=0.1)[0]

    training, stops = new(), []
    for _ in training.run_stages():
        stops.append(Checkpoints(tmp_path / str(len(stops)), "run", every=0))
        stops[-1].save_if_due(training, History())
    loss = training.run_epoch(0)
    for done, stop in enumerate(stops, 1):
        stop.restore(resumed := new())
        assert len(stops) - done <= len(list(resumed.run_stages())) <= len(stops) - done + 1
        assert resumed.run_epoch(0) == loss


@pytest.mark.parametrize(
    "options", [{"items": np.array([1, 1])}, {"items": np.zeros(12, bool)}, {"labels": np.zeros(5)}]
)
def test_a_stage_with_impossible_items_or_labels_is_refused(options):
    class Faulty(MajorVote):
        def first_stages(self):
            return [Stage(MajorVote, **options)]

    with pytest.raises(ValueError, match="a Stage"):
        start(Faulty, random_crowd())[0].run_epoch(0)


def test_the_cost_and_the_forecast_count_the_stages(tmp_path, monkeypatch):
    """By a clock that ticks once for each item trained on, four folds and a fresh start cost four trainings."""
    clock = SimpleNamespace(now=0)

    def run_epoch(training, epoch, run_epoch=Training.run_epoch):
        clock.now += training.task.num_items
        return run_epoch(training, epoch)

    monkeypatch.setattr(Training, "run_epoch", run_epoch)
    reading = {name: lambda: clock.now for name in ("process_time", "perf_counter", "time")}
    for module in (jobs, forecast):
        monkeypatch.setattr(module, "time", SimpleNamespace(**reading))
    job, cpu = digits_job(tmp_path, "crowdlab"), torch.device("cpu")
    result = jobs.train_and_score(job, cpu)
    size = forecast._Size(result.crowd.items, 5, result.crowd.labels, classes=10, scored=0, shape=(64,))
    foreseen = forecast._time_run(Run(job.spec, load_method("crowdlab"), None), size, cpu)
    assert result.train_seconds == 4 * 3 * result.crowd.items == pytest.approx(foreseen, rel=0.01)


def test_a_run_stopped_among_its_stages_ends_as_an_unbroken_one(tmp_path):
    job, pauses = digits_job(tmp_path / "whole", "crowdlab"), []
    whole = jobs.run_job(job, "cpu", pauses.append)
    job, left = replace(job, out=tmp_path / "pieces"), iter(range(7))
    assert jobs.run_job(job, "cpu", lambda _: next(left)).status == "failed"
    later = []
    assert jobs.run_job(job, "cpu", later.append).curve == whole.curve
    assert len(later) == len(pauses) - 7


def test_logged_values_are_averaged_by_epoch_and_cannot_pass_for_scores(tmp_path):
    source = """
        from crowdbench_methods.major_vote import MajorVote

        class Talker(MajorVote):
            def start_epoch(self, epoch):
                if epoch == 1:
                    self.log("accuracy", 7)
                self.log("odd", [1, float("nan"), float("inf")][epoch])

            def loss(self, batch):
                self.log("loss", loss := super().loss(batch))
                return loss
    """
    (tmp_path / "talker.py").write_text(dedent(source))
    jobs.run_job(digits_job(tmp_path / "out", f"{tmp_path / 'talker.py'}:Talker"), "cpu")
    (result,) = load_results(tmp_path / "out")
    assert result.curve["log/accuracy"] == [None, 7, None] and max(result.curve["accuracy"]) <= 1
    assert result.curve["log/odd"] == [1, None, None]
    assert result.curve["log/loss"] == pytest.approx(result.curve["loss"], abs=1e-4)


def test_logging_reads_no_tensor():
    """A tensor on the meta device has no values, so any wait for them would raise."""
    method = start("major-vote", random_crowd())[0].method
    method.log("size", torch.ones(3, device="meta"))
    with pytest.raises(NotImplementedError, match="meta"):
        method.task._journal.means()


@pytest.mark.parametrize("inputs", [None, IMAGES], ids=["features", "images"])
def test_views_differ_at_each_call_and_strong_ones_hide_a_part(inputs):
    training, batch = start("major-vote", random_crowd(), inputs)
    before = (batch.inputs + 10).repeat_interleave(20, dim=0)
    kept = before.clone()
    weak, again, strong = (training.task.view(before, strong=strong) for strong in (False, False, True))
    assert weak.shape == strong.shape == before.shape and torch.equal(before, kept)
    assert not torch.equal(weak, again) and abs(weak.mean() - before.mean()) < 0.05
    assert (weak == 0).sum() == 0 and 0.15 < (strong == 0).float().mean() < 0.35
    assert training.task.view(before[:0], strong=True).shape == before[:0].shape


class Numbered(DatasetSource):
    """Each item's feature is its number: 20 with labels, 3 more without, 5 for testing and 4 further ones."""

    real_crowd, has_true_labels = True, False

    def identity(self):
        return "numbered"

    def load(self, folder, settings):
        train, test, further = np.split(np.arange(32.0)[:, None], [23, 28])
        crowd = replace(random_crowd(items=20), num_items=23)
        return Dataset(
            class_names=("a", "b", "c"),
            train_inputs=train,
            annotations=crowd,
            test_inputs=test,
            test_labels=np.zeros(5, int),
            unlabelled_inputs=further,
        )


@pytest.fixture
def asking(tmp_path):
    source = """
        import torch
        from crowdbench_methods.major_vote import MajorVote

        class Asking(MajorVote):
            uses_unlabelled = True

            def __init__(self, task, config):
                super().__init__(task, config)
                self.register_buffer("guesses", torch.zeros(task.num_unlabelled))
    """
    (tmp_path / "asking.py").write_text(dedent(source))
    return f"{tmp_path / 'asking.py'}:Asking"


def test_unlabelled_items_are_neither_test_nor_held_out_and_change_nothing_else(tmp_path, asking):
    settings = {"train.holdout": 0.3, "train.epochs": 2}
    grid = Grid(
        methods=["major-vote", asking], datasets=[Numbered()], seeds=1, preset="cpu", settings=settings
    )
    plain, job = make_jobs(plan_grid(grid), Execution(out=tmp_path))
    ready = job.ready(cpu := torch.device("cpu"))
    task, scaling = job.start(ready).task, ready.data.scaling

    def numbers(inputs):
        return sorted(set((inputs.numpy() * scaling.std + scaling.mean).round().ravel()))

    assert numbers(task.unlabelled_inputs(torch.arange(task.num_unlabelled))) == [20, 21, 22, 28, 29, 30, 31]
    assert numbers(task.draw_unlabelled(500)) == [20, 21, 22, 28, 29, 30, 31]
    assert jobs.train_and_score(job, cpu).curve == jobs.train_and_score(plain, cpu).curve


def test_a_model_with_state_for_each_unlabelled_item_is_saved_and_opens(tmp_path, asking):
    inputs, labels = np.random.default_rng(0).normal(size=(12, 4)), dense(random_crowd()).numpy()
    labels[:3] = -1
    (fitted := CrowdClassifier(asking, epochs=2).fit(inputs, labels)).save(tmp_path / "model")
    loaded = CrowdClassifier.load(tmp_path / "model", method=asking)
    np.testing.assert_array_equal(loaded.predict_proba(inputs), fitted.predict_proba(inputs))
    assert load_file(tmp_path / "model")["method.guesses"].shape == (3,)


def test_spare_rows_of_a_users_files_reach_and_identify_only_the_methods_that_ask(tmp_path, asking, cli):
    crowd, values = random_crowd(items=20), np.random.default_rng(0).normal(size=(26, 2))
    labels, features = tmp_path / "labels.csv", tmp_path / "features.csv"
    pd.DataFrame({"item": crowd.items, "annotator": crowd.annotators, "label": crowd.labels}).to_csv(
        labels, index=False
    )

    def first_jobs(rows):
        pd.DataFrame(values[:rows], columns=["x", "y"]).to_csv(features, index_label="item")
        grid = Grid(
            methods=["major-vote", asking], datasets=[FileDataset(labels, features)], seeds=1, preset="cpu"
        )
        runs = [run for run in plan_grid(grid) if run.spec.fold[0] == 0]
        return make_jobs(runs, Execution(out=tmp_path / "out"))

    (plain, fewer), (same, more) = first_jobs(24), first_jobs(26)
    assert plain.spec.id == same.spec.id and fewer.spec.variant_id != more.spec.variant_id
    assert more.spec.column_id == plain.spec.column_id
    assert more.start(more.ready(torch.device("cpu"))).task.num_unlabelled == 6
    files = ("--annotations", labels, "--inputs", features, "--out", tmp_path / "model")
    assert cli("fit", *files, "--method", asking, "--epochs", 1).status == 0
    assert load_file(tmp_path / "model")["method.guesses"].shape == (6,)
