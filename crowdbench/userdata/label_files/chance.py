"""How well other labels agree with the votes, beside what chance would give."""

import numpy as np
from scipy.sparse import csr_array

from crowdbench.core.crowds.annotations import Annotations, Ints


def agreement_and_chance(votes: Ints, others: Ints) -> tuple[float, float]:
    """The proportion of equal pairs, and its expectation if the two were paired at random."""
    proportions = np.bincount(votes, minlength=others.max() + 1) / len(votes)
    return float((votes == others).mean()), float(proportions[others].mean())


def at_chance(votes: Annotations, truth: Ints) -> str | None:
    """What shows that `truth`, with -1 where unknown, belongs to other items or classes; None if nothing does.

    Truth for a part of the items may have gone to the doubtful ones, where the crowd is often wrong. Then it
    shows nothing, and otherwise only the items with a clear majority count. The evidence is the likelihood ratio
    of labels attached at random against a fair crowd, so that a small sample raises no alarm.
    """
    counts = csr_array(
        (np.ones(len(votes)), (votes.items, votes.labels)), (votes.num_items, votes.num_classes)
    )
    most, totals = counts.max(axis=1).toarray().ravel(), votes.labels_per_item()
    majority, known = np.ravel(counts.argmax(axis=1)), (truth >= 0) & (totals > 0)
    everywhere = known.sum() > 0.8 * np.count_nonzero(totals)
    share = most / totals.clip(1)
    clear = totals > 0 if everywhere else (share > 2 / 3) & ((totals > 1) | (known.sum() >= 200))
    if (used := known & clear).sum() < 20:
        return None
    usual = share[totals > 0]
    if not everywhere and share[known].mean() < usual.mean() - 2 * usual.std() / np.sqrt(known.sum()):
        return None
    size = max(votes.num_classes, truth.max() + 1)
    chance = (np.bincount(majority[clear], minlength=size) / clear.sum())[truth[used]]
    right = majority[used] == truth[used]
    kappa = 0.6 if everywhere else 0.4
    evidence = -np.log(1 - kappa) * (~right).sum() - np.log(1 - kappa + kappa / chance[right]).sum()
    # A weak crowd is far from that kappa too, but a permutation test on many items shows that it is above chance.
    ours, theirs = (np.bincount(one[used], minlength=size) / used.sum() for one in (majority, truth))
    variance = max(ours @ theirs + (ours @ theirs) ** 2 - (ours * theirs) @ (ours + theirs), 0) / used.sum()
    above = right.any() and right.mean() + 1e-9 >= ours @ theirs + 2.5 * np.sqrt(variance)
    if above or evidence < np.log(100):
        return None
    return (
        f"the crowd's majority has the true label on {right.mean():.0%} of {used.sum():,} items, where chance gives "
        f"{chance.mean():.0%}. The labels may be shifted by a row, or number the classes differently"
    )
