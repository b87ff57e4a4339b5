"""Kim and Ghahramani, "Bayesian Classifier Combination", AISTATS 2012, by variational inference."""

import numpy as np

from crowdbench import Aggregator, Evidence
from crowdbench_aggregators.arrays import Floats, expected_log
from crowdbench_aggregators.ballots import Ballots

ROUNDS, TOLERANCE = 500, 1e-3


class IBCC(Aggregator):
    """A confusion matrix per annotator, with a Dirichlet prior (Kim and Ghahramani 2012)."""

    uses_class_shares = True

    def infer(self, evidence: Evidence) -> Floats:
        ballots, shares = Ballots(evidence), evidence.class_shares
        classes = np.arange(evidence.annotations.num_classes)
        beliefs: Floats = ballots.merge(evidence.pin(evidence.annotations.vote_shares())) / ballots.copies
        for done in range(ROUNDS):
            evidence.progress(done, ROUNDS)
            mass = beliefs * ballots.copies
            log_prior = expected_log(1 + mass.sum(axis=0)) if shares is None else np.log(shares)
            previous, beliefs = beliefs, ballots.beliefs(mass, classes, log_prior)
            if np.abs(beliefs - previous).max() <= TOLERANCE:
                break
        return beliefs[ballots.of_item]
