import random
import re
from dataclasses import replace
from textwrap import dedent

import numpy as np
import pytest
import torch

from crowdbench import check_method
from crowdbench.benchmark.check import problems, suite
from crowdbench.benchmark.check.subject import Subject, start
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.prepare import load_prepared
from crowdbench.engine.plugins.registry import load_method, method_names
from crowdbench.engine.training.batches import TrainingData
from crowdbench.engine.training.prepared_run import PreparedRun
from support.paths import ROOT

HEAD = """
import numpy as np
import torch
from torch.nn.functional import cross_entropy

from crowdbench import LossMethod, MethodConfig, Search, Stage


class Sound(LossMethod):
    def loss(self, batch):
        return cross_entropy(self.model(batch.inputs)[batch.rows], batch.labels)


class Mine(Sound):
"""


@pytest.fixture
def write(tmp_path):
    """Writes a sound method changed by this class body, and gives its reference."""

    def write(body):
        lines = [f"    {line}" for line in dedent(body).strip().splitlines()]
        (tmp_path / "mine.py").write_text(HEAD + "\n".join(lines) + "\n")
        return f"{tmp_path / 'mine.py'}:Mine"

    return write


@pytest.fixture
def only(monkeypatch):
    """Runs one check alone, for a ceiling too, and gives its verdict."""
    checks = {check.name: replace(check, needs=(), for_ceilings=True) for check in suite.CHECKS}

    def only(name, method, settings=None):
        monkeypatch.setattr(suite, "CHECKS", [checks[name]])
        (verdict,) = check_method(method, settings)
        return verdict

    return only


@pytest.mark.parametrize("name", method_names())
@pytest.mark.slow
def test_every_registered_method_passes(name):
    others = {v.check: v.problem for v in check_method(name) if v.status != "passed"}
    exempt = ("scrambled truth", "truth out of reach") if name == "true-labels" else ()
    assert others == dict.fromkeys(exempt, "A ceiling is trained on the truth.")


@pytest.mark.parametrize("name", ["crowd-layer", "trace-reg"])
def test_a_start_that_ignores_the_number_of_classes_fails(only, monkeypatch, name):
    monkeypatch.setattr("crowdbench_methods.crowd_layer.layer_diagonal", lambda scale, _: scale)
    monkeypatch.setattr("crowdbench_methods.confusion.confusion_diagonal", lambda scale, _: scale)
    assert only("many classes", name).status == "failed"


MANUAL = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "adding-a-method.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("name", ["Biased", "Confused", "Restarts", "SecondOpinion", "TwoViews"])
@pytest.mark.slow
def test_the_manuals_examples_pass(tmp_path, name):
    (source,) = [block for block in MANUAL if f"class {name}(" in block]
    (tmp_path / "example.py").write_text(source)
    assert [v for v in check_method(f"{tmp_path / 'example.py'}:{name}") if v.status != "passed"] == []


FAULTS = {
    "fails to start": (
        """
        def __init__(self, task, config):
            super().__init__(task, config)
            self.scale = config.scale
        """,
        "set-up: AttributeError: 'MethodConfig' object has no attribute 'scale'",
        "field of Config",
    ),
    "forgets a stage's result": (
        """
        weight = 1

        def first_stages(self):
            return [Stage(Sound)]

        def end_stage(self, stage, trained):
            self.weight = 2

        def loss(self, batch):
            return self.weight * super().loss(batch)
        """,
        "resume: A run resumed after epoch 1 differs",
        "an epoch or a stage",
    ),
    "nondeterministic": (
        """
        def loss(self, batch):
            return super().loss(batch) * np.random.default_rng().uniform(0.99, 1.01)
        """,
        "same seed: Two runs at one seed differ",
        "task.rng",
    ),
    "loses state": (
        """
        steps = 0

        def loss(self, batch):
            self.steps += 1
            return super().loss(batch) * (1 + 1 / self.steps)
        """,
        "resume: A run resumed after epoch 1 differs",
        "register_buffer",
    ),
    "returns logits": (
        """
        def predict(self, inputs):
            return self.model(inputs)
        """,
        "outputs: BadPrediction: predict must return probabilities",
        "softmax",
    ),
    "never learns": (
        """
        def update(self, batch):
            return self.loss(batch)
        """,
        "learning: Test accuracy is",
        "an optimiser steps it",
    ),
}


@pytest.mark.parametrize(("body", "finding", "advice"), FAULTS.values(), ids=FAULTS)
@pytest.mark.slow
def test_a_fault_fails_its_own_check_alone_and_gets_advice(cli, write, body, finding, advice):
    result = cli("check", write(body))
    assert result.status == 1
    assert result.out.count("FAILED") == 1
    assert f"FAILED   {finding}" in result.out
    assert advice in result.out.partition("To mend it:")[2].splitlines()[0]


NARROW_FAULTS = [
    ("set-up", "def __init__(self, task, config): raise KeyError(3)", "mine.py, line 15"),
    ("set-up", "def __init__(self, task): pass", "mine.py, line 15"),
    ("set-up", "annotator_defaults = {'rate': 0.1}", "key of annotator_defaults 'rate'"),
    ("outputs", "def start_epoch(self, epoch): self.task.draw_unlabelled(2)", "uses_unlabelled = True"),
    (
        "no unlabelled items",
        """
        uses_unlabelled = True
        def loss(self, batch): return super().loss(batch) + self.model(self.task.draw_unlabelled(4)).mean()
        """,
        "Diverged",
    ),
    ("first stages", "def first_stages(self): return [Sound]", "a list of Stage"),
    (
        "first stages",
        """
        count = 1
        def first_stages(self): return [Stage(Sound)] * self.count
        def end_stage(self, stage, trained): self.count += 1
        """,
        "1 stages at first, and 2 later",
    ),
    (
        "resume",
        """
        def __init__(self, task, config):
            super().__init__(task, config)
            self.register_buffer("count", torch.zeros(()))
            self.ended = []
        def first_stages(self): return [Stage(Sound)] * 2
        def end_stage(self, stage, trained):
            self.ended.append(stage)
            self.count.fill_(len(self.ended))
        def loss(self, batch): return self.count * super().loss(batch)
        """,
        "resumed among its first stages",
    ),
    ("outputs", "def annotator_confusions(self): return torch.eye(4)", "shape (annotators, true, given)"),
    ("outputs", "def annotator_confusions(self): return torch.ones(11, 4, 4)", "sum to 1"),
    ("outputs", "def start_epoch(self, epoch): self.log(0.5, 'rate')", "log takes a name"),
    (
        "same seed",
        "def end_epoch(self, epoch): self.log('x', np.random.default_rng().random())",
        "the log of",
    ),
    (
        "batch norm and averaging",
        "def loss(self, batch): return (self.model.body(batch.inputs) @ torch.ones(64)).mean()",
        "size mismatch",
    ),
    (
        "outputs",
        "def predict(self, inputs): return super().predict(inputs)[:, :2]",
        "predict returned the shape",
    ),
    ("outputs", "def annotator_accuracy(self): return torch.ones(3)", "shape (annotators,)"),
    ("outputs", "def annotator_accuracy(self): return torch.full([11], 80.0)", "from 0 to 1"),
    ("outputs", "def trusted_items(self): return torch.ones(3), torch.ones(3)", "integer tensors"),
    (
        "batch of one",
        "def loss(self, batch): return super().loss(batch) + batch.inputs.squeeze()[:, 0].sum()",
        "mine.py, line 15",
    ),
    (
        "idle annotators",
        "def loss(self, batch): return super().loss(batch) / self.task.annotations.workloads().min()",
        "Diverged",
    ),
    (
        "class without votes",
        "def loss(self, batch): return super().loss(batch) + batch.labels.bincount()[3]",
        "IndexError",
    ),
    (
        "two classes",
        "def loss(self, batch): return self.model(batch.inputs).topk(3).values.mean()",
        "out of range",
    ),
    (
        "images",
        "def loss(self, batch): return self.model.head(batch.inputs.view(len(batch.items), -1)).sum()",
        "view size",
    ),
    (
        "sparse updates",
        """
        def update(self, batch):
            table = self.task.new_annotator_table(torch.ones(self.task.num_annotators))
            table(batch.annotators).sum().backward()
            torch.optim.Adam(table.parameters()).step()
        """,
        "sparse gradients",
    ),
    (
        "resume",
        """
        def start_epoch(self, epoch):
            if epoch == 5:
                self.late = True

        def loss(self, batch):
            return super().loss(batch) * (2 if hasattr(self, "late") else 1)
        """,
        "resumed after epoch 8",
    ),
    (
        "resume",
        """
        def get_extra_state(self): return np.zeros(2)
        def set_extra_state(self, state): pass
        """,
        "cannot be read back",
    ),
    (
        "items apart",
        "def predict(self, inputs): return super().predict(inputs - inputs.mean(dim=0))",
        "another batch",
    ),
    (
        "items apart",
        "def predict(self, inputs): return self.model.train()(inputs).softmax(1)",
        "another batch",
    ),
    ("search space", "search_space = {'rate': Search.log(1, 2)}", "Unknown mine setting 'rate'"),
    ("search space", "search_space = {'train.lr': [0.1, 0.2]}", "not a Search"),
    ("search space", "search_space = {'train.hidden': Search.choice(1, 2)}", "share train.hidden"),
    ("search space", "search_space = {'train.batch_size': Search.linear(8, 40)}", "valid integer"),
    (
        "search space",
        """
        search_space = {"top": Search.choice(1, 2, 99)}

        class Config(MethodConfig):
            top: int = 1

        def loss(self, batch):
            return self.model(batch.inputs).topk(self.config.top).values.mean()
        """,
        "out of range",
    ),
]


@pytest.mark.parametrize(
    ("check", "body", "finding"), NARROW_FAULTS, ids=[f"{row[0]}: {row[2]}" for row in NARROW_FAULTS]
)
@pytest.mark.slow
def test_each_check_can_fail(only, write, check, body, finding):
    verdict = only(check, write(body))
    assert verdict.status == "failed"
    assert finding in verdict.problem


@pytest.mark.parametrize(
    ("check", "finding"),
    [("scrambled truth", "predictions change"), ("truth out of reach", "reached from the Task")],
)
def test_the_ceiling_is_caught_when_held_to_the_rules_of_an_ordinary_method(only, check, finding):
    verdict = only(check, "true-labels")
    assert verdict.status == "failed"
    assert finding in verdict.problem


def test_a_run_that_lets_test_labels_steer_training_is_caught(only, monkeypatch):
    def leaky(ready, *arguments, start=PreparedRun.start):
        started = start(ready, *arguments)
        started.method.model.head.bias.data += torch.tensor(ready.data.test_labels[:4])
        return started

    monkeypatch.setattr(PreparedRun, "start", leaky)
    assert "predictions change" in only("scrambled truth", "major-vote").problem


def test_truth_behind_a_view_in_a_batch_is_caught(only, monkeypatch, tmp_path):
    truth = torch.tensor(problems.SCRAMBLED.load(tmp_path, DataSettings()).test_labels)

    def leaky(*arguments, batches=TrainingData.batches, **options):
        return (replace(batch, indices=truth[:1]) for batch in batches(*arguments, **options))

    monkeypatch.setattr(TrainingData, "batches", leaky)
    assert "reached from the Batch" in only("truth out of reach", "major-vote").problem


def test_the_problems_are_what_their_names_say(tmp_path):
    subject = Subject(load_method("major-vote"), {"major-vote.train.batch_size": 8}, tmp_path)

    def task(problem):
        return start(subject.job(problem))[0].task

    assert task(problems.IDLE_ANNOTATORS).annotations.workloads()[[0, 1, -1]].tolist() == [0, 1, 0]
    assert task(problems.UNVOTED_CLASS).annotations.vote_counts().any(axis=0).tolist() == [1, 1, 1, 0]
    assert {(len(b.items), len(b.labels)) for b in task(problems.SINGLE_ITEMS).batches()} >= {(1, 1), (1, 3)}
    honest, scrambled = (load_prepared(subject.job(p).data) for p in (problems.HELD_OUT, problems.SCRAMBLED))
    assert honest.annotations.fingerprint() == scrambled.annotations.fingerprint()
    assert (honest.train_labels != scrambled.train_labels).mean() > 0.5
    assert (honest.test_labels != scrambled.test_labels).mean() > 0.5


@pytest.mark.slow
def test_ccc_is_resumed_before_at_and_past_the_end_of_its_warm_up(only, monkeypatch):
    resumed = []

    def restore(self, started, restore=suite.checkpoint.Checkpoints.restore):
        history = restore(self, started)
        if started.method.warm_up:
            resumed.append(np.sign(history.epochs - started.method.warm_up))
        return history

    monkeypatch.setattr(suite.checkpoint.Checkpoints, "restore", restore)
    assert only("resume", "ccc").status == "passed"
    assert set(resumed) == {-1, 0, 1}


@pytest.mark.slow
def test_settings_reach_the_method_and_its_prints_stay_out_of_the_results(cli, write, monkeypatch):
    monkeypatch.setattr(suite, "CHECKS", [check for check in suite.CHECKS if check.name == "outputs"])
    method = write(
        """
        class Config(MethodConfig):
            scale: float = 1

        def predict(self, inputs):
            print("chatter")
            return self.config.scale * super().predict(inputs)
        """
    )
    result = cli("check", method)
    assert (result.status, result.out) == (0, "mine: 1 of 1 checks passed\n  passed   outputs\n")
    assert cli("check", method, "--set", "mine.scale=2").status == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cc"], "Did you mean 'ccc'"),
        (["missing.py:Mine"], "no file missing.py"),
        (["ccc", "--set", "ccc.groups=0"], "ccc.groups = 0"),
        (["ccc", "--set", "conal.scale=3"], "conal is not being checked"),
        (["ccc", "--set", "crowd.annotators=3"], "cannot be set"),
        (["ccc", "--set", "train.epochs=1"], "at least 2"),
    ],
)
def test_a_users_mistake_is_not_the_methods_failure(cli, arguments, message):
    result = cli("check", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_the_callers_generators_are_left_as_they_were(only):
    def draws(between):
        for seed in (torch.manual_seed, np.random.seed, random.seed):
            seed(5)
        between()
        return torch.rand(()).item(), np.random.random(), random.random()

    assert draws(lambda: only("two classes", "major-vote")) == draws(lambda: None)
