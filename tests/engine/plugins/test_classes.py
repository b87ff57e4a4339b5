"""A class is a method too, whether it lives in a notebook, a script or a module."""

import linecache
import pickle
import subprocess
import sys
from importlib import import_module, reload
from types import ModuleType

import numpy as np
import pytest

from crowdbench import CrowdClassifier, Execution, Grid, InputError, run_grid, tune
from crowdbench.engine.plugins.registry import load_method
from crowdbench_methods.crowd_layer import CrowdLayer

CELL = """
import functools, torch, numpy as np
from dataclasses import dataclass
from torch.nn.functional import cross_entropy
from crowdbench import LossMethod, MethodConfig, Search

FACTOR, UNUSED, NAMES = 1.0, 1, {"a", "b", "c", "d"}
WEIGHTS, TABLE = torch.ones(2), np.ones(3)

@dataclass
class Shift:
    by: float = 0.0

@functools.cache
def scale(times=1):
    return FACTOR * times

def make(power):
    def apply(value):
        return value ** power
    return apply
finish = make(1)

class Base(LossMethod):
    extra = 0.0

    @functools.cached_property
    def shift(self):
        return Shift().by + self.extra

class Mine(Base):
    class Config(MethodConfig):
        gain: float = 1.0

    search_space = {"gain": Search.linear(0.5, 2.0)}

    @torch.no_grad()
    def size(self):
        return float(WEIGHTS.mean() * TABLE.mean()) * len(NAMES) / 4

    def start_epoch(self, epoch):
        super().start_epoch(epoch)

    def loss(self, batch):
        plain = cross_entropy(self.model(batch.inputs)[batch.rows], batch.labels, reduction="mean")
        return finish(plain) * scale() * self.size() * self.config.gain + self.shift
"""
SMALL = {"cases": "IND-I", "seeds": 1, "preset": "cpu", "settings": {"train.epochs": 1, "train.hidden": 8}}


@pytest.fixture
def notebook(monkeypatch):
    """Runs a cell in a new `__main__`, and gives its globals."""

    def run(text):
        monkeypatch.setitem(sys.modules, "__main__", main := ModuleType("__main__"))
        exec(compile(text, "<ipython-input-1>", "exec"), vars(main))
        return main

    return run


@pytest.fixture
def importable(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_the_version_follows_all_that_the_class_refers_to(notebook):
    edits = [
        ("FACTOR, UNUSED, NAMES = 1.0", "FACTOR, UNUSED, NAMES = 2.0"),
        ('"d"', '"e"'),
        ("times=1", "times=2"),
    ]
    edits += [("torch.ones", "torch.zeros"), ("np.ones", "np.zeros"), ("by: float = 0.0", "by: float = 1.0")]
    edits += [("make(1)", "make(2)"), ("** power", "* power"), ("extra = 0.0", "extra = 1.0"), ("/ 4", "/ 5")]
    edits += [
        ("gain: float = 1.0", "gain: float = 2.0"),
        ("by + self", "by - self"),
        ("no_grad", "enable_grad"),
    ]
    edits += [("reduction=", "weight="), ("import cross_entropy", "import nll_loss as cross_entropy")]
    texts = [CELL, *(CELL.replace(*edit) for edit in edits)]
    assert len({load_method(notebook(text).Mine).version for text in texts}) == len(texts)


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the hash is of Python 3.11's compiled code")
def test_a_class_keeps_the_version_under_which_its_runs_were_stored(notebook):
    cell = """
from crowdbench import LossMethod
class Mine(LossMethod):
    def loss(self, batch):
        return -self.model(batch.inputs).log_softmax(dim=1)[batch.rows, batch.labels].mean()
"""
    assert load_method(notebook(cell).Mine).version == "0+767c9a44"


def test_and_nothing_else(notebook):
    dressed = CELL.replace("batch):\n", 'batch):\n        """What."""\n\n        # Why.\n').replace(
        "1.0, 1,", "1.0, 2,"
    )
    dressed = dressed.replace("(Base):\n", '(Base):\n    """It."""\n').replace(
        "batch.labels, ", "\n batch.labels,\n"
    )
    assert load_method(notebook(dressed).Mine).version == load_method(notebook(CELL).Mine).version


@pytest.mark.slow
def test_a_notebooks_class_trains_with_the_values_that_it_had(notebook, tmp_path):
    cell, how = notebook(CELL), Execution(out=tmp_path, jobs=1, devices=["cpu"])
    (first,) = run_grid(Grid(methods=[cell.Mine], **SMALL), how)
    cell.FACTOR = 3.0
    (second,) = run_grid(Grid(methods=cell.Mine, **SMALL), how)
    assert (first.status, first.spec.method) == ("finished", "mine"), first.error
    assert second.id != first.id and second.curve["loss"][0] == pytest.approx(
        3 * first.curve["loss"][0], rel=0.01
    )

    cell.FACTOR = 1.0
    (here,) = run_grid(Grid(methods=[cell.Mine], **SMALL), Execution(out=tmp_path, debug=True, force=True))
    assert (here.id, here.curve) == (first.id, first.curve)


@pytest.mark.slow
def test_a_failure_is_placed_in_its_cell(notebook, tmp_path, monkeypatch):
    text, name = CELL.replace("value ** power", "power / 0"), "<ipython-input-1>"
    monkeypatch.setitem(linecache.cache, name, (len(text), None, text.splitlines(keepends=True), name))
    (failed,) = run_grid(Grid(methods=[notebook(text).Mine], **SMALL), Execution(out=tmp_path, jobs=1))
    line = text.splitlines().index("        return power / 0") + 1
    assert failed.error.endswith(f"({name}, line {line}, in apply)")
    assert "return power / 0" in (tmp_path / failed.spec.folder / "traceback.txt").read_text()


@pytest.mark.slow
def test_a_class_is_tuned_and_the_tuned_grid_runs(notebook, tmp_path):
    cell, how = notebook(CELL), Execution(out=tmp_path, debug=True)
    tuned, (choice,) = tune(Grid(methods=[cell.Mine], folds=2, **SMALL), how, trials=2)
    assert choice.method == "mine" and tuned.methods == (cell.Mine,)
    assert [result.status for result in run_grid(tuned, how)] == ["finished"]


@pytest.mark.slow
def test_a_classifier_takes_a_class_and_another_process_agrees(notebook, tmp_path):
    cell, rng = notebook(CELL), np.random.default_rng(0)
    inputs, labels = rng.normal(size=(30, 4)), rng.integers(2, size=(30, 3))
    model = CrowdClassifier(cell.Mine, epochs=1, device="cpu").fit(inputs, labels)
    model.save(tmp_path / "model")
    expected, loss = model.predict_proba(inputs), cell.Mine.loss
    assert (
        CrowdClassifier.load(tmp_path / "model", method=cell.Mine).predict_proba(inputs) == expected
    ).all()
    assert (pickle.loads(pickle.dumps(model)).predict_proba(inputs) == expected).all()
    assert cell.Mine.loss is loss

    script = tmp_path / "script.py"
    script.write_text(
        CELL + "from crowdbench.engine.plugins.registry import load_method\nprint(load_method(Mine).version)"
    )
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == load_method(cell.Mine).version


@pytest.mark.slow
def test_a_class_with_a_name_or_a_file_is_that_method(importable):
    assert load_method(CrowdLayer) == load_method("crowd-layer")
    (importable / "in_a_file.py").write_text(CELL)
    cls, by_path = import_module("in_a_file").Mine, load_method(f"{importable}/in_a_file.py:Mine")
    assert (load_method(cls).reference, load_method(cls).version) == (by_path.reference, by_path.version)
    cls.extra = 1.0
    with pytest.raises(InputError, match=r"Mine\.extra is not the same in this process as in its file"):
        load_method(cls)


@pytest.mark.parametrize("use", ["tool.f()", "f()"])
def test_a_helper_module_counts_and_must_be_as_in_its_file(notebook, importable, use):
    (path := importable / "tool.py").write_text("A = 1\ndef f():\n    return A\n")
    text = "import tool\nfrom tool import f\n" + CELL.replace("scale() *", f"{use} *")
    cell = notebook(text)
    before = load_method(cell.Mine).version

    cell.tool.A = 2
    with pytest.raises(InputError, match=r"tool\.A is not the same"):
        load_method(cell.Mine)
    path.write_text("A = 2\ndef f():\n    return A + 1\n")
    with pytest.raises(InputError, match=r"tool\.f is not the same.*reload"):
        load_method(cell.Mine)
    reload(cell.tool)
    assert load_method(notebook(text).Mine).version != before


def test_a_lazily_imported_helper_counts(notebook, importable):
    versions = set()
    for value in (1, 2):
        (importable / "later.py").write_text(f"A = {value}")
        versions.add(
            load_method(notebook(CELL + "    def more(self):\n        from later import A").Mine).version
        )
    assert len(versions) == 2


@pytest.mark.slow
def test_what_cannot_be_a_method_is_refused(notebook, tmp_path):
    locked = notebook("import threading\n" + CELL.replace("np.ones(3)", "threading.Lock()")).Mine
    twins = [notebook(CELL).Mine, notebook(CELL.replace("/ 4", "/ 5")).Mine]
    for methods, words in [([locked], "cannot be sent.*lock"), ([dict], "subclass"), (twins, "Two classes")]:
        with pytest.raises(InputError, match=words):
            run_grid(Grid(methods=methods, **SMALL), Execution(out=tmp_path))
