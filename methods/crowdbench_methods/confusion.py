"""What the methods that model annotators by confusion matrices share."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from crowdbench import Batch, LossMethod, MethodConfig, Task


class ConfusionMethod(LossMethod):
    """An answer's distribution is the class probabilities times the row softmax of the annotator's logits."""

    def __init__(self, task: Task, config: MethodConfig, start: Tensor) -> None:
        super().__init__(task, config)
        self.confusion_logits = task.new_annotator_table(start.expand(task.num_annotators, -1, -1))

    def answers(self, probabilities: Tensor, batch: Batch) -> Tensor:
        """(batch, classes) class probabilities to (annotations, classes) probabilities of each answer."""
        confusions = row_softmax(self.confusion_logits(batch.annotators))
        return torch.bmm(probabilities.index_select(0, batch.rows)[:, None], confusions)[:, 0]

    def annotator_confusions(self) -> Tensor:
        return self.confusion_logits.weight.softmax(dim=2)

    def annotator_accuracy(self) -> Tensor:
        return mean_diagonal(self.annotator_confusions())


class AnnotationNorm(nn.BatchNorm1d):
    """Batch normalisation over annotations. A lone one has no variance, and takes the running statistics."""

    def forward(self, values: Tensor) -> Tensor:
        learn = self.training and len(values) > 1
        return batch_norm(values, self.running_mean, self.running_var, self.weight, self.bias, learn)


def row_softmax(logits: Tensor) -> Tensor:
    """(n, true, given) logits to confusions. On a CPU, a softmax over a short last axis is ten times slower."""
    return logits.movedim(2, 0).softmax(dim=0).movedim(0, 2).contiguous()


def mean_diagonal(confusions: Tensor) -> Tensor:
    """(annotators, true, given) confusions to each annotator's accuracy on equally common classes."""
    return confusions.diagonal(dim1=1, dim2=2).mean(dim=1)


def confusion_layer(width: int, classes: int, accuracy: float) -> nn.Linear:
    """A layer that gives the flattened logits of a confusion matrix, whose bias alone has this accuracy."""
    layer = nn.Linear(width, classes * classes)
    layer.bias.data = math.log(accuracy * (classes - 1) / (1 - accuracy)) * torch.eye(classes).flatten()
    return layer


def average_over_items(method: LossMethod, confusions_of: Callable[[Batch], Tensor]) -> Tensor:
    """(annotators, true, given) from confusions that differ by item, one for each annotation of a batch.

    A row is the mean over the annotator's items, each weighted by its probability of that true class. It is
    uniform for an annotator without labels.
    """
    task, mode = method.task, method.training
    totals = torch.full((task.num_annotators, task.num_classes, task.num_classes), 1e-20, device=task.device)
    method.eval()
    for batch in task.batches():
        probabilities = method.predict(batch.inputs).index_select(0, batch.rows)
        totals.index_add_(0, batch.annotators, probabilities[:, :, None] * confusions_of(batch))
    method.train(mode)
    return totals / totals.sum(dim=2, keepdim=True)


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
