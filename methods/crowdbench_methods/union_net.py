"""UnionNet: Wei, Xie, Feng, Han and An, "Deep learning from multiple noisy annotators as a union", TNNLS 2022."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from crowdbench import Batch, LossMethod, MethodConfig, Search, Task
from crowdbench_methods import citations
from crowdbench_methods.confusion import mean_diagonal
from crowdbench_methods.starts import confusion_diagonal

EPSILON = 1e-5


class UnionNet(LossMethod):
    """One transition matrix from the classes to all (annotator, answer) pairs at once.

    The softmax runs over all annotators, so every step moves the whole matrix, whatever
    `train.sparse_updates` says.
    """

    version = 1
    many_class_revision = 1
    citation = citations.UNION_NET
    search_space = {"train.annotator_lr": Search.log(1e-4, 1e-1), "start": Search.choice("votes", "identity")}

    class Config(MethodConfig):
        variant: Literal["A", "B"] = Field("B", description="softmax after (A) or before (B) the product")
        start: Literal["votes", "identity"] = Field(
            "votes",
            description="the transition matrix is estimated from the votes, or starts at the identity",
        )

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        start = np.log(task.annotations.confusions() + EPSILON)
        if config.start == "identity":
            diagonal = confusion_diagonal(1 - EPSILON, task.num_classes)
            start[:] = np.where(np.eye(task.num_classes), diagonal, EPSILON / (task.num_classes - 1))
        # (true, annotator × given), as in the paper
        self.transition = torch.nn.Parameter(task.tensor(start).transpose(0, 1).flatten(1))
        self.votes = task.tensor(task.annotations.labels_per_item())

    def loss(self, batch: Batch) -> Tensor:
        logits: Tensor = self.model(batch.inputs)
        pairs = batch.annotators * self.task.num_classes + batch.labels
        if self.config.variant == "A":
            log_answers = (logits.softmax(dim=1) @ self.transition).log_softmax(dim=1)
            return -log_answers[batch.rows, pairs].sum() / len(logits)
        log_columns = self.transition.log_softmax(dim=1).index_select(1, pairs).T
        log_answers = (logits.log_softmax(dim=1).index_select(0, batch.rows) + log_columns).logsumexp(dim=1)
        return -(log_answers / self.votes[batch.items[batch.rows]]).sum() / len(logits)

    def annotator_confusions(self) -> Tensor:
        blocks = self.transition.view(self.task.num_classes, -1, self.task.num_classes)
        return blocks.softmax(dim=2).transpose(0, 1)

    def annotator_accuracy(self) -> Tensor:
        return mean_diagonal(self.annotator_confusions())
