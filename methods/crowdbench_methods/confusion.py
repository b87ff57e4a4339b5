"""What TraceReg, GeoCrowdNet and COINNet share: a stochastic confusion matrix per annotator."""

import torch
from torch import Tensor

from crowdbench import Batch, LossMethod, MethodConfig, Task


class ConfusionMethod(LossMethod):
    """An answer's distribution is the class probabilities times the row softmax of the annotator's logits."""

    def __init__(self, task: Task, config: MethodConfig, start: Tensor) -> None:
        super().__init__(task, config)
        self.confusion_logits = task.new_annotator_table(start.expand(task.num_annotators, -1, -1))

    def answers(self, probabilities: Tensor, batch: Batch) -> Tensor:
        """(batch, classes) class probabilities to (annotations, classes) probabilities of each answer."""
        confusions = self.confusion_logits(batch.annotators).softmax(dim=2)
        return torch.bmm(probabilities.index_select(0, batch.rows)[:, None], confusions)[:, 0]

    def annotator_accuracy(self) -> Tensor:
        return self.confusion_logits.weight.softmax(dim=2).diagonal(dim1=1, dim2=2).mean(dim=1)


def log_loss(answers: Tensor, batch: Batch) -> Tensor:
    return -answers.gather(1, batch.labels[:, None]).clamp_min(1e-20).log().mean()


def log_volume(rows: Tensor) -> Tensor:
    """logdet(rowsᵀ rows), or 0 with no gradient where that is not finite."""
    count, width = rows.shape
    if count < width:
        return rows.new_zeros(())
    gram = rows.T @ rows
    # A singular matrix is swapped out before the differentiated call, whose gradient would be NaN.
    finite = gram.detach().logdet().isfinite()
    return torch.where(finite, gram, torch.eye(width, device=rows.device)).logdet()
