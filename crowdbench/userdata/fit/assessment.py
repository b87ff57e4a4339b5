"""All that a fit learns from its out-of-fold predictions: a calibration, scores, and what they mean."""

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Bools, Floats
from crowdbench.engine.saved_model.trained import TrainedModel
from crowdbench.userdata.fit.calibration import calibrate
from crowdbench.userdata.fit.fitting import PreparedFit
from crowdbench.userdata.fit.scores import VOTE, Scorer, answers_of
from crowdbench.userdata.fit.true_labels import random_sample

WORTH_BALANCING = 0.05
"""The gain in mean recall from which `--balanced` is pointed out."""


def assess(
    model: TrainedModel, held_out: Floats | None, fit: PreparedFit, *, balanced: bool
) -> tuple[Floats, pd.DataFrame | None, list[str]]:
    """Calibrate the model. Gives each item's probabilities, out of fold if it was in one, the scores and remarks."""
    predicted, scores, remarks = (
        np.full((fit.votes.num_items, fit.votes.num_classes), np.nan),
        None,
        list[str](),
    )
    if held_out is not None:
        sample = random_sample(held_out, fit.votes, fit.examples.gold, fit.examples.audited)
        calibration, predicted = calibrate(held_out, fit, sample)
        model.update(temperature=calibration.temperature, offsets=calibration.offsets)
        model.correction = calibration.correction
        scores, remarks = _score(predicted, fit, sample, balanced=balanced)
    if (unseen := np.isnan(predicted[:, 0])).any():
        predicted[unseen] = model.predict_calibrated(fit.data.train_inputs[unseen], fit.device)
    model.update(class_prior=tuple(_class_prior(predicted).tolist()))
    return predicted, scores, remarks


def _class_prior(predicted: Floats) -> Floats:
    """The mean of a model's probabilities, with one more item for each class so that none is 0."""
    sums: Floats = np.nansum(predicted, axis=0) + 1
    sums /= sums.sum()
    return sums


def _score(
    predicted: Floats, fit: PreparedFit, sample: Bools, *, balanced: bool
) -> tuple[pd.DataFrame, list[str]]:
    examples, seen = fit.examples, ~np.isnan(predicted[:, 0])
    scorer = Scorer(seen, fit.votes, examples.gold, examples.audited)
    answers = answers_of(predicted), answers_of(predicted, _class_prior(predicted))
    accurate, even = (scorer.table(found, examples.classes) for found in answers)

    remarks = []
    if examples.gold is not None and ((examples.gold >= 0) & seen & ~sample).any():
        remarks.append(
            "The items with a true label differ from the others, as if they had been chosen. Scores on them do not "
            "hold for new items; those on an audit would."
        )
    if not any(map(scorer.beat_guessing, answers)):
        remarks.append("The model is not significantly better than always answering the commonest class.")
    elif (
        VOTE in even.index
        and not balanced
        and even["mean_recall"][VOTE] > accurate["mean_recall"][VOTE] + WORTH_BALANCING
    ):
        remarks.append(
            f"With --balanced, the mean recall on the {VOTE} would be {even['mean_recall'][VOTE]:.1%}, and the "
            f"score {even['score'][VOTE]:.1%}."
        )
    return even if balanced else accurate, remarks
