"""Li, Rubinstein and Cohn, "Truth Inference at Scale: A Bayesian Model for Adjudicating Highly Redundant
Crowd Annotations", WWW 2019."""

from functools import partial

import numpy as np

from crowdbench import Aggregator, Evidence
from crowdbench_aggregators.arrays import Floats

ROUNDS, TOLERANCE = 500, 1e-3
PSEUDO_COUNT = 15
"""Every annotator starts with this many labels, at the error rate that the crowd's disagreement suggests."""


class BWA(Aggregator):
    """A vote weighted by each annotator's precision, one class against the rest (Li et al. 2019)."""

    uses_class_shares = True

    def infer(self, evidence: Evidence) -> Floats:
        crowd, shares = evidence.annotations, evidence.class_shares
        # An annotator who labelled an item several times counts once, in favour of each class that they gave.
        pairs, pair_of = np.unique(crowd.items * crowd.num_annotators + crowd.annotators, return_inverse=True)
        items, annotators = np.divmod(pairs, crowd.num_annotators)
        by_item = partial(np.bincount, items, minlength=crowd.num_items)
        by_annotator = partial(np.bincount, annotators, minlength=crowd.num_annotators)
        known, seen = evidence.gold >= 0, PSEUDO_COUNT + by_annotator()

        def score(target: int) -> Floats:
            """(items,) from 0 to 1, for being of this class."""
            said = (np.bincount(pair_of, crowd.labels == target) > 0).astype(float)
            votes, is_target = by_item(said) / np.maximum(by_item(), 1), evidence.gold == target
            disagreement = float(crowd.labels_per_item() @ (votes * (1 - votes))) / len(pairs)
            prior_error = max(PSEUDO_COUNT * 4 * (1 - 1 / crowd.num_classes) * disagreement, 1e-6)
            scores: Floats = np.where(known, is_target, votes)
            for done in range(ROUNDS):
                evidence.progress(target + done / ROUNDS, crowd.num_classes)
                weights = (seen / (prior_error + by_annotator((scores[items] - said) ** 2)))[annotators]
                prior = scores.mean() if shares is None else shares[target]
                weighted = (prior + by_item(weights * said)) / (1 + by_item(weights))
                previous, scores = scores, np.where(known, is_target, weighted)
                if np.allclose(previous, scores, rtol=TOLERANCE):
                    break
            return scores

        # The paper stops at the scores. Scaling them to sum to 1 changes no label.
        beliefs: Floats = np.column_stack([score(target) for target in range(crowd.num_classes)])
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        return beliefs
