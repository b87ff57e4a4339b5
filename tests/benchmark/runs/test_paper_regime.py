"""benchmarks/paper-regime.toml and the script that prints its tables."""

import runpy

import pytest

from crowdbench import Grid
from crowdbench.benchmark.runs.job.selection import CRITERIA
from crowdbench.benchmark.runs.runner import plan_grid
from support.fake_results import grid
from support.paths import ROOT


def test_the_small_grid_keeps_the_workloads_and_the_decay_in_an_epoch():
    asked = Grid.from_toml(ROOT / "benchmarks" / "paper-regime.toml")
    small, full = (plan_grid(one)[0].spec for one in (asked, asked.replace(settings={})))
    labels = 60_000 * (1 - full.train.holdout) * full.crowd.labels_per_item
    assert small.crowd.annotations_per_annotator == labels / full.crowd.annotators
    decay = small.train.annotator_weight_decay * small.crowd.items
    assert decay == pytest.approx(full.train.weight_decay * 60_000, rel=0.01)


def test_the_crowd_chooses_and_the_test_set_does_not():
    choose = runpy.run_path(str(ROOT / "benchmarks" / "paper_regime.py"))["choose"]
    run = grid(seeds=1, epochs=2)[0]
    runs = [
        run.model_copy(update={"curve": dict.fromkeys(CRITERIA, agreement) | {"accuracy": accuracy}})
        for agreement, accuracy in (([0.9, 0.4], [0.9, 0.9]), ([0.3, 0.5], [0.1, 0.1]))
    ]
    assert choose(runs) is runs[1]
