"""Choosing epochs and settings by agreement with held-out crowd labels, after arXiv 2504.09085.

Nothing here takes a true label or a method's own model of the annotators.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import softmax

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints

CRITERIA = ("vote", "weighted_vote", "confident_vote", "confident_weighted_vote")


def vote_weights(annotations: Annotations, iterations: int = 10) -> Floats:
    """(annotators,) log((C-1) a / (1-a)), each accuracy a estimated by one-coin EM from the vote proportions."""
    beliefs, workloads = annotations.vote_shares(), annotations.workloads()
    for _ in range(iterations):
        right = np.bincount(
            annotations.annotators, beliefs[annotations.items, annotations.labels], len(workloads)
        )
        accuracy = (right + 1) / (workloads + 2)
        weights: Floats = np.log((annotations.num_classes - 1) * accuracy / (1 - accuracy))
        beliefs = softmax(annotations.vote_counts(weights[annotations.annotators]), axis=1)
    return weights


class HeldOut:
    """Scores predicted classes of the held-out items against their crowd labels."""

    def __init__(self, annotations: Annotations, items: Ints) -> None:
        held = annotations.select(items)
        shares = held.vote_shares()
        weighted = softmax(held.vote_counts(vote_weights(annotations)[held.annotators]), axis=1)
        # Each score is a sum of credits[item, predicted class]. Classes that tie share an item's credit.
        self._credits = {"agreement": held.vote_counts() / len(held)}
        for name, beliefs in (("vote", shares), ("weighted_vote", weighted)):
            confidence = beliefs.max(axis=1, keepdims=True)
            winners = np.isclose(beliefs, confidence, rtol=1e-9, atol=0)
            credit = winners / winners.sum(axis=1, keepdims=True)
            self._credits[name] = credit / len(items)
            self._credits[f"confident_{name}"] = credit * confidence / confidence.sum()

    def score(self, predicted: Ints) -> dict[str, float]:
        items = np.arange(len(predicted))
        return {
            name: round(float(credit[items, predicted].sum()), 5) for name, credit in self._credits.items()
        }


def by_mean_rank(scores: Mapping[str, Sequence[float | None]]) -> list[int]:
    """The candidates, from the best mean rank over the four criteria down. Of those that tie, the first leads."""
    from scipy.stats import rankdata  # It is slow to import, and planning does not need it.

    ranks = rankdata([scores[name] for name in CRITERIA], axis=1).sum(axis=0)
    return [int(index) for index in np.argsort(-ranks, kind="stable")]


def best_by_mean_rank(scores: Mapping[str, Sequence[float | None]]) -> int:
    return by_mean_rank(scores)[0]
