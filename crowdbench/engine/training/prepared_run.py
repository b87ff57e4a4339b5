"""Data that is ready to train on. Runs, forecasts, fits and checks all start a method from here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.settings.shared import TrainSettings
from crowdbench.core.util.errors import InputError
from crowdbench.engine.features.prepare import Prepared
from crowdbench.engine.training.batches import Inputs, TrainingData
from crowdbench.engine.training.loop import Training
from crowdbench.engine.training.method import CrowdMethod
from crowdbench.engine.training.split import Split


@dataclass(frozen=True)
class PreparedRun:
    """A data set with its crowd and split, on a device. It holds the truth, so no method is given it whole."""

    data: Prepared
    split: Split
    device: torch.device

    def place(self, array: NDArray[Any]) -> Inputs:
        return Inputs(array, self.device, self.data.scaling.mean, self.data.scaling.std)

    @cached_property
    def train_inputs(self) -> Inputs:
        """Held-out items included."""
        return self.place(self.data.train_inputs)

    @cached_property
    def test_inputs(self) -> Inputs | None:
        return None if self.data.test_inputs is None else self.place(self.data.test_inputs)

    @cached_property
    def truth(self) -> Ints | None:
        """Of the items that are trained on; -1 where it is unknown."""
        return None if self.data.train_labels is None else self.data.train_labels[self.split.train_items]

    def unlabelled_inputs(self) -> Inputs:
        """The training items without a crowd label, then the data set's further ones. Held-out items have labels."""
        parts = [self.data.train_inputs[self.split.annotations.labels_per_item() == 0]]
        if self.data.unlabelled_inputs is not None:
            parts.append(self.data.unlabelled_inputs)
        return self.place(np.concatenate(parts))

    def start(
        self, method: type[CrowdMethod], config: dict[str, Any], settings: TrainSettings, seed: int
    ) -> Training:
        """The method before its first epoch. Only a ceiling gets the truth, as one perfect annotator."""
        crowd, rows = self.split.training, self.split.train_items
        if method.role == "ceiling":
            if self.truth is None:
                raise InputError(
                    "The data set returns no train_labels for the ceiling. Set has_true_labels = False in its class."
                )
            known = self.truth >= 0
            items, rows = np.arange(known.sum()), rows[known]
            crowd = Annotations(items, 0 * items, self.truth[known], len(items), 1, crowd.num_classes)
        unlabelled = self.unlabelled_inputs() if method.uses_unlabelled else None
        return Training(
            method, config, settings, TrainingData(crowd, self.train_inputs, rows, unlabelled), seed
        )
