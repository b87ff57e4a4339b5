import numpy as np

from crowdbench import Aggregator, Evidence


class WeightedVote(Aggregator):
    """A vote in which each annotator counts by their agreement with the others and with the gold labels."""

    def infer(self, evidence: Evidence) -> np.ndarray:
        crowd = evidence.annotations
        agreement = evidence.pin(crowd.vote_shares())[crowd.items, crowd.labels]  # one number per label
        weights = np.bincount(crowd.annotators, agreement, crowd.num_annotators) / (crowd.workloads() + 1)
        votes = evidence.pin(crowd.vote_counts(weights[crowd.annotators]))
        return votes / votes.sum(axis=1, keepdims=True)
