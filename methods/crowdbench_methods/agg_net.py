"""AggNet: Albarqouni et al., IEEE Transactions on Medical Imaging, 2016."""

import numpy as np
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, embedding_bag

from crowdbench import Batch, LossMethod, MethodConfig, Search, Task
from crowdbench_methods import citations


class AggNet(LossMethod):
    """EM with the network as the prior: each epoch re-estimates the confusions, then the targets."""

    version = 1
    citation = citations.AGG_NET
    search_space = {"smoothing": Search.log(1e-6, 1e-1)}
    targets: Tensor

    class Config(MethodConfig):
        smoothing: float = Field(
            1e-6, gt=0, description="added to the confusion matrices before the logarithm"
        )

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        self.register_buffer("targets", task.tensor(task.annotations.vote_shares()))

    def start_epoch(self, epoch: int) -> None:
        if epoch == 0:
            return
        task, crowd = self.task, self.task.annotations
        confusions = crowd.confusions(self.targets.cpu().numpy())
        columns = task.tensor(np.log(confusions + self.config.smoothing)).mT.flatten(0, 1)
        # Each item's sum over its labels, without a row for every annotation.
        given, counts = crowd.annotators * task.num_classes + crowd.labels, crowd.labels_per_item()
        evidence = embedding_bag(
            task.tensor(given), columns, task.tensor(counts.cumsum() - counts), mode="sum"
        )
        self.targets = (task.evaluate(self.model) + evidence).softmax(dim=1)

    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self.model(batch.inputs), self.targets[batch.items])

    def annotator_confusions(self) -> Tensor:
        rates = self.task.annotations.confusions(self.targets.cpu().numpy()) + self.config.smoothing
        return self.task.tensor(rates / rates.sum(axis=2, keepdims=True))

    def annotator_accuracy(self) -> Tensor:
        crowd = self.task.annotations
        right = self.targets.cpu().numpy()[crowd.items, crowd.labels]
        totals = np.bincount(crowd.annotators, right, crowd.num_annotators)
        return self.task.tensor(totals / np.maximum(crowd.workloads(), 1))
