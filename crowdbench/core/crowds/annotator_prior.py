"""What to expect of an annotator who has given few labels, judging by the rest of the crowd."""

import numpy as np

from crowdbench.core.crowds.annotations import Floats


def class_shares(sizes: Floats) -> Floats:
    """(classes,) the sizes as shares; equal ones if there is nothing to go by."""
    return sizes / sizes.sum() if sizes.any() else np.full(len(sizes), 1 / len(sizes))


class TypicalAnnotator:
    """Has the crowd's accuracy on each class, and errs toward a class in proportion to its share.

    Both are read from the votes once. If they were fitted along with the true classes, they could drift
    until the classes had merged or changed places. Errors follow the shares because even errors would
    explain all votes for a rare class as slips, and so remove it.
    """

    def __init__(self, counts: Floats, shares: Floats, weight: float) -> None:
        """`counts`, (given, true), are the whole crowd's. `weight` is a pseudo-count."""
        self.shares, self.weight = shares, weight
        # Without evidence, half of the answers are known and half are guessed. That is the least
        # trust under which a lone label always outweighs the class shares.
        accuracy = (counts.diagonal() + weight * (1 + shares) / 2) / (counts.sum(axis=0) + weight)
        self.accuracy = accuracy.clip(1e-9, 1 - 1e-9)
        self._errors = shares[:, None] / np.maximum(1 - shares, 1e-9)
        np.fill_diagonal(self._errors, 0)

    def pseudo_counts(self, counts: Floats) -> Floats:
        """The labels to add to each annotator's `counts`; both are (annotators, given, true).

        The odds of being right are the typical ones, times the factor by which the annotator's own
        odds differ from those expected on their mix of classes.
        """
        seen, right = counts.sum(axis=1), counts.trace(axis1=1, axis2=2)
        wrong = (seen.sum(axis=1) - right).clip(min=0)
        # Some typical labels are added here too, so that a few answers do not settle the factor.
        hits, misses = (self.weight * self.shares @ rate for rate in (self.accuracy, 1 - self.accuracy))
        expected = (seen @ self.accuracy + hits) / (seen @ (1 - self.accuracy) + misses)
        factor = (right + hits) / (wrong + misses) / expected
        odds = factor[:, None] * self.accuracy / (1 - self.accuracy)
        counts_added: Floats = (self.weight / (1 + odds))[:, None, :] * self._errors
        diagonal = np.arange(len(self.shares))
        counts_added[:, diagonal, diagonal] = self.weight * odds / (1 + odds)
        return counts_added
