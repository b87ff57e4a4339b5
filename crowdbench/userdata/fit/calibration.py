"""Calibrates a model on out-of-fold predictions, so that its confidence is the chance of being right."""

import logging

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

from crowdbench.core.crowds.annotations import Annotations, Bools, Floats, Ints
from crowdbench.core.util.wording import counted
from crowdbench.engine.saved_model.calibration import CLEAR_GAIN, TEMPERATURES, Calibration, features_of
from crowdbench.userdata.fit.corrected import vote_likelihood
from crowdbench.userdata.fit.fitting import PreparedFit
from crowdbench.userdata.fit.true_labels import FEWEST_TRUE_LABELS, learn_from_sample

FEWEST_CHECKED = 50
"""With fewer items that have a second label or a true one, the annotators' errors cannot be estimated."""
DOMINANT = 0.8
"""Below this proportion of the commonest class, uneven votes are as often the crowd's bias as the truth."""
MOST_ITEMS = 20_000
PARTS = 5
log = logging.getLogger(__name__)


def _errors_show(votes: Annotations, gold: Ints | None) -> bool:
    sources = votes.labels_per_item() + (0 if gold is None else gold >= 0)
    return bool((sources > 1).sum() >= FEWEST_CHECKED)


def learn_from_votes(predicted: Floats, votes: Annotations, gold: Ints | None) -> Calibration:
    """The temperature that makes the labels likeliest; where one class dominates, also a power of the prior.

    Taking the votes for the truth would count the annotators' mistakes against the model, and leave it too
    modest. So the votes are evidence of the class, as strong as the consensus finds them.
    """
    evidence = vote_likelihood(votes, gold) if _errors_show(votes, gold) else votes.vote_shares()
    if gold is not None:
        evidence = np.where(gold[:, None] >= 0, gold[:, None] == np.arange(votes.num_classes), evidence)
    seen = np.flatnonzero(~np.isnan(predicted[:, 0]))
    seen = seen[:: len(seen) // MOST_ITEMS + 1]
    logits, evidence = Calibration().logits(predicted[seen]), evidence[seen]
    winners = votes.majority_vote(np.random.default_rng(0))
    prior = (np.bincount(winners[winners >= 0], minlength=votes.num_classes) + 1) / (winners >= 0).sum()

    def surprise(values: Floats) -> float:
        log_temperature, power = values
        tempered = log_softmax(logits / np.exp(log_temperature) + power * np.log(prior), axis=1)
        # The first term keeps a few items that are all right from making the model certain.
        return float(values @ values - logsumexp(tempered, b=evidence, axis=1).sum())

    best = minimize(surprise, [0.0, 0.0], bounds=[np.log(TEMPERATURES), (0, 0)], tol=1e-7)
    if prior.max() >= DOMINANT:
        shifted = minimize(surprise, best.x, bounds=[np.log(TEMPERATURES), (None, None)], tol=1e-7)
        if best.fun - shifted.fun > CLEAR_GAIN:
            return Calibration(float(np.exp(shifted.x[0])), tuple((shifted.x[1] * np.log(prior)).tolist()))
    return Calibration(float(np.exp(best.x[0])))


def calibrate(predicted: Floats, fit: PreparedFit, sample: Bools) -> tuple[Calibration, Floats]:
    """The model's calibration, and the out-of-fold predictions as it would make them.

    `sample` marks the true labels that are a random sample. None of them has a part in its own item's
    prediction, so scores on them stay honest.
    """
    gold, inputs = fit.examples.gold, features_of(fit.data.train_inputs)
    start = learn_from_votes(predicted, fit.votes, gold)
    if gold is None or len(rows := np.flatnonzero(sample)) < FEWEST_TRUE_LABELS:
        target = (
            "the true class, as far as the labels reveal it"
            if _errors_show(fit.votes, gold)
            else f"an annotator's label, since fewer than {FEWEST_CHECKED} items have a second one to show their errors"
        )
        log.info(f"The confidence is calibrated to {target} (temperature {start.temperature:.2f}).")
        return start, start.apply(predicted, inputs)

    def learn(items: Ints) -> Calibration:
        return learn_from_sample(predicted[items], inputs[items], gold[items], start)

    calibration = learn(rows)
    calibrated = calibration.apply(predicted, inputs)
    log.info(f"The confidence is calibrated on the votes and on {counted(len(rows), 'true label')}.")
    if calibration.correction is not None:
        log.info("They show mistakes that the model took over from the crowd, and it is corrected for those.")
        for part in np.array_split(np.random.default_rng(0).permutation(rows), PARTS):
            calibrated[part] = learn(np.setdiff1d(rows, part)).apply(predicted[part], inputs[part])
    return calibration, calibrated
