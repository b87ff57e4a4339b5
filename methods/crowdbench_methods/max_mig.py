"""Max-MIG: Cao, Xu, Kong and Wang, ICLR 2019."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from crowdbench import Added, Batch, CrowdMethod, MethodConfig, Search, Task
from crowdbench_methods import citations
from crowdbench_methods.class_shares import Prior, relative_shares
from crowdbench_methods.confusion import mean_diagonal


def information_loss(classifier: Tensor, aggregator: Tensor, prior: Tensor | float = 1.0) -> Tensor:
    """Minus the KL information gain between two (batch, classes) forecasts.

    `prior` holds each class's share relative to an equal share.
    """
    size, classes = classifier.shape
    aggregator = aggregator / prior
    same_item = classes * (classifier * aggregator).sum(dim=1)
    # The sum over all pairs factorises, so the batch-by-batch matrix is never formed.
    other_items = classes * classifier.sum(dim=0) @ aggregator.sum(dim=0) - same_item.sum()
    return other_items / max(size * (size - 1), 1) - (1 + same_item.clamp_min(1e-20).log()).mean()


class MaxMIG(CrowdMethod):
    """A classifier of inputs and an aggregator of votes maximise the information that they share."""

    title = "Max-MIG"
    version = 1
    citation = citations.MAX_MIG
    search_space = {
        "aggregator_lr": Search.log(1e-5, 1e-1),
        "smoothing": Search.log(1e-5, 1e-1),
        "prior": Search.choice("uniform", "votes"),
    }

    class Config(MethodConfig):
        smoothing: float = Field(
            1e-4, gt=0, description="added to the starting confusion matrices before the logarithm"
        )
        aggregator_lr: float = Field(1e-4, gt=0, description="Adam's learning rate for the aggregator")
        prior: Annotated[Prior, Added(was="uniform")] = Field(
            "uniform", description="the class prior: equal, or that of the majority votes"
        )

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        self.model = task.new_backbone()
        self.prior = task.tensor(relative_shares(task.annotations, config.prior))
        start = np.log(task.annotations.confusions() + config.smoothing)
        self.weights = task.new_annotator_table(task.tensor(start))
        self.optimizer = task.new_optimizer(self.model.parameters())
        self.aggregator_optimizer = task.new_optimizer(
            self.weights.parameters(), lr=config.aggregator_lr, kind="adam", weight_decay=0
        )

    def aggregate(self, batch: Batch) -> Tensor:
        """(batch, classes) what the votes and the prior say."""
        evidence = self.weights.matrices(batch).columns()
        totals = self.prior.log().expand(len(batch.items), -1)
        return totals.index_add(0, batch.rows, evidence).softmax(dim=1)

    def update(self, batch: Batch) -> Tensor:
        self.aggregator_optimizer.zero_grad()
        forecasts = self.predict(batch.inputs), self.aggregate(batch)
        loss = self.optimizer.minimize(information_loss(*forecasts, self.prior))
        self.aggregator_optimizer.step()
        return loss

    def predict(self, inputs: Tensor) -> Tensor:
        return torch.softmax(self.model(inputs), dim=1)

    def annotator_confusions(self) -> Tensor:
        return self.weights.weight.softmax(dim=2)

    def annotator_accuracy(self) -> Tensor:
        return mean_diagonal(self.annotator_confusions())
