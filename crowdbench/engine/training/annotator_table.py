"""Parameters with one entry per annotator, read only where a batch has annotations."""

from typing import Any

import torch
from torch import Tensor, nn

from crowdbench.engine.training.batch_matrices import BatchMatrices, products
from crowdbench.engine.training.batches import Batch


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

    def matrices(self, batch: Batch) -> BatchMatrices:
        """For a table of shape (annotators, n, m): the batch's matrices, ready to normalise and multiply by."""
        return BatchMatrices(*self._needed(batch.annotators), batch)

    def transform(self, vectors: Tensor, annotators: Tensor) -> Tensor:
        """(annotations, n) to (annotations, m): each row vector times its annotator's (n, m) matrix."""
        entries, _, places = self._needed(annotators)
        return products(vectors, entries, places)

    def stepped(self, annotators: Tensor) -> Tensor:
        """The entries that a penalty over annotators should cover: all, or the batch's if updates are sparse."""
        return self.forward(annotators.unique()) if self._sparse else self.weight

    def _needed(self, annotators: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """Entries that cover these annotations, whose they are, and each annotation's place among them."""
        if self._sparse:
            present, places = annotators.unique(return_inverse=True)
            return self.forward(present), present, places
        if len(self.weight) <= len(annotators):
            return self.weight, torch.arange(len(self.weight), device=annotators.device), annotators
        return self.forward(annotators), annotators, None
