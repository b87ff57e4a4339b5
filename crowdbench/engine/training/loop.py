"""A method in training: builds it, steps it epoch by epoch, and asks it for predictions."""

import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.settings.shared import TrainSettings, parse_settings
from crowdbench.core.util.errors import match_name
from crowdbench.core.util.seeds import derive, stream
from crowdbench.engine.training.attributes import keep_own_tables_dense, own_parts, scheduled_optimizers
from crowdbench.engine.training.averaging import WeightAverage
from crowdbench.engine.training.batches import Batch, Inputs, TrainingData
from crowdbench.engine.training.config import restore_config
from crowdbench.engine.training.memory import refusing_lack_of_memory
from crowdbench.engine.training.method import CrowdMethod
from crowdbench.engine.training.optimizers import OptimizerPool
from crowdbench.engine.training.rules import pool_of_rules
from crowdbench.engine.training.stages import stage_data
from crowdbench.engine.training.task import Task


class Diverged(ArithmeticError):
    pass


class BadPrediction(ValueError):
    pass


def _with_annotator_defaults(settings: TrainSettings, method: type[CrowdMethod]) -> TrainSettings:
    defaults = {
        "annotator_"
        + match_name(name, ("optimizer", "lr", "weight_decay"), "key of annotator_defaults"): value
        for name, value in method.annotator_defaults.items()
    }
    unset = {name: value for name, value in defaults.items() if getattr(settings, name) is None}
    return parse_settings(TrainSettings, settings.model_dump() | unset, "train") if unset else settings


class Training:
    """All randomness is seeded anew at each epoch, so `state_dict` is all that an exact resume needs."""

    def __init__(
        self,
        method: type[CrowdMethod],
        config: dict[str, Any],
        settings: TrainSettings,
        data: TrainingData,
        seed: int,
    ) -> None:
        crowd, pooled = data.annotations, settings.pool_rules and not method.models_rules
        self.pool = pool_of_rules(crowd) if pooled else np.arange(crowd.num_annotators)
        """(annotators,) under whose number the method knows each. Index its estimates of annotators by this."""
        if pooled:
            data = replace(data, annotations=replace(crowd, annotators=self.pool[crowd.annotators]))
        self.settings, self.seed, self._data = settings, seed, data
        self._optimizers = OptimizerPool(settings)
        own_data = data if method.uses_unlabelled else replace(data, unlabelled=None)
        self.task = Task(own_data, _with_annotator_defaults(settings, method), self._optimizers, seed)
        self._reseed("start")
        with refusing_lack_of_memory(crowd):
            self.method = method(self.task, restore_config(method.Config, config)).to(self.task.device)
        keep_own_tables_dense(self.method)
        self.logged: dict[str, float | None] = {}
        """What the method logged in the last epoch."""
        self._average = WeightAverage(self.method)
        self._stage: Training | None = None
        self._stages_done = self._stage_epochs_done = 0
        self._past_stages = False

    def _reseed(self, moment: str | int) -> None:
        seed = derive(self.seed, "method", moment)
        self.task.rng = np.random.default_rng(seed)
        # torch.manual_seed queues a call, with a stack trace, for every kind of device that is not in use.
        (torch.default_generator if self.task.device.type == "cpu" else torch).manual_seed(seed)
        np.random.seed(seed % 2**32)
        random.seed(seed)

    def batches(self, epoch: int) -> Iterator[Batch]:
        order = stream(self.seed, "batches", epoch).permutation(self.task.num_items)
        return self._data.batches(order, self.settings.batch_size, augment=self.settings.augment)

    def _next_stage(self) -> "Training | None":
        self._reseed("stages")  # Alike at every call, so that folds drawn at random stay the same.
        stages = self.method.first_stages()
        if self._stages_done >= len(stages):
            return None
        stage, seed = stages[self._stages_done], derive(self.seed, "stage", self._stages_done)
        asked = self.settings.epochs if stage.epochs is None else stage.epochs
        epochs = 1 if stage.method.own_learner else asked
        settings = parse_settings(TrainSettings, self.settings.model_dump() | {"epochs": epochs}, "Stage")
        config = stage.method.Config(**stage.config).model_dump()
        return Training(stage.method, config, settings, stage_data(stage, self._data), seed)

    def run_stages(self, *, sample: bool = False) -> Iterator[int]:
        """Train what is left of the first stages, pausing wherever the state may be saved.

        A `sample` trains only the last epoch of each. The number given at a pause is how many times a
        whole run does the work since the pause before.
        """
        while not self._past_stages:
            if self._stage is None:
                self._stage, self._stage_epochs_done = self._next_stage(), 0
            if (stage := self._stage) is None:
                self._past_stages = True
                return
            yield 1
            yield from stage.run_stages(sample=sample)
            epochs = stage.settings.epochs
            for epoch in range(epochs - 1 if sample else self._stage_epochs_done, epochs):
                stage.run_epoch(epoch)
                self._stage_epochs_done = epoch + 1
                yield epochs if sample else 1
            self._reseed(f"end of stage {self._stages_done}")
            with stage.as_scored() as trained:
                self.method.end_stage(self._stages_done, trained)
            self._stage, self._stages_done = None, self._stages_done + 1
            yield 1

    def run_epoch(self, epoch: int) -> float:
        """Train for one epoch, after any first stages that are left, and return the mean loss."""
        for _ in self.run_stages():
            pass
        with refusing_lack_of_memory(self.task.annotations):
            return self._train_epoch(epoch)

    def _train_epoch(self, epoch: int) -> float:
        self._reseed(epoch)
        self.task._journal.clear()
        self._optimizers.scheduled = scheduled_optimizers(self.method)
        self._optimizers.start_epoch(epoch)
        self.method.train()
        self.method.start_epoch(epoch)
        self.method.train()
        losses, seen = [], 0
        for batch in self.batches(epoch):
            seen += len(batch.items)
            self._optimizers.start_step(epoch + seen / self.task.num_items)
            if (loss := self.method.update(batch)) is not None:
                losses.append(torch.as_tensor(loss).detach())
        # The epoch's first wait for the device.
        mean = torch.stack(losses).mean().item() if losses else 0.0
        if not np.isfinite(mean):
            raise Diverged(f"the loss became {'NaN' if np.isnan(mean) else mean} in epoch {epoch + 1}")
        self.method.end_epoch(epoch)
        self.logged = self.task._journal.means()
        # Rounded first, since 0.28 * 25 is a little more than 7.
        if self.settings.epochs - epoch <= math.ceil(round(self.settings.average * self.settings.epochs, 9)):
            self._average.add(self._shuffled_inputs(epoch))
        return mean

    def _shuffled_inputs(self, epoch: int) -> Iterator[Tensor]:
        """In pieces of like size, so that none is too small for batch statistics."""
        inputs, rows = self._data.inputs, stream(self.seed, "average", epoch).permutation(self._data.rows)
        for piece in np.array_split(rows, math.ceil(len(rows) / inputs.chunk_size)):
            yield inputs.take(inputs.index(piece))

    @contextmanager
    def as_scored(self) -> Iterator[CrowdMethod]:
        """The method as it is scored and saved: in evaluation mode, with any average of its weights."""
        with self._average.applied():
            yield self.method.eval()

    @torch.no_grad()
    def predict(self, inputs: Inputs, rows: Ints | None = None) -> NDArray[np.floating[Any]]:
        """(rows, classes) probabilities, checked to be such."""
        rows = np.arange(len(inputs)) if rows is None else rows
        pieces = []
        with self.as_scored() as method:
            for chunk in inputs.chunks(rows):
                pieces.append(method.predict(chunk))
                if (shape := tuple(pieces[-1].shape)) != (expected := (len(chunk), self.task.num_classes)):
                    raise BadPrediction(
                        f"predict returned the shape {shape}, not (batch, classes) = {expected}"
                    )
        probabilities: NDArray[np.floating[Any]] = torch.cat(pieces).cpu().numpy()
        if not np.isfinite(probabilities).all():
            raise Diverged("the predictions hold NaN or infinity")
        if probabilities.min() < 0 or np.abs(probabilities.sum(axis=1) - 1).max() > 1e-3:
            raise BadPrediction("predict must return probabilities that sum to 1; apply a softmax to logits")
        return probabilities

    def state_dict(self) -> dict[str, Any]:
        return {
            "method": self.method.state_dict(),
            "optimizers": self._optimizers.state_dict(),
            "own": {name: part.state_dict() for name, part in own_parts(self.method).items()},
            "average": self._average.state_dict(),
            "stages_done": self._stages_done,
            "stage": self._stage
            and {"epochs": self._stage_epochs_done, "training": self._stage.state_dict()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.method.load_state_dict(state["method"])
        self._optimizers.load_state_dict(state["optimizers"])
        if "own" not in state:  # Checkpoints of format 1 end here.
            return
        for name, part in own_parts(self.method).items():
            if name in state["own"]:
                part.load_state_dict(state["own"][name])
        self._average.load_state_dict(state["average"])
        self._stages_done = state["stages_done"]
        if state["stage"]:
            self._stage, self._stage_epochs_done = self._next_stage(), state["stage"]["epochs"]
            assert self._stage is not None
            self._stage.load_state_dict(state["stage"]["training"])
