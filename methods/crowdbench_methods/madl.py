"""MaDL: Herde, Huseljic and Sick, "Multi-annotator deep learning", TMLR 2023, as in their later program."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from crowdbench import Added, Batch, LossMethod, MethodConfig, Search, Task
from crowdbench_methods import citations
from crowdbench_methods.confusion import average_over_items, clamped_log, mean_diagonal
from crowdbench_methods.item_confusions import AnnotationNorm, ConfusionLayer

PAIRS_PER_STEP = 2**17
"""How many pairs of annotators a step compares on average: all pairs of 362 annotators."""


class MaDL(LossMethod):
    """A network gives the confusions of each annotator on each item, and like annotators share their weight."""

    version = 1
    citation = citations.MADL
    annotator_defaults = {"weight_decay": 0.0}
    search_space = {
        "train.annotator_lr": Search.log(1e-4, 1e-1),
        "start_accuracy": Search.linear(0.75, 0.95),
        "embedding_size": Search.choice(8, 16, 32),
        "gamma": Search.linear(0, 2),
    }

    class Config(MethodConfig):
        start_accuracy: float = Field(0.8, gt=0, lt=1, description="of every annotator, before training")
        embedding_size: int = Field(16, gt=0, description="of items and annotators")
        gamma: float = Field(
            1.0, ge=0, description="how fast annotators' likeness falls with distance; 0 weighs all equally"
        )
        per_item: Annotated[bool, Added(was=True)] = Field(
            True, description="false gives an annotator one confusion matrix for all items"
        )

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        size = config.embedding_size
        # A linear layer on the one-hot annotator, with its weights stored by annotator.
        layer = nn.Linear(task.num_annotators, size)
        self.embed_annotator = task.new_annotator_table(layer.weight.T.detach())
        self.annotator_bias = layer.bias
        self.embed_item = nn.Linear(self.model.head.in_features, size)
        bound = math.sqrt(3) / size
        self.quadratic_forms = nn.Parameter(torch.empty(size, size, size).uniform_(-bound, bound))
        self.residual = nn.Sequential(
            *(nn.Linear(3 * size, 128), AnnotationNorm(128), nn.ReLU()),
            *(nn.Linear(128, size), AnnotationNorm(size)),
        )
        self.confuse = ConfusionLayer(size, task.num_classes, config.start_accuracy)
        self.reweigh_every = math.ceil(task.num_annotators**2 / PAIRS_PER_STEP)
        self.steps = 0

    def hidden(self, features: Tensor, batch: Batch) -> Tensor:
        """(batch, features) to what the last layer turns into each annotation's confusion matrix."""
        annotator = self.embed_annotator(batch.annotators) + self.annotator_bias
        if self.config.per_item:
            item = self.embed_item(features).index_select(0, batch.rows)
        else:
            item = torch.zeros_like(annotator)
        both, size = annotator + item, self.config.embedding_size
        halves = (both @ self.quadratic_forms.flatten(0, 1).T).view(-1, size, size)
        products = (halves * both[:, None]).sum(dim=2)
        hidden: Tensor = self.residual(torch.cat([annotator, item, products], dim=1)) + annotator
        return hidden.relu()

    @torch.no_grad()
    def annotator_weights(self) -> Tensor:
        """(annotators,) one over how many annotators resemble each, scaled to a mean of 1."""
        points = self.embed_annotator.weight
        pieces = points.split(max(2**22 // len(points), 1))
        densities = [
            torch.cdist(piece, points).square_().mul_(-self.config.gamma).exp_().sum(1) for piece in pieces
        ]
        weights = torch.cat(densities).reciprocal()
        return weights / weights.mean()

    def start_epoch(self, epoch: int) -> None:
        self.steps = 0

    def loss(self, batch: Batch) -> Tensor:
        # The source compares all annotators at every step. In a large crowd that costs more than the rest
        # of the step, so there the weights are kept for a few steps, and at most for an epoch.
        if self.steps % self.reweigh_every == 0:
            self.weights = self.annotator_weights()
        self.steps += 1

        features = self.model.body(batch.inputs)
        probabilities = self.model.head(features).softmax(dim=1).index_select(0, batch.rows)
        likelihoods = self.confuse.likelihoods(
            self.hidden(features, batch), probabilities, batch.labels[None]
        )
        loss: Tensor = -(self.weights[batch.annotators] * clamped_log(likelihoods[0])).mean()
        return loss

    def annotator_confusions(self) -> Tensor:
        return average_over_items(
            self, lambda batch: self.confuse.matrices(self.hidden(self.model.body(batch.inputs), batch))
        )

    def annotator_accuracy(self) -> Tensor:
        return mean_diagonal(self.annotator_confusions())
