"""CCC's loss and its derivatives, written out: on a small network autograd takes longer than the network."""

from torch import Tensor

from crowdbench import Batch, BatchMatrices
from crowdbench_methods.confusion import row_softmax

EPSILON = 1e-5
"""Added to an answer's probability before its logarithm, as in the authors' program."""


def _through_softmax(probabilities: Tensor, gradient: Tensor) -> Tensor:
    """A gradient in (n, classes) probabilities, as a gradient in their logits. The Jacobian is symmetric."""
    weighted = probabilities * gradient
    return weighted.addcmul_(probabilities, weighted.sum(dim=1, keepdim=True), value=-1)


class AnswerLoss:
    """The mean of -log(softmax(p M)[label] + ε), with p = softmax(logits) and M the annotator's matrix."""

    def __init__(self, logits: Tensor, matrices: BatchMatrices, batch: Batch) -> None:
        # Detached, and laid side by side in memory, so that the products below need not copy them.
        self.matrices = matrices.map(lambda held: held.detach().transpose(0, 1).contiguous().transpose(0, 1))
        self.classes = logits.detach().softmax(dim=1)
        self.answers = row_softmax(self.matrices.multiply(self.classes))
        likelihoods = self.answers.gather(1, batch.labels[:, None])
        self.padded = likelihoods + EPSILON
        self.weights = likelihoods / (len(batch.labels) * self.padded)
        self.misses = self.answers.scatter(1, batch.labels[:, None], likelihoods - 1)
        self.errors = self.weights * self.misses
        """(annotations, given) the gradient in p M."""
        self.in_classes, self.in_matrices = self.matrices.gradients(self.errors)

    def value(self) -> Tensor:
        return -self.padded.log().mean()

    def logit_gradient(self) -> Tensor:
        """(batch, classes)"""
        return _through_softmax(self.classes, self.in_classes())

    def matrix_gradient(self) -> Tensor:
        """(held, true, given)"""
        return self.in_matrices(self.classes)

    def mixed_gradient(self, direction: Tensor) -> Tensor:
        """(held, true, given) the gradient in the matrices of `(direction * logit_gradient()).sum()`.

        That is how `matrix_gradient()` changes as the logits move in this (batch, classes) direction.
        """
        class_change = _through_softmax(self.classes, direction)
        product_change = self.matrices.multiply(class_change)
        error_change = _through_softmax(self.answers, product_change).mul_(self.weights)
        # The weights change too, through ε.
        loss_change = (product_change * self.misses).sum(dim=1, keepdim=True)
        error_change.addcmul_(self.errors, loss_change / self.padded, value=-EPSILON)
        _, change_in_matrices = self.matrices.gradients(error_change)
        return self.in_matrices(class_change) + change_in_matrices(self.classes)
