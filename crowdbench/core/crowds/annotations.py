"""Crowd labels as sparse (item, annotator, label) triples."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_arrays

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

MAX_CONFUSION_CELLS = 200_000_000
"""Bounds annotators × classes², which is then 1.6 GB for each copy of the confusion matrices."""


@dataclass(frozen=True, eq=False)
class Annotations:
    """Annotator `annotators[k]` gave item `items[k]` the label `labels[k]`; all three count from 0.

    The triples are kept read-only and sorted by item and annotator, so nothing computed from them
    depends on the order they came in.
    """

    items: Ints
    annotators: Ints
    labels: Ints
    num_items: int
    num_annotators: int
    num_classes: int

    def __post_init__(self) -> None:
        sizes = {"items": self.num_items, "annotators": self.num_annotators, "labels": self.num_classes}
        columns = {name: np.asarray(getattr(self, name)) for name in sizes}
        if any(column.shape != (len(self.items),) for column in columns.values()):
            raise InputError("items, annotators and labels must be flat arrays of one length.")
        for name, column in columns.items():
            if column.size and not (
                0 <= column.min() <= column.max() < sizes[name] and not (column % 1).any()
            ):
                raise InputError(f"{name} must be whole numbers from 0 to {sizes[name] - 1}.")
            columns[name] = column.astype(np.int64)
        pairs = columns["items"] * self.num_annotators + columns["annotators"]
        order = np.argsort(pairs * self.num_classes + columns["labels"], kind="stable")
        for name, column in columns.items():
            ordered = column[order]
            ordered.flags.writeable = False
            object.__setattr__(self, name, ordered)

    def __len__(self) -> int:
        return len(self.items)

    def labels_per_item(self) -> Ints:
        """(items,) how many labels each item has."""
        return np.bincount(self.items, minlength=self.num_items)

    def workloads(self) -> Ints:
        """(annotators,) how many labels each annotator gave."""
        return np.bincount(self.annotators, minlength=self.num_annotators)

    def vote_counts(self, weights: Floats | None = None) -> Floats:
        """(items, classes) votes for each class, with an optional weight per annotation."""
        cells = self.items * self.num_classes + self.labels
        counts = np.bincount(cells, weights, minlength=self.num_items * self.num_classes)
        return counts.reshape(self.num_items, self.num_classes).astype(np.float64, copy=False)

    def sparse_votes(self) -> "csr_array":
        """(items, classes) the vote counts, in memory that does not grow with the number of classes."""
        from scipy.sparse import csr_array

        return csr_array((np.ones(len(self)), (self.items, self.labels)), (self.num_items, self.num_classes))

    def leading_votes(self) -> tuple[Ints, Ints]:
        """(items,) the class that wins outright, or -1 for a tie or no vote, and the most votes that a class has."""
        cells, counts = np.unique(self.items * self.num_classes + self.labels, return_counts=True)
        items, classes = np.divmod(cells, self.num_classes)
        most, winners = np.zeros(self.num_items, dtype=np.int64), np.full(self.num_items, -1)
        np.maximum.at(most, items, counts)
        leading = counts == most[items]
        winners[items[leading]] = classes[leading]
        return np.where(np.bincount(items[leading], minlength=self.num_items) == 1, winners, -1), most

    def vote_shares(self) -> Floats:
        """(items, classes) each item's vote proportions; zeros for an item without votes."""
        shares = self.vote_counts()
        shares /= np.maximum(self.labels_per_item(), 1)[:, None]
        return shares

    def majority_vote(self, rng: np.random.Generator) -> Ints:
        """(items,) the most voted class, ties broken at random; -1 for an item without votes."""
        counts = self.vote_counts()
        winners = (counts + 0.5 * rng.random(counts.shape)).argmax(axis=1)
        return np.where(self.labels_per_item() > 0, winners, -1)

    def confusions(self, beliefs: Floats | None = None) -> Floats:
        """(annotators, true, given) confusion matrices; a row without evidence stays zero.

        `beliefs`, (items, classes), stands in for the truth. The default is the vote proportions.
        """
        check_confusion_size(self.num_annotators, self.num_classes)
        beliefs = self.vote_shares() if beliefs is None else beliefs
        cells = self.annotators * self.num_classes + self.labels
        counts = np.empty((self.num_annotators, self.num_classes, self.num_classes))
        for true in range(self.num_classes):
            row = np.bincount(cells, beliefs[self.items, true], self.num_annotators * self.num_classes)
            counts[:, true] = row.reshape(self.num_annotators, self.num_classes)
        totals = counts.sum(axis=2, keepdims=True)
        np.divide(counts, totals, out=counts, where=totals > 0)
        return counts

    def select(self, items: Ints) -> Self:
        """The annotations of these distinct items, which are renumbered by their place in `items`."""
        place = np.full(self.num_items, -1)
        place[items] = np.arange(len(items))
        kept = place[self.items] >= 0
        return replace(
            self,
            items=place[self.items[kept]],
            annotators=self.annotators[kept],
            labels=self.labels[kept],
            num_items=len(items),
        )

    def fingerprint(self) -> str:
        sizes = np.array([self.num_items, self.num_annotators, self.num_classes], dtype=np.int64)
        return hash_arrays(self.items, self.annotators, self.labels, sizes)


def sums(indices: Ints, values: NDArray[Any], size: int = 0) -> Floats:
    """(size,) the sum of the values at each index."""
    return np.bincount(indices, values, size).astype(np.float64, copy=False)


def checked_gold(gold: Ints | None, annotations: Annotations, name: str = "gold") -> Ints:
    """(items,) known classes, and -1 elsewhere."""
    classes = annotations.num_classes
    gold = np.full(annotations.num_items, -1) if gold is None else np.asarray(gold)
    if gold.shape != (annotations.num_items,) or ((gold < -1) | (gold >= classes)).any():
        raise InputError(
            f"{name} must give each item a class from 0 to {classes - 1}, or -1 if it is unknown."
        )
    return gold


def checked_prior(prior: Floats | None, annotations: Annotations) -> Floats | None:
    if prior is None:
        return None
    prior, classes = np.asarray(prior, dtype=float), annotations.num_classes
    if not (prior.shape == (classes,) and prior.min() > 0 and np.isclose(prior.sum(), 1)):
        raise InputError(f"prior must be {classes} positive numbers that sum to 1.")
    return prior


def check_confusion_size(annotators: int, classes: int) -> None:
    """Call this before allocating a confusion matrix for every annotator."""
    if annotators * classes**2 > MAX_CONFUSION_CELLS:
        raise InputError(
            f"This method keeps a confusion matrix per annotator. With {annotators:,} annotators and "
            f"{classes:,} classes, annotators × classes² is over the limit of {MAX_CONFUSION_CELLS:,}. "
            "The majority vote has no such limit."
        )


def gini(workloads: Ints) -> float:
    """The Gini coefficient: 0 when all work equally, near 1 when one does everything."""
    ordered, count = np.sort(workloads), len(workloads)
    return float((2 * np.arange(1, count + 1) - count - 1) @ ordered / (count * max(ordered.sum(), 1)))
