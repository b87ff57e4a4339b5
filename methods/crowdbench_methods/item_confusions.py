"""The last layer of Annot-Mix's and MaDL's annotator networks, which gives a confusion matrix per annotation."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from crowdbench_methods.confusion import row_softmax

LOGITS_AT_ONCE = 2**18
"""A megabyte, which stays in a processor's cache."""


class AnnotationNorm(nn.BatchNorm1d):
    """Batch normalisation over annotations. A lone one has no variance, and takes the running statistics."""

    def forward(self, values: Tensor) -> Tensor:
        learn = self.training and len(values) > 1
        return batch_norm(values, self.running_mean, self.running_var, self.weight, self.bias, learn)


class _Columns(torch.autograd.Function):
    """Chosen columns of the row softmax of `weight @ hidden`, a few rows of the matrices at a time.

    Autograd would pass over all annotations × classes² logits ten times, and they do not fit in the cache.
    """

    @staticmethod
    def forward(context: Any, weight: Tensor, hidden: Tensor, labels: Tensor) -> Tensor:
        """(true, given, width), (width, annotations) and (k, annotations) to (true, k, annotations)."""
        classes, count = len(weight), hidden.shape[1]
        context.step = max(LOGITS_AT_ONCE // (classes * count), 1) if weight.is_cpu else classes
        context.rates, columns = [], []
        for rows in weight.split(context.step):
            context.rates.append(rates := (rows @ hidden).softmax(dim=1))
            columns.append(rates.gather(1, labels.expand(len(rows), -1, -1)))
        context.save_for_backward(weight, hidden, labels, chosen := torch.cat(columns))
        return chosen

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        weight, hidden, labels, chosen = context.saved_tensors
        of_weight, of_hidden = [], torch.zeros_like(hidden)
        pieces = weight.split(context.step), (gradient * chosen).split(context.step), context.rates
        for rows, pull, rates in zip(*pieces, strict=True):
            of_logits = rates * -pull.sum(dim=1, keepdim=True)
            of_logits = of_logits.scatter_add_(1, labels.expand_as(pull), pull).flatten(0, 1)
            of_weight.append(of_logits @ hidden.T)
            of_hidden.addmm_(rows.flatten(0, 1).T, of_logits)
        return torch.cat(of_weight).view_as(weight), of_hidden, None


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
        weight = torch.cat([self.weight, self.bias[:, None]], dim=1).view(self.classes, self.classes, -1)
        columns: Tensor = _Columns.apply(
            weight, torch.cat([hidden.T, hidden.new_ones(1, len(hidden))]), labels
        )
        return (probabilities.T[:, None] * columns).sum(dim=0)
