from torch import Tensor
from torch.nn.functional import cross_entropy

from crowdbench import Batch, LossMethod


class EveryVote(LossMethod):
    """Cross-entropy on each annotation."""

    def loss(self, batch: Batch) -> Tensor:
        logits = self.model(batch.inputs)
        return cross_entropy(logits[batch.rows], batch.labels)  # batch.annotators says who
