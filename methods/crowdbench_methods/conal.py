"""CoNAL: Chu, Ma and Wang, "Learning from crowds by modeling common confusions", AAAI 2021."""

import math

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from crowdbench import Batch, LossMethod, MethodConfig, Search, Task
from crowdbench_methods import citations
from crowdbench_methods.confusion import average_over_items
from crowdbench_methods.starts import SCALE, layer_diagonal


class CoNAL(LossMethod):
    """Each answer mixes a confusion common to all with the annotator's own, by a learnt gate."""

    version = 1
    many_class_revision = 1
    citation = citations.CONAL
    search_space = {"train.annotator_lr": Search.log(1e-4, 1e-1), "separation": Search.log(1e-6, 1e-3)}

    class Config(MethodConfig):
        separation: float = Field(
            1e-5, ge=0, description="reward for annotators' matrices that differ from the common one"
        )
        embedding_size: int = Field(20, gt=0, description="of items and annotators, in the gate")
        scale: float = Field(2.0, gt=0, description=SCALE)

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        start = layer_diagonal(config.scale, task.num_classes) * torch.eye(task.num_classes)
        self.common = nn.Parameter(start)
        self.own = task.new_annotator_table(start.expand(task.num_annotators, -1, -1))
        self.embed_item = nn.Sequential(
            nn.Flatten(), nn.Linear(math.prod(task.input_shape), 128), nn.Linear(128, config.embedding_size)
        )
        self.embed_annotator = task.new_annotator_table(
            torch.randn(task.num_annotators, config.embedding_size)
        )

    def gate(self, batch: Batch) -> Tensor:
        """(annotations,) the weight of the common confusion in each answer."""
        annotators = self.embed_annotator.matrices(batch).map(lambda vectors: normalize(vectors)[:, :, None])
        return annotators.multiply(normalize(self.embed_item(batch.inputs)))[:, 0].sigmoid()

    def loss(self, batch: Batch) -> Tensor:
        probabilities = self.model(batch.inputs).softmax(dim=1)
        own = self.own.matrices(batch).multiply(probabilities)
        common = (probabilities @ self.common).index_select(0, batch.rows)
        logits = torch.lerp(own, common, self.gate(batch)[:, None])
        # All start equal, where this norm's gradient is 0; a square root of squares would give NaN.
        distances = torch.linalg.vector_norm(self.own.stepped(batch.annotators) - self.common, dim=(1, 2))
        reward: Tensor = self.config.separation * distances.sum()
        return cross_entropy(logits, batch.labels) - reward

    def annotator_confusions(self) -> Tensor:
        def gated(batch: Batch) -> Tensor:
            logits = torch.lerp(self.own(batch.annotators), self.common, self.gate(batch)[:, None, None])
            return logits.softmax(dim=2)

        return average_over_items(self, gated)
