"""Which items to label next."""

import numpy as np

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.crowds.consensus import Consensus

_CLASS_BIAS = 0.1
"""A class's labels may look this much less certain only because all annotators use that class too seldom."""
_JITTER = 0.05


def labelling_order(consensus: Consensus, rng: np.random.Generator) -> Ints:
    """Unlabelled items, then the others from the least confident, then those with a known label, the contested first.

    Lone labels differ in confidence mostly by their class. Second labels that all went to one class would shrink it,
    rightly or not. So small differences between classes are removed, and near ties are shuffled.
    """
    model, known = consensus.model, consensus.known >= 0
    labels, confidence = model.candidates.likeliest(consensus.beliefs, rng)
    rows = np.flatnonzero(known)
    confidence[rows] = consensus.beliefs[rows, model.candidates.slots_of(rows, consensus.known[rows])]
    if (lone := (model.sources == 1) & ~known).any():
        classes, sure = labels[lone], confidence[lone]
        offsets = np.bincount(classes, sure) / np.maximum(np.bincount(classes), 1) - sure.mean()
        jitter = _JITTER * (rng.random(len(sure)) - 0.5)
        confidence[lone] += jitter - offsets[classes].clip(-_CLASS_BIAS, _CLASS_BIAS)
    return np.lexsort((rng.random(len(known)), model.sources, confidence.round(9), model.sources > 0, known))
