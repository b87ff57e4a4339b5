"""The temperature that makes a model's confidence the chance of being right, from out-of-fold predictions."""

import logging

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.engine.saved_model.trained import TrainedModel
from crowdbench.userdata.fit.corrected import vote_likelihood

FEWEST_CHECKED = 50
"""With fewer items that have a second label or a true one, the annotators' errors cannot be estimated."""
TEMPERATURES = (0.1, 100.0)
log = logging.getLogger(__name__)


def _errors_show(crowd: Annotations, gold: Ints | None) -> bool:
    sources = crowd.labels_per_item() + (0 if gold is None else gold >= 0)
    return bool((sources > 1).sum() >= FEWEST_CHECKED)


def fit_temperature(predicted: Floats, crowd: Annotations, gold: Ints | None) -> float:
    """The T under which probabilities in proportion to `predicted` ** (1 / T) make the labels likeliest.

    Taking the votes for the truth would count the annotators' mistakes against the model, and leave it too
    modest. So the votes are evidence of the class, as strong as Dawid-Skene finds them.
    """
    evidence = vote_likelihood(crowd, gold) if _errors_show(crowd, gold) else crowd.vote_shares()
    if gold is not None:
        evidence = np.where(gold[:, None] >= 0, gold[:, None] == np.arange(crowd.num_classes), evidence)
    labelled = crowd.labels_per_item() > 0
    logits = np.log(predicted[labelled].clip(min=np.finfo(np.float32).tiny))

    def surprise(log_temperature: float) -> float:
        tempered = log_softmax(logits / np.exp(log_temperature), axis=1)
        # The prior keeps a few items that are all right from making the model certain.
        return float(log_temperature**2 - logsumexp(tempered, b=evidence[labelled], axis=1).sum())

    return float(np.exp(minimize_scalar(surprise, bounds=np.log(TEMPERATURES), method="bounded").x))


def calibrate(model: TrainedModel, predicted: Floats, crowd: Annotations, gold: Ints | None) -> None:
    """Give the model the temperature of its method's out-of-fold predictions."""
    temperature = fit_temperature(predicted, crowd, gold)
    model.description = model.description.model_copy(update={"temperature": temperature})
    target = (
        "the true class, as far as the labels reveal it"
        if _errors_show(crowd, gold)
        else "an annotator's label, since too few items have a second one to show their errors"
    )
    log.info(f"The confidence is calibrated to {target} (temperature {temperature:.2f}).")
