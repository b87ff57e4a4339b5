"""Calibrates a model on out-of-fold predictions, so that its confidence is the chance of being right."""

import logging

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.core.util.wording import counted
from crowdbench.engine.saved_model.calibration import TEMPERATURES, Calibration, features_of, log_of
from crowdbench.userdata.fit.corrected import vote_likelihood
from crowdbench.userdata.fit.fitting import PreparedFit
from crowdbench.userdata.fit.true_labels import FEWEST_TRUE_LABELS, learn_from_sample

FEWEST_CHECKED = 50
"""With fewer items that have a second label or a true one, the annotators' errors cannot be estimated."""
PARTS = 5
log = logging.getLogger(__name__)


def _errors_show(votes: Annotations, gold: Ints | None) -> bool:
    sources = votes.labels_per_item() + (0 if gold is None else gold >= 0)
    return bool((sources > 1).sum() >= FEWEST_CHECKED)


def fit_temperature(predicted: Floats, votes: Annotations, gold: Ints | None) -> float:
    """The T under which probabilities in proportion to `predicted` ** (1 / T) make the labels likeliest.

    Taking the votes for the truth would count the annotators' mistakes against the model, and leave it too
    modest. So the votes are evidence of the class, as strong as the consensus finds them.
    """
    evidence = vote_likelihood(votes, gold) if _errors_show(votes, gold) else votes.vote_shares()
    if gold is not None:
        evidence = np.where(gold[:, None] >= 0, gold[:, None] == np.arange(votes.num_classes), evidence)
    seen = ~np.isnan(predicted[:, 0])
    logits, evidence = log_of(predicted[seen]), evidence[seen]

    def surprise(log_temperature: float) -> float:
        tempered = log_softmax(logits / np.exp(log_temperature), axis=1)
        # The prior keeps a few items that are all right from making the model certain.
        return float(log_temperature**2 - logsumexp(tempered, b=evidence, axis=1).sum())

    best = minimize_scalar(surprise, bounds=np.log(TEMPERATURES), method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x))


def calibrate(predicted: Floats, fit: PreparedFit, sample: NDArray[np.bool_]) -> tuple[Calibration, Floats]:
    """The model's calibration, and the out-of-fold predictions as it would make them.

    `sample` marks the true labels that are a random sample. None of them has a part in its own item's
    prediction, so scores on them stay honest.
    """
    gold, inputs = fit.examples.gold, features_of(fit.data.train_inputs)
    start = Calibration(fit_temperature(predicted, fit.votes, gold))
    if gold is None or len(rows := np.flatnonzero(sample)) < FEWEST_TRUE_LABELS:
        target = (
            "the true class, as far as the labels reveal it"
            if _errors_show(fit.votes, gold)
            else "an annotator's label, since too few items have a second one to show their errors"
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
