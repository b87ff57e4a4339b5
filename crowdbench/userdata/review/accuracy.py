"""Each annotator's accuracy, with an interval that allows for the truth being unknown.

An interval around Dawid-Skene's estimate treats the consensus as the truth, and is far too narrow on
sparse crowds. Here the true labels and the annotators' confusions are drawn in turn, so that doubt
about the one widens the interval of the other. The model is that of `dawid_skene`: the class
shares stay those of the votes, since on a sparse crowd one class would otherwise swallow the rest.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.core.crowds.annotator_prior import TypicalAnnotator, class_shares
from crowdbench.core.util.progress import Report, unreported

ROUNDS, _FEWEST_ROUNDS = 250, 25
"""Of drawing; the first fifth only leads away from the majority vote."""
_FULL_SIZE = 1_500_000
"""A round costs about labels + items × classes. Past this, there are proportionally fewer rounds."""
_MANY_ANNOTATORS = 5_000
_PRIOR_LABELS = 10
"""Each row of a confusion matrix gets this many made-up labels, as in `dawid_skene`."""
_MAX_CONFUSION_CELLS = 1_000_000
"""Larger matrices would be mostly empty and slow to draw, so errors are then spread evenly."""
_SPAM_SKILL = 0.25
ENOUGH_LABELS = 10
"""Nobody is ranked, or called a spammer, on fewer labels that can be checked."""


@dataclass(frozen=True, eq=False)
class Accuracies:
    """Arrays of shape (annotators,). Estimates are NaN where nothing could be checked."""

    checked: Ints
    """Labels on items that have another label or a gold one; the others say nothing about accuracy."""
    consensus: Ints
    """(items,) the class that was drawn most often; -1 for an item that is gold or has a single label."""
    estimate: Floats
    low: Floats
    high: Floats
    chance: Floats
    """The accuracy of giving the same mix of labels without looking at the items."""
    rounds: int = 0
    """Of drawing the true labels; 0 if none had to be drawn."""

    def likely_spammers(self) -> Ints:
        """Those whose whole interval lies within a quarter of the way from chance to perfection."""
        ceiling = self.chance + _SPAM_SKILL * (1 - self.chance)
        return np.flatnonzero((self.checked >= ENOUGH_LABELS) & (self.high < ceiling))


def has_confusions(annotators: int, classes: int) -> bool:
    """Whether each annotator is modelled by a confusion matrix, rather than by one accuracy."""
    return annotators * classes**2 <= _MAX_CONFUSION_CELLS


def estimate_accuracies(
    annotations: Annotations, gold: Ints | None, rng: np.random.Generator, report: Report = unreported
) -> Accuracies:
    """Means and 95% intervals under a uniform prior on each accuracy."""
    gold = np.full(annotations.num_items, -1) if gold is None else gold
    checkable = np.flatnonzero(annotations.labels_per_item() + (gold >= 0) > 1)
    crowd, gold = annotations.select(checkable), gold[checkable]
    size, classes, checked = crowd.num_annotators, crowd.num_classes, crowd.workloads()
    consensus = np.full(annotations.num_items, -1)
    if not len(crowd) or classes < 2:
        estimate, low, high, chance = np.full((4, size), np.nan)
        return Accuracies(checked, consensus, estimate, low, high, chance)

    unknown = np.flatnonzero(gold < 0)
    doubtful = crowd.select(unknown)
    votes = csr_array(
        (np.ones(len(doubtful)), (doubtful.items, doubtful.annotators * classes + doubtful.labels)),
        shape=(len(unknown), size * classes),
    )
    beliefs = np.where(gold[:, None] < 0, crowd.vote_shares(), gold[:, None] == np.arange(classes))
    shares = class_shares(beliefs.sum(axis=0) + 1)
    by_label = csr_array((np.ones(len(crowd)), (crowd.labels, crowd.items)), shape=(classes, len(gold)))
    typical = TypicalAnnotator(by_label @ beliefs, shares, _PRIOR_LABELS)

    first_cells = (crowd.annotators * classes + crowd.labels) * classes
    truth = np.where(gold < 0, crowd.majority_vote(rng), gold)
    rounds = int(np.clip(ROUNDS * _FULL_SIZE / (len(crowd) + beliefs.size), _FEWEST_ROUNDS, ROUNDS))
    hits, drawn = [], np.zeros((len(unknown), classes), dtype=np.int16)
    for sweep in range(rounds):
        report(sweep, rounds)
        true = truth[crowd.items]
        right = np.bincount(crowd.annotators, true == crowd.labels, size)
        hits.append(right)
        if not len(unknown):
            continue
        if not has_confusions(size, classes):
            accuracy = rng.beta(right + 1, checked - right + 1).clip(1e-9, 1 - 1e-9)
            scores = doubtful.vote_counts(
                np.log(accuracy * (classes - 1) / (1 - accuracy))[doubtful.annotators]
            )
        else:
            counts = np.bincount(first_cells + true, minlength=size * classes**2)
            scores = votes @ _draw_log_confusions(counts.reshape(size, classes, classes), typical, rng)
        truth[unknown] = _draw_classes(scores, np.log(shares), rng)
        drawn[np.arange(len(unknown)), truth[unknown]] += sweep >= rounds // 5
    consensus[checkable[unknown]] = drawn.argmax(axis=1)

    kept = np.array(hits[rounds // 5 :], dtype=float)
    estimate = (kept.mean(axis=0) + 1) / (checked + 2)
    if rounds < ROUNDS or size > _MANY_ANNOTATORS:
        low, high = _fitted_intervals(kept, checked)
    else:
        low, high = _drawn_intervals(kept, checked, rng)
    chance = np.bincount(crowd.annotators, shares[crowd.labels], size) / np.maximum(checked, 1)
    estimate, low, high, chance = np.where(checked > 0, [estimate, low, high, chance], np.nan)
    return Accuracies(checked, consensus, estimate, low, high, chance, rounds if len(unknown) else 0)


def _drawn_intervals(right: Floats, checked: Ints, rng: np.random.Generator) -> Floats:
    """(2, annotators) from (rounds, annotators) counts of right labels, each of which gives a beta posterior."""
    ends = np.empty((2, len(checked)))
    for start in range(0, len(checked), 1000):
        part = slice(start, start + 1000)
        repeated = np.repeat(right[:, part], 10, axis=0)
        draws = rng.beta(repeated + 1, checked[part] - repeated + 1)
        ends[:, part] = np.quantile(draws, [0.025, 0.975], axis=0)
    return ends


def _fitted_intervals(right: Floats, checked: Ints) -> Floats:
    """The same without drawing: those of one beta distribution with the posteriors' joint mean and variance."""
    means = (right + 1) / (checked + 2)
    mean, variance = (
        means.mean(axis=0),
        means.var(axis=0) + (means * (1 - means)).mean(axis=0) / (checked + 3),
    )
    weight = mean * (1 - mean) / variance - 1
    ends: Floats = betaincinv(weight * mean, weight * (1 - mean), [[0.025], [0.975]])
    return ends


def _draw_log_confusions(counts: Ints, typical: TypicalAnnotator, rng: np.random.Generator) -> Floats:
    """From counts (annotators, given, true) to log rates (annotators × given, true)."""
    rates = rng.gamma(counts + typical.made_up_labels(counts.astype(float))) + 1e-12
    logs: Floats = np.log(rates / rates.sum(axis=1, keepdims=True))
    return logs.reshape(-1, counts.shape[1])


def _draw_classes(scores: Floats, log_prior: Floats, rng: np.random.Generator) -> Ints:
    """One class per row of log likelihoods. A few rows at a time and class by class, which is thrice as fast."""
    parts = []
    for start in range(0, len(scores), 4096):
        running = np.add(scores[start : start + 4096].T, log_prior[:, None], order="C")
        running -= running.max(axis=0)
        np.exp(running, out=running)
        for above, row in pairwise(running):
            row += above
        parts.append((running < rng.random(running.shape[1]) * running[-1]).sum(axis=0))
    return np.concatenate(parts)
