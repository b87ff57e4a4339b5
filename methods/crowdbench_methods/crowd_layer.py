"""CrowdLayer: Rodrigues and Pereira, "Deep learning from crowds", AAAI 2018."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from crowdbench import Batch, LossMethod, MethodConfig, Search, Task
from crowdbench_methods import citations
from crowdbench_methods.confusion import mean_diagonal
from crowdbench_methods.starts import SCALE, layer_diagonal


class CrowdLayer(LossMethod):
    """Each annotator maps the class probabilities to the logits of their own answer.

    The map acts on probabilities and a second softmax follows, as in the authors' program.
    """

    version = 1
    many_class_revision = 1
    citation = citations.CROWD_LAYER
    search_space = {"train.annotator_lr": Search.log(1e-4, 1e-1), "scale": Search.log(1, 8)}

    class Config(MethodConfig):
        variant: Literal["MW", "VW", "VB", "VW+B"] = Field(
            "MW", description="matrix or vector weights, and bias"
        )
        scale: float = Field(1.0, gt=0, description=SCALE)

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        annotators, classes = task.num_annotators, task.num_classes
        diagonal = torch.full((classes,), float(layer_diagonal(config.scale, classes)))
        start = diagonal.diag() if config.variant == "MW" else diagonal
        self.weights = task.new_annotator_table(start.expand(annotators, *start.shape))
        self.weights.requires_grad_(config.variant != "VB")
        self.biases = (
            task.new_annotator_table(torch.zeros(annotators, classes)) if "B" in config.variant else None
        )

    def answer_logits(self, probabilities: Tensor, batch: Batch) -> Tensor:
        """(batch, classes) class probabilities to (annotations, classes) logits of the answers."""
        if self.config.variant == "MW":
            return self.weights.matrices(batch).multiply(probabilities)
        logits: Tensor = probabilities.index_select(0, batch.rows) * self.weights(batch.annotators)
        return logits if self.biases is None else logits + self.biases(batch.annotators)

    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self.answer_logits(self.model(batch.inputs).softmax(dim=1), batch), batch.labels)

    def annotator_confusions(self) -> Tensor:
        logits = self.weights.weight if self.config.variant == "MW" else self.weights.weight.diag_embed()
        return (logits if self.biases is None else logits + self.biases.weight[:, None]).softmax(dim=2)

    def annotator_accuracy(self) -> Tensor:
        return mean_diagonal(self.annotator_confusions())
