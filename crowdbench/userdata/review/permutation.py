"""A permutation test of whether annotators differ, which needs no true labels.

If annotators are alike, it does not matter who gave which of an item's labels. Shuffling the labels
within each item therefore draws from the null distribution exactly, while every item keeps its
difficulty and every annotator their items. Shuffling across items would instead mistake an annotator
who was given hard items for a poor one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.core.util.progress import Report, unreported

LEVEL = 0.05
"""The largest p-value at which annotators are said to differ."""
MAX_LABELS = 200_000
"""With more labels on disputed items, the test takes a random sample of those items. It stays exact."""


@dataclass(frozen=True)
class Differences:
    p_value: float
    """For a difference of either kind: twice the smaller p-value, if both kinds can be tested."""
    reliability_p_value: float | None
    """Some agree with their peers more than others do. None unless a majority is ever opposed."""
    preference_p_value: float
    """Some choose certain classes more than their peers on the same items do."""
    sampled_items: int | None = None
    """How many of the disputed items were tested, if not all."""


def annotators_differ(
    annotations: Annotations, permutations: int, rng: np.random.Generator, report: Report = unreported
) -> Differences | None:
    """Run the test; None if no item has two different labels, so that shuffling changes nothing."""
    per_item = annotations.labels_per_item()
    chosen, sampled = np.flatnonzero(annotations.leading_votes()[1] < per_item), None
    if not len(chosen):
        return None
    if len(chosen) > 1 and per_item[chosen].sum() > MAX_LABELS:
        chosen = rng.permutation(chosen)
        sampled = max(1, int((per_item[chosen].cumsum() <= MAX_LABELS).sum()))
        chosen = np.sort(chosen[:sampled])
    disputed = annotations.select(chosen)
    items, annotators, size = disputed.items, disputed.annotators, disputed.num_annotators
    classes, sizes, votes = disputed.num_classes, disputed.labels_per_item(), disputed.sparse_votes()
    shares = csr_array(votes / sizes[:, None])

    # The share of the item's other labels that agree with each label, less the item's mean of that.
    support = (votes[items, disputed.labels] - 1) / (sizes[items] - 1)
    support -= (np.bincount(items, support) / sizes)[items]
    support[np.abs(support) < 1e-12] = 0

    seen = csr_array((np.ones(len(items)), (annotators, items)), shape=(size, disputed.num_items))
    support_weights = _inverse(seen @ (np.bincount(items, support**2) / sizes))
    # Only a class that someone chose on one of an annotator's items can fall to that annotator.
    expected_uses = (seen @ shares).toarray().ravel()
    possible = expected_uses > 0
    expected_uses, place = expected_uses[possible], np.cumsum(possible) - 1
    use_weights = _inverse((seen @ (shares - shares.power(2))).toarray().ravel()[possible])
    first_cells = annotators * classes

    def statistics(order: Ints) -> tuple[float, float]:
        """Sums of squared z-scores, so that light and heavy workloads count on one scale."""
        surplus = np.bincount(annotators, support[order], size)
        uses = np.bincount(place[first_cells + disputed.labels[order]], minlength=len(use_weights))
        return float(surplus**2 @ support_weights), float((uses - expected_uses) ** 2 @ use_weights)

    # Items with equally many labels form a matrix of positions, whose rows are shuffled in one call.
    starts = np.cumsum(sizes) - sizes
    blocks = [starts[sizes == count, None] + np.arange(count) for count in np.unique(sizes)]
    order = np.arange(len(items))
    observed = np.array(statistics(order))
    as_extreme = np.ones(2)  # the observed order counts as one, which keeps the test exact
    for done in range(permutations):
        report(done, permutations)
        for block in blocks:
            order[block] = rng.permuted(block, axis=1)
        as_extreme += np.array(statistics(order)) >= observed * (1 - 1e-9) - 1e-12
    reliability, preference = map(float, as_extreme / (permutations + 1))
    if not support.any():
        return Differences(preference, None, preference, sampled)
    return Differences(min(1.0, 2 * min(reliability, preference)), reliability, preference, sampled)


def _inverse(variances: Floats) -> Floats:
    inverse: Floats = np.divide(1, variances, out=np.zeros(len(variances)), where=variances > 1e-12)
    return inverse
