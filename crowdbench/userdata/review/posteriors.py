"""What the votes, and a model's out-of-fold predictions, say about each item's class."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.core.crowds.annotator_prior import class_shares
from crowdbench.core.crowds.dawid_skene import dawid_skene
from crowdbench.userdata.review.accuracy import has_confusions

_DOUBT = 0.1
"""This share of a prediction is spread over the classes, so that enough votes can always overrule it."""


def item_beliefs(
    annotations: Annotations, gold: Ints | None, accuracy: Floats, predicted: Floats | None = None
) -> Floats:
    """(items, classes) Dawid-Skene's posterior, made less sure of itself and joined with the predictions.

    That model takes an item's labels to be independent, though hard items mislead everyone alike. So n labels
    count as the square root of n, which leaves its likeliest class as it is.

    Args:
        gold: teaches the model about the annotators. It does not settle its own items here.
        accuracy: (annotators,), NaN where unknown; used where confusion matrices would be too large.
        predicted: (items, classes) out-of-fold probabilities, NaN for an item without them.
    """
    votes, prior = _evidence(annotations, gold, accuracy)
    scores = (votes + prior) / np.sqrt(np.maximum(annotations.labels_per_item(), 1))[:, None]
    if predicted is not None and (seen := ~np.isnan(predicted[:, 0])).any():
        doubted = (1 - _DOUBT) * predicted[seen] + _DOUBT / annotations.num_classes
        surplus = np.log(doubted / doubted.mean(axis=0))
        scores[seen] += _trust(votes[seen], prior, surplus) * surplus
    beliefs: Floats = softmax(scores, axis=1)
    return beliefs


def _evidence(annotations: Annotations, gold: Ints | None, accuracy: Floats) -> tuple[Floats, Floats]:
    """Logarithms of the votes' likelihood, (items, classes), and of the class shares."""
    size, classes = annotations.num_annotators, annotations.num_classes
    if not has_confusions(size, classes):
        usual = 0.75 if np.isnan(accuracy).all() else np.nanmean(accuracy)
        right = np.where(np.isnan(accuracy), usual, accuracy)
        weights = np.log(right * max(classes - 1, 1) / (1 - right))[annotations.annotators]
        return annotations.vote_counts(weights), np.log(
            class_shares(annotations.vote_shares().sum(axis=0) + 1)
        )
    # From the matrices, since the posterior of an item with very many labels underflows.
    fitted = dawid_skene(annotations, gold=gold)
    cells = annotations.items, annotations.annotators * classes + annotations.labels
    votes = csr_array((np.ones(len(annotations)), cells), shape=(annotations.num_items, size * classes))
    with np.errstate(divide="ignore"):
        return votes @ np.log(fitted.confusions).transpose(0, 2, 1).reshape(-1, classes), np.log(fitted.prior)


def _trust(votes: Floats, prior: Floats, surplus: Floats) -> float:
    """The weight of the predictions, from 0 to 1, under which the votes are likeliest.

    A network that learnt from useless inputs is as sure as any other, and gets no say here.
    """

    def surprise(weight: float) -> float:
        expected = prior + weight * surplus
        return float((logsumexp(expected, axis=1) - logsumexp(expected + votes, axis=1)).sum())

    return float(minimize_scalar(surprise, bounds=(0, 1), method="bounded", options={"xatol": 1e-3}).x)
