"""A real crowd made sparser."""

from dataclasses import replace

import numpy as np

from crowdbench.core.crowds.annotations import Annotations


def thin(annotations: Annotations, labels_per_item: int, rng: np.random.Generator) -> Annotations:
    """Keep at most this many of each item's labels. With one seed, a thinner crowd lies within a thicker."""
    order = np.lexsort((rng.random(len(annotations)), annotations.items))
    rank = np.arange(len(annotations)) - np.searchsorted(annotations.items, annotations.items)
    kept = order[rank < labels_per_item]
    return replace(
        annotations,
        items=annotations.items[kept],
        annotators=annotations.annotators[kept],
        labels=annotations.labels[kept],
    )
