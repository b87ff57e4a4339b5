"""Confusion matrices with a Dirichlet prior, as IBCC and EBCC have them."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, gammaln

from crowdbench import Aggregator, Evidence, InputError
from crowdbench_aggregators.arrays import Floats, Ints, softmax

RIGHT, WRONG = 4.0, 1.0
"""The prior's pseudo-counts, on and off the diagonal."""


class Ballots:
    """A crowd's distinct ballots. Items with the same votes from the same annotators, and the same gold
    label, get the same belief, so they are computed once. On thin crowds that saves most of the work.

    An item is in one of several states, up to `subtypes` for each class, and the argument `classes`,
    (states,), gives each state's class. An answer is a pair of an annotator and a label that they have
    given; the rest of a confusion matrix stays at its prior and is never stored.
    """

    def __init__(self, evidence: Evidence, subtypes: int = 1) -> None:
        crowd, classes = evidence.annotations, evidence.annotations.num_classes
        answers, answer_of = np.unique(crowd.annotators * classes + crowd.labels, return_inverse=True)
        if (cells := max(len(answers), crowd.num_items) * classes * subtypes) > Aggregator.max_cells:
            raise InputError(
                f"This aggregator would need a table of {cells:,} numbers for this crowd, and its limit is "
                f"{Aggregator.max_cells:,}. The default and the majority vote have no such limit."
            )
        # Equal ballots are found by a sum of random 64-bit codes, one per answer and per gold label.
        codes = np.random.default_rng(0).integers(2**64, size=len(answers) + classes + 1, dtype=np.uint64)
        keys = codes[len(answers) + 1 + evidence.gold]
        np.add.at(keys, crowd.items, codes[answer_of])
        _, first, self.of_item = np.unique(keys, return_index=True, return_inverse=True)

        self.copies = np.bincount(self.of_item).astype(float)[:, None]
        """(ballots, 1) how many items have each."""
        self._merge = _incidence(self.of_item, np.arange(crowd.num_items), len(first), crowd.num_items)
        self._votes = _incidence(crowd.items, answer_of, crowd.num_items, len(answers))[first]
        self._votes.data[:] = 1  # An annotator who repeats an answer to an item adds no evidence.
        self._voters = self._votes.T
        self._annotator_of, self._label_of = np.divmod(answers, classes)
        self._by_annotator = _incidence(
            self._annotator_of, np.arange(len(answers)), crowd.num_annotators, len(answers)
        )
        self._prior_total = RIGHT + WRONG * (classes - 1)
        self._known = np.flatnonzero(evidence.gold[first] >= 0)
        self._gold = evidence.gold[first[self._known], None]

    def merge(self, beliefs: Floats) -> Floats:
        """From (items, states) to a mass, (ballots, states): how many of a ballot's items are in each state."""
        mass: Floats = self._merge @ beliefs
        return mass

    def _prior(self, classes: Ints) -> Floats:
        return np.where(self._label_of[:, None] == classes, RIGHT, WRONG)

    def _counts(self, mass: Floats, classes: Ints) -> tuple[Floats, Floats]:
        """The Dirichlet parameters, (answers, states), and their totals, (annotators, states)."""
        seen = self._voters @ mass
        return seen + self._prior(classes), self._by_annotator @ seen + self._prior_total

    def beliefs(self, mass: Floats, classes: Ints, log_prior: Floats) -> Floats:
        """(ballots, states) given the matrices that `mass` implies, and the gold labels."""
        counts, totals = self._counts(mass, classes)
        scores = np.asfortranarray(self._votes @ (digamma(counts) - digamma(totals)[self._annotator_of]))
        scores += log_prior
        scores[self._known] += np.where(self._gold == classes, 0, -np.inf)
        return softmax(scores)

    def log_evidence(self, mass: Floats, classes: Ints) -> float:
        """The matrices' part of the evidence bound. An empty state adds nothing to it."""
        counts, totals = self._counts(mass, classes)
        of_answers = gammaln(counts) - gammaln(self._prior(classes))
        return float(of_answers.sum() - (gammaln(totals) - gammaln(self._prior_total)).sum())


def _incidence(rows: Ints, columns: Ints, height: int, width: int) -> csr_array:
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=(height, width))
