"""Parameters with one entry per annotator, read only where a batch has annotations."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag


class _SparseLookup(torch.autograd.Function):
    """`weight[rows]`, with a gradient that holds those rows alone."""

    @staticmethod
    def forward(context: Any, weight: Tensor, rows: Tensor) -> Tensor:
        context.save_for_backward(rows)
        context.shape = weight.shape
        return weight.index_select(0, rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (rows,) = context.saved_tensors
        return torch.sparse_coo_tensor(rows[None], gradient, context.shape, check_invariants=False), None


def _products(vectors: Tensor, matrices: Tensor, rows: Tensor) -> Tensor:
    """`vectors[k] @ matrices[rows[k]]`, as weighted sums of matrix rows, so that no matrix is copied per k."""
    _, height, width = matrices.shape
    bags = rows[:, None] * height + torch.arange(height)
    return embedding_bag(bags, matrices.reshape(-1, width), mode="sum", per_sample_weights=vectors)


class _Products(torch.autograd.Function):
    """On a CPU, two to three times as fast as `bmm` of one-row matrices, or as `embedding_bag`'s own gradient."""

    @staticmethod
    def forward(context: Any, vectors: Tensor, matrices: Tensor, rows: Tensor) -> Tensor:
        context.save_for_backward(vectors, matrices, rows)
        return _products(vectors.detach(), matrices.detach(), rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        vectors, matrices, rows = context.saved_tensors
        of_matrices = torch.zeros_like(matrices).index_add_(0, rows, vectors[:, :, None] * gradient[:, None])
        flipped = (matrices if torch.is_grad_enabled() else matrices.detach()).transpose(1, 2)
        return _products(gradient, flipped, rows), of_matrices, None


class AnnotatorTable(nn.Module):
    """A trainable `weight` of shape (annotators, ...). Get one from `Task.new_annotator_table`.

    Under `train.sparse_updates`, a step moves only the entries that were looked up.
    """

    def __init__(self, start: Tensor, *, sparse: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(start.clone(memory_format=torch.contiguous_format))
        self._sparse = sparse

    def forward(self, annotators: Tensor) -> Tensor:
        """(annotations,) to (annotations, ...): the entry of each annotation's annotator."""
        if self._sparse:
            entries: Tensor = _SparseLookup.apply(self.weight, annotators)
            return entries
        return self.weight.index_select(0, annotators)

    def transform(self, vectors: Tensor, annotators: Tensor) -> Tensor:
        """(annotations, n) to (annotations, m): each row vector times its annotator's (n, m) matrix."""
        # The quick way transposes the whole table, so it pays only while that is not much larger than the batch.
        if vectors.is_cpu and not self._sparse and len(self.weight) <= 4 * len(annotators):
            products: Tensor = _Products.apply(vectors, self.weight, annotators)
            return products
        return torch.bmm(vectors[:, None], self(annotators))[:, 0]

    def stepped(self, annotators: Tensor) -> Tensor:
        """The entries that a penalty over annotators should cover: all, or the batch's if updates are sparse."""
        return self.forward(annotators.unique()) if self._sparse else self.weight
