"""MajorVote: train on each item's most voted label."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from crowdbench import Batch, LossMethod, MethodConfig, Task


class MajorVote(LossMethod):
    """Cross-entropy on the majority vote. Ties are broken once, by the seed."""

    version = 1

    def __init__(self, task: Task, config: MethodConfig) -> None:
        super().__init__(task, config)
        self.votes = task.tensor(task.annotations.majority_vote(task.rng))

    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self.model(batch.inputs), self.votes[batch.items])
