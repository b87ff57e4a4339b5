"""Li, Rubinstein and Cohn, "Exploiting Worker Correlation for Label Aggregation in Crowdsourcing", ICML 2019."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from crowdbench import Aggregator, Evidence
from crowdbench_aggregators.arrays import Floats, expected_log, log_beta
from crowdbench_aggregators.ballots import Ballots

ROUNDS, TOLERANCE = 500, 1e-3
SUBTYPE_PRIOR = 0.1
"""Pseudo-counts of each class, spread over its subtypes. So few that needless subtypes stay empty."""
EMPTY = 1e-30
"""A subtype with fewer items has prior odds of about exp(-100), and is dropped. Most soon are."""


@dataclass
class EBCC(Aggregator):
    """IBCC with subtypes of each class, on which annotators err together (Li et al. 2019)."""

    uses_class_shares = True

    subtypes: int = 10
    starts: int = 40
    """The fit with the highest evidence bound is kept."""

    def infer(self, evidence: Evidence) -> Floats:
        ballots = Ballots(evidence, self.subtypes)
        votes = evidence.pin(evidence.annotations.vote_shares())
        fits = (self._fit(evidence, ballots, votes, start) for start in range(self.starts))
        return max(fits, key=lambda fit: fit[0])[1][ballots.of_item]

    def _fit(self, evidence: Evidence, ballots: Ballots, votes: Floats, start: int) -> tuple[float, Floats]:
        """The evidence bound, up to a constant, and the beliefs, (ballots, classes), from one random start."""
        shares, num_classes = evidence.class_shares, votes.shape[1]
        class_prior, subtype_prior = votes.sum(axis=0).clip(min=1e-9), SUBTYPE_PRIOR / self.subtypes
        split = evidence.rng.dirichlet(np.ones(self.subtypes), votes.shape)
        mass = ballots.merge((votes[:, :, None] * split).reshape(len(votes), -1))
        beliefs = ballots.merge(votes) / ballots.copies
        # `states` are the cells of `sizes`, (classes, subtypes), that still have a column in `mass`.
        states, sizes = np.arange(mass.shape[1]), mass.sum(axis=0).reshape(num_classes, -1)

        for done in range(ROUNDS):
            evidence.progress(start + done / ROUNDS, self.starts)
            if not (used := sizes.flat[states] > EMPTY).all():
                states, mass = states[used], mass[:, used]
            classes = states // self.subtypes
            log_shares = expected_log(class_prior + sizes.sum(axis=1)) if shares is None else np.log(shares)
            log_prior = (log_shares[:, None] + expected_log(subtype_prior + sizes)).flat[states]
            in_state = ballots.beliefs(mass, classes, log_prior)
            mass = in_state * ballots.copies
            sizes.flat[states] = mass.sum(axis=0)
            previous, beliefs = beliefs, in_state @ np.eye(num_classes)[classes]
            if np.abs(beliefs - previous).max() <= TOLERANCE:
                break

        bound = (
            log_beta(class_prior + sizes.sum(axis=1)) if shares is None else sizes.sum(axis=1) @ log_shares
        )
        bound += log_beta(subtype_prior + sizes) + ballots.log_evidence(mass, classes)
        return float(bound + (entr(in_state) * ballots.copies).sum()), beliefs
