"""Whitehill et al., "Whose Vote Should Count More: Optimal Integration of Labels from Labelers of Unknown
Expertise", NeurIPS 2009."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from crowdbench import Aggregator, Annotations, Evidence
from crowdbench_aggregators.arrays import Floats, softmax


@dataclass
class GLAD(Aggregator):
    """An ability per annotator and a difficulty per item (Whitehill et al. 2009).

    A label is right with the log-odds ability × exp(ease), and else is any other class with equal chance.
    Abilities and eases have the prior Normal(1, 1).
    """

    uses_class_shares = True

    rounds: int = 100
    tolerance: float = 1e-5
    """EM stops when a round gains less than this, per label and class."""

    def infer(self, evidence: Evidence) -> Floats:
        crowd = evidence.annotations
        log_prior = 0 if evidence.class_shares is None else np.log(evidence.class_shares)
        log_others = np.log(max(crowd.num_classes - 1, 1))
        parameters, loss = np.ones(crowd.num_annotators + crowd.num_items), np.inf
        for done in range(self.rounds):
            evidence.progress(done, self.rounds)
            log_odds, _ = _log_odds(parameters, crowd)
            beliefs = evidence.pin(softmax(crowd.vote_counts(log_odds + log_others) + log_prior))
            right = beliefs[crowd.items, crowd.labels]
            fitted = minimize(
                _loss, parameters, (crowd, right), method="CG", jac=True, tol=1e-2, options={"maxiter": 25}
            )
            parameters, previous, loss = fitted.x, loss, fitted.fun + (1 - right).sum() * log_others
            if previous - loss < self.tolerance * len(crowd) * crowd.num_classes:
                break
        return beliefs


def _log_odds(parameters: Floats, crowd: Annotations) -> tuple[Floats, Floats]:
    """(labels,) each label's log-odds of being right, and their slope in the annotator's ability."""
    ability, ease = np.split(parameters, [crowd.num_annotators])
    slope = np.exp(ease.clip(max=100))[crowd.items]  # A line search may try any size.
    return ability[crowd.annotators] * slope, slope


def _loss(parameters: Floats, crowd: Annotations, right: Floats) -> tuple[float, Floats]:
    """The negative expected log-posterior and its gradient. `right`, (labels,), is the belief in each label."""
    log_odds, slope = _log_odds(parameters, crowd)
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    surprise = np.exp(log_odds - softplus) - right
    gradient = np.concatenate(
        [
            np.bincount(crowd.annotators, surprise * slope, crowd.num_annotators),
            np.bincount(crowd.items, surprise * log_odds, crowd.num_items),
        ]
    )
    offset = parameters - 1
    return float(softplus.sum() - right @ log_odds + offset @ offset / 2), gradient + offset
