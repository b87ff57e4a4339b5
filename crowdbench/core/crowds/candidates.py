"""The classes that each item may belong to. With many classes, a table of items × classes would not fit in memory."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints

FEW_CLASSES = 16
"""Up to this many, every class is a candidate for every item."""
SHORTLIST = 8
BLOCK_CELLS = 2**20
TIE = 1e-9
"""Probabilities that are equal in theory may differ by rounding."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Gives meaning to the columns of an array of the shape (items, slots), which stands for (items, classes).

    With few classes the two are the same. With many, an item has a slot for each class on its shortlist, and
    a last slot for all other classes together, whose class index is `num_classes`.
    """

    classes: Ints
    """(items, slots)"""
    num_classes: int

    @classmethod
    def choose(cls, annotations: Annotations, gold: Ints, predictions: Floats | None = None) -> Self:
        """A shortlist takes the known class, then the most voted ones, then the predicted or commonest ones."""
        items, classes = annotations.num_items, annotations.num_classes
        if classes <= FEW_CLASSES:
            return cls(np.broadcast_to(np.arange(classes), (items, classes)), classes)
        chosen, votes = np.full((items, SHORTLIST + 1), classes), annotations.sparse_votes()
        common = votes.sum(axis=0) / (1e6 * (len(annotations) + 1))
        for rows in row_blocks(items, classes):
            scores = votes[rows].toarray() + common
            if predictions is not None:
                scores += np.nan_to_num(predictions[rows]) / 2
            known = np.flatnonzero(gold[rows] >= 0)
            scores[known, gold[rows][known]] = np.inf
            for slot in range(SHORTLIST):
                chosen[rows, slot] = best = scores.argmax(axis=1)
                scores[np.arange(len(best)), best] = -1
        return cls(chosen, classes)

    @property
    def widths(self) -> Ints:
        """(slots,) how many classes each slot stands for."""
        widths = np.ones(self.classes.shape[1], dtype=np.int64)
        widths[-1] += self.num_classes - len(widths)
        return widths

    def slots_of(self, items: Ints, classes: Ints) -> Ints:
        """The slot that holds each class, for the item beside it."""
        if self.num_classes <= FEW_CLASSES:
            return classes
        found = self.classes[items] == classes[:, None]
        found[:, -1] = True
        slots: Ints = found.argmax(axis=1)
        return slots

    def gather(self, probabilities: Floats) -> Floats:
        """(items, slots) from (items, classes), or from (classes,) for all items alike."""
        whole = np.broadcast_to(probabilities, (len(self.classes), self.num_classes))
        values = np.take_along_axis(whole, self.classes % self.num_classes, axis=1)
        if self.num_classes > FEW_CLASSES:
            values[:, -1] = (probabilities.sum(axis=-1) - values[:, :-1].sum(axis=1)).clip(min=1e-12)
        return values

    def expand(self, values: Floats) -> Floats:
        """(items, classes) in which each class has the value of its slot."""
        if self.num_classes <= FEW_CLASSES:
            return values.copy()
        whole = np.repeat(values[:, -1:], self.num_classes, axis=1)
        np.put_along_axis(whole, self.classes[:, :-1], values[:, :-1], axis=1)
        return whole

    def sparse(self, probabilities: Floats) -> csr_array:
        """(items, classes) in which only the classes on the shortlists have a probability."""
        listed = self.widths == 1
        starts = np.arange(len(self.classes) + 1) * listed.sum()
        table = probabilities[:, listed].ravel(), self.classes[:, listed].ravel(), starts
        return csr_array(table, (len(self.classes), self.num_classes))

    def pin(self, probabilities: Floats, gold: Ints) -> Floats:
        """A copy that is certain of the known classes, which must be on the shortlists."""
        return np.where(gold[:, None] >= 0, self.classes == gold[:, None], probabilities)

    def likeliest(self, probabilities: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Each item's likeliest class and its probability, with ties broken at random."""
        slots = random_argmax(probabilities[:, self.widths == 1], rng)
        items = np.arange(len(slots))
        return self.classes[items, slots], probabilities[items, slots]


def random_argmax(values: Floats, rng: np.random.Generator) -> Ints:
    tied = values >= values.max(axis=1, keepdims=True) - TIE
    columns: Ints = np.where(tied, rng.random(values.shape), -1).argmax(axis=1)
    return columns


def row_blocks(rows: int, columns: int) -> list[slice]:
    """Runs of rows that are small enough to hold as a dense array."""
    step = max(BLOCK_CELLS // columns, 1)
    return [slice(first, first + step) for first in range(0, rows, step)]
