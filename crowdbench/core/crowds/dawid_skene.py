"""The model of Dawid and Skene (1979): every annotator has a confusion matrix, fitted by EM."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, get_index_dtype

from crowdbench.core.crowds.annotations import (
    Annotations,
    Floats,
    Ints,
    check_confusion_size,
    checked_gold,
    checked_prior,
)
from crowdbench.core.crowds.annotator_prior import TypicalAnnotator, class_shares
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.progress import Report, unreported

BLOCK_CELLS = 2**15
"""Posteriors are updated this many at a time, so that the work stays in the processor's cache."""


@dataclass(frozen=True, eq=False)
class DawidSkeneFit:
    """A fitted Dawid-Skene model."""

    posteriors: Floats
    """(items, classes) the belief in each item's class; the prior for an item without labels."""
    confusions: Floats
    """(annotators, true, given) confusion rates; every row sums to 1."""
    prior: Floats
    """(classes,) how common each class is; 0 for one that neither a vote nor a gold label names."""
    iterations: int
    """How many rounds of EM ran."""


def _by_answer(annotations: Annotations) -> csr_array:
    """(items, annotators × classes) votes. The triples are sorted already, so they are its rows as they stand."""
    index = get_index_dtype(
        maxval=max(len(annotations), annotations.num_annotators * annotations.num_classes)
    )
    columns = annotations.annotators.astype(index)
    columns *= annotations.num_classes
    columns += annotations.labels
    ends = np.r_[0, annotations.labels_per_item().cumsum()].astype(index)
    shape = annotations.num_items, annotations.num_annotators * annotations.num_classes
    votes = csr_array((np.ones(len(columns)), columns, ends), shape=shape)
    votes.sum_duplicates()
    return votes


def dawid_skene(
    annotations: Annotations,
    *,
    gold: Ints | None = None,
    iterations: int = 100,
    smoothing: float = 10.0,
    tolerance: float = 1e-5,
    prior: Floats | None = None,
    progress: Report = unreported,
) -> DawidSkeneFit:
    """Fit the model, starting from the vote shares. A round costs annotations × classes.

    Training methods start from this form. To aggregate labels, `find_consensus` is safer.

    `gold`, (items,), holds known classes and -1 elsewhere; those items keep their class throughout.
    EM stops after `iterations` rounds, or once no posterior moves by as much as `tolerance`.
    `prior`, (classes,), fixes how common each class is. `progress` is called with the rounds done and their limit.

    `smoothing=0` is the textbook's maximum likelihood. A sparse crowd cannot determine that many
    parameters, so any other value makes three changes:

    - The class prior stays at the vote shares. Left free, it can grow until one class holds every item.
    - Confusions are learnt only from items with a second label or a gold one. A lone label cannot show
      whether it is right, and an annotator who was given mostly one class would look biased toward it.
    - Each row of a confusion matrix gets `smoothing` pseudo-counts: those of the crowd's typical
      annotator, made as much better or worse as this one is overall.
    """
    if iterations < 0 or not 0 <= smoothing < np.inf or not tolerance >= 0:
        raise InputError("iterations, smoothing and tolerance must be finite and not negative.")
    classes = annotations.num_classes
    check_confusion_size(annotations.num_annotators, classes)
    gold, shares = checked_gold(gold, annotations), checked_prior(prior, annotations)
    sources = annotations.labels_per_item() + (gold >= 0)
    silent, teaching = sources == 0, sources > (1 if smoothing else 0)

    # One column per (annotator, given label), so both steps are sparse products.
    shape = annotations.num_annotators, classes
    votes = evidence = _by_answer(annotations)
    if not (teaching | silent).all():
        evidence = votes.copy()
        evidence.data *= teaching.repeat(np.diff(votes.indptr))
    step = max(BLOCK_CELLS // classes, 1)
    spans = (slice(first, first + step) for first in range(0, annotations.num_items, step))
    blocks = [(span, votes[span]) for span in spans]

    # Keeps every logarithm finite. A row without evidence is spread over the labels that the annotator uses.
    used = votes.sum(axis=0).reshape(*shape, 1) > 0
    floor = np.where(used, 1e-10, 1e-200)

    def pin(beliefs: Floats, span: slice = slice(None)) -> Floats:
        known = np.flatnonzero(gold[span] >= 0)
        beliefs[silent[span]] = 0
        beliefs[known] = 0
        beliefs[known, gold[span][known]] = 1
        return beliefs

    def expect(beliefs: Floats, rates: Floats, prior: Floats) -> float:
        """Update the beliefs in place, and give the largest change."""
        with np.errstate(divide="ignore"):
            log_rates, log_prior = np.log(rates).reshape(-1, classes), np.log(prior)
        change = 0.0
        for span, block in blocks:
            scores = block @ log_rates
            scores += log_prior
            scores -= np.asfortranarray(scores).max(axis=1, keepdims=True)  # Quicker than along short rows.
            np.exp(scores, out=scores)
            scores /= scores.sum(axis=1, keepdims=True)
            change = max(change, np.abs(pin(scores, span) - beliefs[span]).max())
            beliefs[span] = scores
        return change

    def count(beliefs: Floats) -> Floats:
        """(annotators, given, true)"""
        counts: Floats = (evidence.T @ beliefs).reshape(*shape, classes)
        return counts

    def maximise(beliefs: Floats) -> tuple[Floats, Floats]:
        counts = count(beliefs)
        if typical:
            counts += typical.pseudo_counts(counts)
        np.maximum(counts, floor, out=counts)
        counts /= counts.sum(axis=1, keepdims=True)
        return counts, class_shares(beliefs.sum(axis=0)) if shares is None else shares

    posteriors, typical = pin(annotations.vote_shares()), None
    if smoothing:
        if shares is None:
            named = posteriors.any(axis=0) | used.any(axis=(0, 2))
            shares = class_shares(posteriors.sum(axis=0) + named)
        typical = TypicalAnnotator(count(posteriors).sum(axis=0), shares, smoothing)
    rates, prior = maximise(posteriors)

    rounds = 0
    while rounds < iterations:
        progress(rounds, iterations)
        change = expect(posteriors, rates, prior)
        rates, prior = maximise(posteriors)
        rounds += 1
        if change < tolerance:
            break

    posteriors[silent] = prior
    return DawidSkeneFit(posteriors, np.ascontiguousarray(rates.transpose(0, 2, 1)), prior, rounds)
