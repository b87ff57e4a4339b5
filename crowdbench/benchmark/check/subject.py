"""A method under check, set up on each problem by the code that sets up real runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch

from crowdbench.benchmark.check.problems import Problem
from crowdbench.benchmark.runs.job.job import Job
from crowdbench.benchmark.runs.planner import plan_run
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.engine.features.prepare import prepare
from crowdbench.engine.plugins.registry import Method
from crowdbench.engine.training.batches import Inputs
from crowdbench.engine.training.loop import Training

DEVICE = torch.device("cpu")
# Dropout is on, since it is what shows a network left in the wrong mode.
DEFAULTS = {"hidden": 64, "dropout": 0.2, "batch_size": 32, "lr": 3e-3, "holdout": 0.0}


class Failure(Exception):
    """What a check found wrong."""


@dataclass(frozen=True)
class Subject:
    method: Method
    settings: Mapping[str, Any]
    """The user's, by canonical name."""
    scratch: Path

    def spec(self, problem: Problem) -> RunSpec:
        usual = {**DEFAULTS, "epochs": problem.epochs, **problem.usual}
        chosen = {f"train.{name}": value for name, value in usual.items()}
        chosen |= self.settings
        for name, value in problem.fixed.items():
            chosen.pop(f"{self.method.name}.train.{name}", None)
            chosen[f"train.{name}"] = value
        return plan_run("cpu", "check", problem, self.method, chosen).spec

    def job(self, problem: Problem) -> Job:
        """With a results folder of its own, so that no run meets another's checkpoint."""
        spec = self.spec(problem)
        dataset, unlabelled = problem.load(self.scratch, spec.data), self.method.cls.uses_unlabelled
        data = prepare(dataset, spec.data, flat=problem.input_kind != "images", unlabelled=unlabelled)
        return Job(spec, self.method.reference, data, Path(mkdtemp(dir=self.scratch)))


def start(job: Job) -> tuple[Training, Inputs]:
    """The method before its first epoch, and the test inputs."""
    ready = job.ready(DEVICE)
    assert ready.test_inputs is not None
    return job.start(ready), ready.test_inputs
