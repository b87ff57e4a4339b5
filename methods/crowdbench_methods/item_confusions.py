"""The last layer of Annot-Mix's and MaDL's annotator networks, which gives a confusion matrix per annotation."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from crowdbench_methods.confusion import row_softmax

LOGITS_AT_ONCE = 2**17
"""Half a megabyte, which stays in a processor's cache."""


class AnnotationNorm(nn.BatchNorm1d):
    """Batch normalisation over annotations. A lone one has no variance, and takes the running statistics."""

    def forward(self, values: Tensor) -> Tensor:
        learn = self.training and len(values) > 1
        return batch_norm(values, self.running_mean, self.running_var, self.weight, self.bias, learn)


class _Columns(torch.autograd.Function):
    """Chosen columns of the row softmax of `weight @ hidden + bias`, a few rows of the matrices at a time.

    Autograd would pass over all annotations × classes² logits ten times, and they do not fit in the cache.
    """

    @staticmethod
    def forward(context: Any, weight: Tensor, bias: Tensor, hidden: Tensor, labels: Tensor) -> Tensor:
        """`hidden` is (width, annotations) and `labels` (k, annotations). The result is (true, k, annotations)."""
        classes, count = math.isqrt(len(weight)), hidden.shape[1]
        context.step = max(LOGITS_AT_ONCE // (classes * count), 1)
        context.powers, columns, totals = [], [], []
        for rows, shifts in zip(*(x.split(context.step * classes) for x in (weight, bias)), strict=True):
            logits = (rows @ hidden).add_(shifts[:, None]).view(-1, classes, count)
            context.powers.append(powers := logits.sub_(logits.amax(dim=1, keepdim=True)).exp_())
            totals.append(powers.sum(dim=1, keepdim=True))
            columns.append(powers.gather(1, labels.expand(len(powers), -1, -1)))
        total = torch.cat(totals)
        context.save_for_backward(weight, hidden, labels, total, chosen := torch.cat(columns) / total)
        return chosen

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        weight, hidden, labels, total, chosen = context.saved_tensors
        pulls = gradient * chosen
        pushes = pulls.sum(dim=1, keepdim=True) / -total
        of_weight, of_bias, of_hidden, by_annotation = [], [], torch.zeros_like(hidden), hidden.T.contiguous()
        pieces = (
            weight.split(context.step * len(chosen)),
            pulls.split(context.step),
            pushes.split(context.step),
        )
        for rows, pull, push, powers in zip(*pieces, context.powers, strict=True):
            of_logits = (powers * push).scatter_add_(1, labels.expand_as(pull), pull).flatten(0, 1)
            of_weight.append(of_logits @ by_annotation)
            of_bias.append(of_logits.sum(dim=1))
            of_hidden.addmm_(rows.T, of_logits)
        return torch.cat(of_weight), torch.cat(of_bias), of_hidden, None


class ConfusionLayer(nn.Linear):
    """Gives the flattened logits of a confusion matrix. Its bias alone has the starting accuracy."""

    def __init__(self, width: int, classes: int, accuracy: float) -> None:
        super().__init__(width, classes * classes)
        self.classes = classes
        self.bias.data = math.log(accuracy * (classes - 1) / (1 - accuracy)) * torch.eye(classes).flatten()

    def matrices(self, hidden: Tensor) -> Tensor:
        """(annotations, width) to (annotations, true, given) confusion matrices."""
        return row_softmax(self(hidden).view(-1, self.classes, self.classes))

    def likelihoods(self, hidden: Tensor, probabilities: Tensor, labels: Tensor) -> Tensor:
        """(k, annotations) the chance of each of (k, annotations) labels, given (annotations, true) classes."""
        if len(hidden) * self.out_features <= LOGITS_AT_ONCE or not hidden.is_cpu:
            given = labels.T[:, None].expand(-1, self.classes, -1)
            return (probabilities[:, :, None] * self.matrices(hidden).gather(2, given)).sum(dim=1).T
        columns: Tensor = _Columns.apply(self.weight, self.bias, hidden.T.contiguous(), labels)
        return (probabilities.T[:, None] * columns).sum(dim=0)
