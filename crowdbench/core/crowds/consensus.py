"""The default consensus, which `aggregate`, the review and `fit --corrected` share."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from crowdbench.core.crowds.aggregator import Aggregator, Evidence, pin
from crowdbench.core.crowds.annotations import Annotations, Floats, Ints, checked_gold, checked_prior
from crowdbench.core.crowds.annotator_model import AnnotatorModel
from crowdbench.core.crowds.calibration import calibrated
from crowdbench.core.crowds.candidates import Candidates
from crowdbench.core.crowds.groups import find_groups
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.progress import Report, unreported

ROUNDS = 6
"""Of EM. Run to convergence, it would explain errors that annotators share by redefining the classes."""
VOTE_SMOOTHING = 0.25
"""This much of a label is spread over the classes, so that a few unanimous labels are not certain."""
PREDICTION_SMOOTHING = 0.1
"""This fraction of a prediction is spread over the classes, so that enough votes can always overrule it."""


@dataclass(frozen=True, eq=False)
class Consensus:
    """What `find_consensus` found. Arrays of the shape (items, slots) are explained in `Candidates`."""

    model: AnnotatorModel
    groups: list[Ints]
    """The annotators of each group that errs together."""
    known: Ints
    """(items,) the classes of gold and audited items, and -1 elsewhere."""
    beliefs: Floats
    """(items, slots) what the evidence says, leaving aside an item's own known class."""
    uncalibrated: Floats
    """(items, slots) the same before any audit was applied."""
    scores: Floats
    """(items, slots) the log-likelihood of each item's labels under the annotator model."""

    @property
    def prior(self) -> Floats:
        """(classes,) how common each class was taken to be."""
        return self.model.prior

    def probabilities(self) -> Floats:
        """(items, classes) A known class has the probability 1."""
        table = self.model.candidates.expand(self.beliefs / self.model.candidates.widths)
        return pin(table, self.known)

    def labels(self, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Each item's likeliest class and its probability, without a table of items × classes. `rng` breaks ties."""
        labels, confidence = self.model.candidates.likeliest(self.beliefs, rng)
        return np.where(self.known >= 0, self.known, labels), np.where(self.known >= 0, 1, confidence)

    def log_likelihood(self) -> Floats:
        """(items, classes) of each item's labels, up to a constant for each item. A group counts as one annotator."""
        return self.model.candidates.expand(self.scores)

    def model_posteriors(self) -> Floats:
        """(items, classes) the annotator model's half of the consensus, without the vote, predictions or audit."""
        candidates = self.model.candidates
        return pin(candidates.expand(_tempered(self.model, self.scores) / candidates.widths), self.known)


def find_consensus(
    annotations: Annotations,
    *,
    gold: Ints | None = None,
    audit: Ints | None = None,
    predictions: Floats | None = None,
    prior: Floats | None = None,
    progress: Report = unreported,
) -> Consensus:
    """The mean of a model of the annotators and a weighted vote. Time and memory are linear in the labels.

    The model gains where annotators differ, and the vote bounds the harm where the model is wrong.

    Args:
        gold: (items,) known classes, and -1 elsewhere. They may have been chosen in any way.
        audit: (items,) the same for a random sample of the items, on which the result is calibrated.
        predictions: (items, classes) a classifier's probabilities, best out of fold; NaN for an item without
            them. They count as far as they foresee the labels.
        prior: (classes,) how common each class is, if that is known.
    """
    audit, prior = checked_gold(audit, annotations, "audit"), checked_prior(prior, annotations)
    # The annotator model must not see the audit, which is to measure it.
    gold = np.where(audit >= 0, -1, checked_gold(gold, annotations))
    if predictions is not None and predictions.shape != (annotations.num_items, annotations.num_classes):
        raise InputError("predictions must have a row for each item and a column for each class.")
    groups, candidates = find_groups(annotations, audit), Candidates.choose(annotations, gold, predictions)
    model = AnnotatorModel(annotations, candidates, groups, prior)
    hint = None if predictions is None else _log_ratios(predictions, candidates)

    log_prior, lone = np.log(candidates.gather(model.prior)), (model.sources == 1)[:, None]
    beliefs, trusted = candidates.pin(model.vote_shares(), gold), np.zeros(1)
    for done in range(ROUNDS):
        progress(done, ROUNDS)
        # A lone label gets its belief once, from its annotator's skill. It could only confirm their matrix.
        scores = model.log_likelihood(beliefs, gold, matrices=done > 0)
        if hint is not None:
            trusted = _trust(scores, log_prior, hint) * hint
        updated = candidates.pin(softmax(scores + log_prior + trusted, axis=1), gold)
        beliefs = np.where(lone & (done > 0), beliefs, updated)

    posteriors, votes = (
        _tempered(model, scores),
        model.votes(model.reliability(beliefs, gold)[annotations.annotators]),
    )
    votes += VOTE_SMOOTHING * candidates.widths / annotations.num_classes
    votes = np.where(model.sources[:, None] > 0, votes / votes.sum(axis=1, keepdims=True), posteriors)
    beliefs = uncalibrated = softmax(np.log(posteriors + votes) + trusted, axis=1)
    if len(audited := np.flatnonzero(audit >= 0)):
        beliefs = calibrated(beliefs, model, audited, audit[audited])
    return Consensus(model, groups, np.maximum(gold, audit), beliefs, uncalibrated, scores)


class Blend(Aggregator):
    """The default: the mean of an annotator model and a weighted vote, with copies counted as one."""

    title = "The consensus"
    uses_class_shares = True
    max_cells = np.inf

    def infer(self, evidence: Evidence) -> Floats:
        return find_consensus(
            evidence.annotations, gold=evidence.gold, prior=evidence.class_shares, progress=evidence.progress
        ).probabilities()


def _tempered(model: AnnotatorModel, scores: Floats) -> Floats:
    """The model's posterior with n labels counted as √n, since a hard item misleads everybody alike."""
    widths = np.log(model.candidates.widths)
    of_one_class = scores + np.log(model.candidates.gather(model.prior)) - widths
    posteriors: Floats = softmax(
        of_one_class / np.sqrt(np.maximum(model.sources, 1))[:, None] + widths, axis=1
    )
    return posteriors


def _log_ratios(predictions: Floats, candidates: Candidates) -> Floats:
    """(items, slots) how much likelier each class is predicted for this item than on average, in logarithms."""
    if (missing := np.isnan(predictions[:, 0])).all():
        return np.zeros(candidates.classes.shape)
    floor = PREDICTION_SMOOTHING / (1 - PREDICTION_SMOOTHING) * candidates.widths / candidates.num_classes
    usual = predictions.mean(axis=0, where=~missing[:, None])
    ratios = (candidates.gather(predictions) + floor) / (candidates.gather(usual) + floor)
    return np.log(np.where(missing[:, None], 1, ratios))


def _trust(scores: Floats, log_prior: Floats, hint: Floats) -> float:
    """The weight of the predictions, from 0 to 1, under which the labels are likeliest.

    A network that learnt from useless inputs is as sure of itself as any other, and gets no say here.
    """
    from scipy.optimize import minimize_scalar

    before, after = softmax(log_prior, axis=1), softmax(log_prior + scores, axis=1)

    def surprise(weight: float) -> float:
        ratios = np.exp(weight * hint)
        return float(np.log((before * ratios).sum(axis=1) / (after * ratios).sum(axis=1)).sum())

    return float(minimize_scalar(surprise, bounds=(0, 1), method="bounded", options={"xatol": 1e-2}).x)
