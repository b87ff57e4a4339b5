"""Training labels corrected by a trained model."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from crowdbench.core.crowds.annotations import MAX_CONFUSION_CELLS, Annotations, Floats, Ints
from crowdbench.core.crowds.annotator_prior import class_shares
from crowdbench.core.crowds.dawid_skene import dawid_skene
from crowdbench.core.crowds.drift import doubts_about

log = logging.getLogger(__name__)

# A network that has learnt its training labels by heart gives probabilities of 0 and 1. With this share
# spread over the classes, enough votes can still overrule it.
DOUBT = 0.1


def corrected_labels(
    ids: Sequence[Any], classes: Sequence[Any], votes: Annotations, predicted: Floats, gold: Ints | None
) -> pd.DataFrame:
    beliefs = corrected_beliefs(votes, predicted, gold, classes)
    labels = np.array(classes)[beliefs.argmax(axis=1)]
    return pd.DataFrame({"item": list(ids), "label": labels, "confidence": beliefs.max(axis=1)})


def corrected_beliefs(
    annotations: Annotations, predicted: Floats, gold: Ints | None, class_names: Sequence[object]
) -> Floats:
    """(items, classes) Bayes' rule, with the model's prediction as the prior and the votes as evidence.

    A known label keeps its class. A result that strays far from the votes is logged as a warning.
    """
    classes = annotations.num_classes
    gold = np.full(annotations.num_items, -1) if gold is None else gold
    beliefs: Floats = vote_likelihood(annotations, gold) * ((1 - DOUBT) * predicted + DOUBT / classes)
    known = gold >= 0
    beliefs[known] = gold[known, None] == np.arange(classes)
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    labels = np.where(known, -1, beliefs.argmax(axis=1))
    for doubt in doubts_about("The correction", labels, annotations, class_names):
        log.warning(f"{doubt} Compare the corrected labels with the majority vote before you use them.")
    return beliefs


def vote_likelihood(annotations: Annotations, gold: Ints | None) -> Floats:
    """(items, classes) the probability of an item's votes under each class, up to a factor per item."""
    if annotations.num_annotators * annotations.num_classes**2 > MAX_CONFUSION_CELLS:
        # All annotators are then taken to be alike, knowing half of their answers and guessing the rest.
        shares = class_shares(annotations.vote_shares().sum(axis=0) + 1)
        alike: Floats = softmax(annotations.vote_counts() * np.log1p(1 / shares), axis=1)
        return alike
    fitted = dawid_skene(annotations, gold=gold)
    likelihood: Floats = np.divide(
        fitted.posteriors, fitted.prior, out=np.zeros_like(fitted.posteriors), where=fitted.prior > 0
    )
    return likelihood
