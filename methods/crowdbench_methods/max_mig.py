"""Max-MIG: Cao, Xu, Kong and Wang, ICLR 2019."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from crowdbench import Batch, CrowdMethod, MethodConfig, Search, Task


def information_loss(classifier: Tensor, aggregator: Tensor) -> Tensor:
    """Minus the KL information gain between two (batch, classes) forecasts, under a uniform prior."""
    size, classes = classifier.shape
    same_item = classes * (classifier * aggregator).sum(dim=1)
    # The sum over all pairs factorises, so the batch-by-batch matrix is never formed.
    other_items = classes * classifier.sum(dim=0) @ aggregator.sum(dim=0) - same_item.sum()
    return other_items / max(size * (size - 1), 1) - (1 + same_item.clamp_min(1e-20).log()).mean()


class MaxMIG(CrowdMethod):
    """A classifier of inputs and an aggregator of votes maximise the information that they share."""

    title = "Max-MIG"
    version = 1
    search_space = {"aggregator_lr": Search.log(1e-5, 1e-1), "smoothing": Search.log(1e-5, 1e-1)}

    class Config(MethodConfig):
        smoothing: float = Field(
            1e-4, gt=0, description="added to the starting confusions before the logarithm"
        )
        aggregator_lr: float = Field(1e-4, gt=0, description="Adam's rate for the aggregator")

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        self.model = task.new_backbone()
        start = np.log(task.annotations.confusions() + config.smoothing)
        self.weights = task.new_annotator_table(task.tensor(start))
        self.optimizer = task.new_optimizer(self.model.parameters())
        self.aggregator_optimizer = task.new_optimizer(
            self.weights.parameters(), lr=config.aggregator_lr, kind="adam", weight_decay=0
        )

    def aggregate(self, batch: Batch) -> Tensor:
        """(batch, classes) what the votes alone say. The uniform prior cancels in the softmax."""
        given = batch.labels[:, None, None].expand(-1, self.task.num_classes, 1)
        evidence = self.weights(batch.annotators).gather(2, given)[:, :, 0]
        totals: Tensor = evidence.new_zeros(len(batch.items), self.task.num_classes)
        return totals.index_add(0, batch.rows, evidence).softmax(dim=1)

    def update(self, batch: Batch) -> Tensor:
        self.aggregator_optimizer.zero_grad()
        loss = self.optimizer.minimize(information_loss(self.predict(batch.inputs), self.aggregate(batch)))
        self.aggregator_optimizer.step()
        return loss

    def predict(self, inputs: Tensor) -> Tensor:
        return torch.softmax(self.model(inputs), dim=1)

    def annotator_accuracy(self) -> Tensor:
        return self.weights.weight.softmax(dim=2).diagonal(dim1=1, dim2=2).mean(dim=1)
