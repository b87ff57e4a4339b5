"""CCC's loss and its derivatives, written out: on a small network autograd takes longer than the network.

Annotations run along the last axis of every tensor here, because sums over a short last axis are slow.
"""

from torch import Tensor

from crowdbench import Batch

EPSILON = 1e-5
"""Added to an answer's probability before its logarithm, as in the authors' program."""


def _through_softmax(probabilities: Tensor, gradient: Tensor) -> Tensor:
    """A gradient in (classes, n) probabilities, as a gradient in their logits. The Jacobian is symmetric."""
    return probabilities * (gradient - (probabilities * gradient).sum(dim=0))


class AnswerLoss:
    """The mean of -log(softmax(p M)[label] + ε), with p = softmax(logits) and one matrix M per annotation."""

    def __init__(self, logits: Tensor, matrices: Tensor, batch: Batch) -> None:
        """(batch, classes) logits, and (annotations, true, given) matrices."""
        self.rows, self.size = batch.rows, len(logits)
        self.matrices = matrices.detach().permute(1, 2, 0).contiguous()
        self.classes = logits.detach().softmax(dim=1).index_select(0, batch.rows).T.contiguous()
        self.answers = (self.classes[:, None] * self.matrices).sum(dim=0).softmax(dim=0)
        likelihoods = self.answers.gather(0, batch.labels[None])
        self.padded = likelihoods + EPSILON
        self.weights = likelihoods / (len(batch.labels) * self.padded)
        self.misses = self.answers.scatter(0, batch.labels[None], likelihoods - 1)
        self.errors = self.weights * self.misses
        """(given, annotations) the gradient in p M."""

    def value(self) -> Tensor:
        return -self.padded.log().mean()

    def logit_gradient(self) -> Tensor:
        """(batch, classes)"""
        per_annotation = _through_softmax(self.classes, (self.matrices * self.errors).sum(dim=1))
        return (
            per_annotation.new_zeros(len(per_annotation), self.size)
            .index_add_(1, self.rows, per_annotation)
            .T
        )

    def matrix_gradient(self) -> Tensor:
        """(annotations, true, given)"""
        return (self.classes[:, None] * self.errors).permute(2, 0, 1)

    def mixed_gradient(self, direction: Tensor) -> Tensor:
        """(annotations, true, given) the gradient in the matrices of `(direction * logit_gradient()).sum()`.

        That is how `matrix_gradient()` changes as the logits move in this (batch, classes) direction.
        """
        class_change = _through_softmax(self.classes, direction.index_select(0, self.rows).T)
        product_change = (class_change[:, None] * self.matrices).sum(dim=0)
        error_change = self.weights * _through_softmax(self.answers, product_change)
        # The weights change too, through ε.
        error_change -= self.errors * (product_change * self.misses).sum(dim=0) * (EPSILON / self.padded)
        return (class_change[:, None] * self.errors + self.classes[:, None] * error_change).permute(2, 0, 1)
