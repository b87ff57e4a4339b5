"""How well other labels agree with the votes, beside what chance would give."""

import numpy as np

from crowdbench.core.crowds.annotations import Ints


def agreement_and_chance(votes: Ints, others: Ints) -> tuple[float, float]:
    """The proportion of equal pairs, and its expectation if the two were paired at random."""
    proportions = np.bincount(votes, minlength=others.max() + 1) / len(votes)
    return float((votes == others).mean()), float(proportions[others].mean())
