"""How much annotators agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints


def coincidences(annotations: Annotations) -> Floats:
    """(classes, classes) how often one annotator chose the row's class and another, on that item, the column's.

    Each label on an item with several counts once, and is shared out among the item's other labels.
    """
    items, sizes = annotations.items, annotations.labels_per_item()
    cells, shape = (items, annotations.labels), (annotations.num_items, annotations.num_classes)
    weights = np.divide(1, sizes - 1, out=np.zeros(len(sizes)), where=sizes > 1)[items]
    pairs: Floats = (
        csr_array((weights, cells), shape).T @ csr_array((np.ones(len(items)), cells), shape)
    ).toarray()
    np.fill_diagonal(pairs, (pairs.diagonal() - np.bincount(annotations.labels, weights, shape[1])).clip(0))
    return pairs


def krippendorff_alpha(annotations: Annotations, order: Ints | None = None) -> float | None:
    """Krippendorff's alpha: 1 is full agreement, 0 that of chance.

    With `order`, the classes from one end of a scale to the other, it is ordinal alpha, and labels of other
    classes count as missing. None where it is undefined: when the items with two or more labels show fewer
    than two classes.
    """
    if order is not None:
        annotations = _on_scale(annotations, order)
    pairs = coincidences(annotations)
    totals = pairs.sum(axis=1)
    if np.count_nonzero(totals > 0.5) < 2:
        return None
    # Two steps of a scale lie as far apart as the mean ranks of their labels.
    ranks = totals.cumsum() - totals / 2
    distances = 1 - np.eye(len(totals)) if order is None else (ranks[:, None] - ranks) ** 2
    return float(1 - (pairs * distances).sum() * (totals.sum() - 1) / (totals @ distances @ totals))


def _on_scale(annotations: Annotations, order: Ints) -> Annotations:
    step = np.full(annotations.num_classes, -1)
    step[order] = np.arange(len(order))
    steps = step[annotations.labels]
    items, annotators = annotations.items[steps >= 0], annotations.annotators[steps >= 0]
    return replace(annotations, items=items, annotators=annotators, labels=steps[steps >= 0])


def disagreement(annotations: Annotations) -> Floats:
    """(items,) the share of an item's pairs of annotators who disagree; 0 without a pair."""
    counts, sizes = annotations.sparse_votes(), annotations.labels_per_item()
    shares: Floats = (sizes**2 - counts.power(2).sum(axis=1)) / np.maximum(sizes * (sizes - 1), 1)
    return shares


def raw_agreement(annotations: Annotations) -> float | None:
    """The share of an item's pairs of annotators who agree, averaged over the items that have a pair."""
    paired = annotations.labels_per_item() > 1
    return float(1 - disagreement(annotations)[paired].mean()) if paired.any() else None


def votes_of(annotations: Annotations, items: Ints, class_names: Sequence[str]) -> list[dict[str, int]]:
    """The votes on a few items, the most voted class first."""
    return [
        {class_names[label]: int(row[label]) for label in np.argsort(-row, kind="stable") if row[label]}
        for row in annotations.select(items).vote_counts()
    ]


def most_disputed(annotations: Annotations, limit: int) -> tuple[Ints, Floats]:
    """The items on which two annotators are likeliest to disagree, and that share of their pairs."""
    shares = disagreement(annotations)
    # At equal shares, more labels are stronger evidence of a dispute.
    order = np.lexsort((-annotations.labels_per_item(), -shares))[:limit]
    order = order[shares[order] > 0]
    return order, shares[order]
