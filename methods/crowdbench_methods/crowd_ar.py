"""CrowdAR: Cao, Chen, Huang, Shen and Huang, "Learning from crowds with annotation reliability", SIGIR 2023."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, nll_loss

from crowdbench import Added, Batch, LossMethod, MethodConfig, Search, Task
from crowdbench_methods import citations
from crowdbench_methods.confusion import mean_diagonal
from crowdbench_methods.starts import SCALE, layer_diagonal


class CrowdAR(LossMethod):
    """A CrowdLayer whose labels are smoothed by as much as a second network finds them unreliable.

    An annotation is reliable where the annotator's expertise exceeds the item's difficulty, on the classes
    that the item is likely to have. No program of the authors is known; this follows Herde et al.'s port.
    """

    version = 1
    many_class_revision = 1
    citation = citations.CROWD_AR
    search_space = {"train.annotator_lr": Search.log(1e-4, 1e-1), "answer_weight": Search.linear(0.5, 1)}

    class Config(MethodConfig):
        answer_weight: float = Field(
            0.9, gt=0, le=1, description="weight of the answers' loss; the reliabilities' loss has the rest"
        )
        scale: Annotated[float, Added(was=1.0)] = Field(1.0, gt=0, description=SCALE)

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        annotators, classes = task.num_annotators, task.num_classes
        start = layer_diagonal(config.scale, classes) * torch.eye(classes)
        self.confusions = task.new_annotator_table(start.expand(annotators, -1, -1))
        self.expertise = task.new_annotator_table(nn.init.xavier_normal_(torch.empty(annotators, classes)))
        self.difficulty = nn.Sequential(
            nn.Linear(self.model.head.in_features, 128), nn.Sigmoid(), nn.Linear(128, classes), nn.Sigmoid()
        )
        self.reliability = nn.Linear(classes, 1)

    def reliability_logits(self, features: Tensor, probabilities: Tensor, batch: Batch) -> Tensor:
        """(annotations,) a linear function of (expertise - difficulty) ⊙ probabilities, taken term by term."""
        weighted = probabilities * self.reliability.weight
        expertise = self.expertise.matrices(batch).map(lambda logits: logits.sigmoid()[:, :, None])
        difficulty: Tensor = (weighted * self.difficulty(features.detach())).sum(
            dim=1
        ) - self.reliability.bias
        return expertise.multiply(weighted)[:, 0] - difficulty.index_select(0, batch.rows)

    def loss(self, batch: Batch) -> Tensor:
        features = self.model.body(batch.inputs)
        probabilities = self.model.head(features).softmax(dim=1)
        log_answers = self.confusions.matrices(batch).multiply(probabilities).log_softmax(dim=1)

        # The target is the given label as far as that is reliable, and uniform for the rest.
        reliability_logits = self.reliability_logits(features, probabilities, batch)
        given_loss = nll_loss(log_answers, batch.labels, reduction="none")
        uniform_loss = log_answers.sum(dim=1) / -self.task.num_classes
        answer_loss = torch.lerp(uniform_loss, given_loss, reliability_logits.sigmoid()).mean()
        agrees = (probabilities.argmax(dim=1)[batch.rows] == batch.labels).to(probabilities.dtype)
        reliability_loss = binary_cross_entropy_with_logits(reliability_logits, agrees)
        return torch.lerp(reliability_loss, answer_loss, self.config.answer_weight)

    def update(self, batch: Batch) -> Tensor:
        loss = super().update(batch)
        # More expertise may never make an annotation less reliable.
        self.reliability.weight.detach().clamp_(min=0)
        return loss

    def annotator_confusions(self) -> Tensor:
        return self.confusions.weight.softmax(dim=2)

    def annotator_accuracy(self) -> Tensor:
        return mean_diagonal(self.annotator_confusions())
