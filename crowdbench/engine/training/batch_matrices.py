"""The annotators' matrices that a batch needs, and the choice between one product and gathering."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from crowdbench.engine.training.batches import Batch

MOST_WASTE = 25
"""Multiplying every row by every matrix is quicker than gathering while it makes at most so many products for
each one that is needed. Measured on one CPU thread, for 2 to 100 classes."""


def is_dense(rows: int, matrices: int, needed: int) -> bool:
    return rows * matrices <= MOST_WASTE * needed


def _bag_products(vectors: Tensor, matrices: Tensor, places: Tensor) -> Tensor:
    """`vectors[k] @ matrices[places[k]]`, as weighted sums of matrix rows, so that no matrix is copied per k."""
    _, height, width = matrices.shape
    bags = places[:, None] * height + torch.arange(height)
    return embedding_bag(bags, matrices.reshape(-1, width), mode="sum", per_sample_weights=vectors)


def _sums(values: Tensor, places: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add_(0, places, values)


def _summed_outer_products(left: Tensor, right: Tensor, count: int, places: Tensor | None) -> Tensor:
    outer = left[:, :, None] * right[:, None]
    return outer if places is None else _sums(outer, places, count)


class _BagProducts(torch.autograd.Function):
    """On a CPU, up to twice as fast as `bmm` of one-row matrices, or as `embedding_bag`'s own gradient."""

    @staticmethod
    def forward(context: Any, vectors: Tensor, matrices: Tensor, places: Tensor) -> Tensor:
        context.save_for_backward(vectors, matrices, places)
        return _bag_products(vectors.detach(), matrices.detach(), places)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        vectors, matrices, places = context.saved_tensors
        flipped = (matrices if torch.is_grad_enabled() else matrices.detach()).mT
        of_matrices = _summed_outer_products(vectors, gradient, len(matrices), places)
        return _bag_products(gradient, flipped, places), of_matrices, None


def gathered_products(vectors: Tensor, matrices: Tensor, places: Tensor | None) -> Tensor:
    """`vectors[k] @ matrices[places[k]]`. Without `places` each vector has a matrix of its own."""
    if places is not None and vectors.is_cpu:
        products: Tensor = _BagProducts.apply(vectors, matrices, places)
        return products
    return torch.bmm(vectors[:, None], matrices if places is None else matrices.index_select(0, places))[:, 0]


def products(vectors: Tensor, matrices: Tensor, places: Tensor | None) -> Tensor:
    """As `gathered_products`. Where many vectors share a matrix, they are stacked and multiplied by it at once."""
    # The stacks' depth depends on the data, and a GPU's step must not wait to learn it.
    if places is None or not vectors.is_cpu or matrices[0].numel() <= 256:
        return gathered_products(vectors, matrices, places)
    counts, order = places.bincount(minlength=len(matrices)), places.argsort(stable=True)
    if not is_dense(depth := int(counts.max()), len(matrices), len(places)):
        return gathered_products(vectors, matrices, places)
    gaps = depth * torch.arange(len(matrices)) - (counts.cumsum(0) - counts)
    slots = order.argsort() + gaps[places]
    stacks = vectors.new_zeros(len(matrices) * depth, vectors.shape[1]).index_copy(0, slots, vectors)
    return torch.bmm(stacks.view(len(matrices), depth, -1), matrices).flatten(0, 1).index_select(0, slots)


class BatchMatrices:
    """The (n, m) matrix of each annotation's annotator. Get it from `AnnotatorTable.matrices(batch)`.

    Where annotators recur in the batch, each one's matrix is held once. Which are held affects only the speed.
    """

    def __init__(self, held: Tensor, annotators: Tensor, places: Tensor | None, batch: Batch) -> None:
        """`places` has each annotation's matrix among those held, or is None if each has its own."""
        self.held = held
        """(held, n, m)"""
        self.annotators = annotators
        """(held,) whose each matrix is."""
        self._places, self._rows, self._labels = places, batch.rows, batch.labels
        self._size, self._count = batch.items.shape[0], held.shape[0]
        self._pairs = None
        """Each annotation's number among all pairs of a row and a matrix; None where gathering is quicker."""
        if places is not None and is_dense(self._size, self._count, places.shape[0]):
            self._pairs = places.add(batch.rows, alpha=self._count)

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        """Apply a function that treats each of a stack of matrices alone, such as a softmax of their rows."""
        mapped = copy(self)
        mapped.held = function(self.held)
        return mapped

    def multiply(self, vectors: Tensor) -> Tensor:
        """(batch, n) to (annotations, m): each annotation's item's vector times its annotator's matrix."""
        if self._pairs is None:
            return gathered_products(vectors.index_select(0, self._rows), self.held, self._places)
        return (vectors @ self._side_by_side()).view(-1, self.held.shape[2]).index_select(0, self._pairs)

    def columns(self) -> Tensor:
        """(annotations, n) the column of each annotation's label in its annotator's matrix."""
        _, height, width = self.held.shape
        if self._places is None:
            return self.held.gather(2, self._labels[:, None, None].expand(-1, height, 1))[:, :, 0]
        return self.held.mT.reshape(-1, height).index_select(0, self._places * width + self._labels)

    def gradients(self, errors: Tensor) -> tuple[Callable[[], Tensor], Callable[[Tensor], Tensor]]:
        """`multiply`'s derivatives without autograd, given the (annotations, m) gradient in its result.

        The first function gives the (batch, n) gradient in the vectors. The second takes the vectors, and gives
        the (held, n, m) gradient in the matrices.
        """
        rows, places, (count, height, width) = self._rows, self._places, self.held.shape
        if self._pairs is None:
            return (
                lambda: _sums(gathered_products(errors, self.held.mT, places), rows, self._size),
                lambda vectors: _summed_outer_products(vectors.index_select(0, rows), errors, count, places),
            )
        spread = _sums(errors, self._pairs, self._size * count).view(self._size, -1)
        return (
            lambda: spread @ self._side_by_side().T,
            lambda vectors: (vectors.T @ spread).view(height, count, width).transpose(0, 1),
        )

    def _side_by_side(self) -> Tensor:
        return self.held.transpose(0, 1).flatten(1)
