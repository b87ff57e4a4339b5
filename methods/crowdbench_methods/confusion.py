"""What the methods that model annotators by confusion matrices share."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from crowdbench import Batch, BatchMatrices, LossMethod, MethodConfig, Task
from crowdbench_methods.starts import confusion_diagonal


class ConfusionMethod(LossMethod):
    """An answer's distribution is the class probabilities times the row softmax of the annotator's logits."""

    many_class_revision = 1

    def __init__(self, task: Task, config: MethodConfig, scale: float, offset: float = 0.0) -> None:
        super().__init__(task, config)
        start = confusion_diagonal(scale, task.num_classes) * torch.eye(task.num_classes) + offset
        self.confusion_logits = task.new_annotator_table(start.expand(task.num_annotators, -1, -1))

    def confusions(self, batch: Batch) -> BatchMatrices:
        return self.confusion_logits.matrices(batch).map(row_softmax)

    def answer_loss(self, probabilities: Tensor, batch: Batch) -> Tensor:
        """The mean of -log (p A)[label], for (batch, classes) probabilities p."""
        columns = self.confusions(batch).columns()
        return -clamped_log((probabilities.index_select(0, batch.rows) * columns).sum(dim=1)).mean()

    def annotator_confusions(self) -> Tensor:
        return self.confusion_logits.weight.softmax(dim=2)

    def annotator_accuracy(self) -> Tensor:
        return mean_diagonal(self.annotator_confusions())


def row_softmax(logits: Tensor) -> Tensor:
    """A softmax over the last axis. On a CPU, torch's is several times slower if that axis is under 16 long."""
    if logits.shape[-1] >= 16:
        return logits.softmax(dim=-1)
    return logits.movedim(-1, 0).softmax(dim=0).movedim(0, -1).contiguous()


def mean_diagonal(confusions: Tensor) -> Tensor:
    """(annotators, true, given) confusions to each annotator's accuracy on equally common classes."""
    return confusions.diagonal(dim1=1, dim2=2).mean(dim=1)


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


def clamped_log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp_min(1e-20).log()


class _LogVolume(torch.autograd.Function):
    """Written out, since autograd's gradient at a singular matrix is NaN, and takes a product more."""

    @staticmethod
    def forward(context: Any, rows: Tensor) -> Tensor:
        gram = rows.T @ rows
        gram = gram.cpu() if gram.is_mps else gram  # Older releases of torch have no determinant on MPS.
        volume = gram.logdet()
        finite = volume.isfinite()
        inverse = torch.where(finite, torch.linalg.inv_ex(gram).inverse, 0)
        context.save_for_backward(rows, (inverse + inverse.T).to(rows.device))
        return torch.where(finite, volume, 0).to(rows.device)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> Tensor:
        rows, slope = context.saved_tensors
        of_rows: Tensor = rows @ (gradient * slope)
        return of_rows


def log_volume(rows: Tensor) -> Tensor:
    """logdet(rowsᵀ rows), or 0 with no gradient where that is not finite."""
    count, width = rows.shape
    volume: Tensor = rows.new_zeros(()) if count < width else _LogVolume.apply(rows)
    return volume
