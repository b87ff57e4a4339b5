"""All that a fit learns from its out-of-fold predictions: a calibration, scores, and what they mean."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Floats
from crowdbench.engine.saved_model.calibration import Calibration
from crowdbench.userdata.fit.calibration import calibrate
from crowdbench.userdata.fit.fitting import PreparedFit
from crowdbench.userdata.fit.scores import VOTE, Scorer, answers_of
from crowdbench.userdata.fit.true_labels import random_sample

WORTH_BALANCING = 0.05
"""The gain in mean recall from which `--balanced` is pointed out."""


@dataclass(frozen=True, eq=False)
class Assessment:
    calibration: Calibration
    predicted: Floats
    """(items, classes) calibrated, and NaN for an item that was in no fold."""
    scores: pd.DataFrame
    remarks: list[str]


def class_prior(predicted: Floats) -> Floats:
    """The mean of a model's probabilities, with one more item for each class so that none is 0."""
    sums: Floats = np.nansum(predicted, axis=0) + 1
    sums /= sums.sum()
    return sums


def assess(held_out: Floats, fit: PreparedFit, *, balanced: bool) -> Assessment:
    examples, seen = fit.examples, ~np.isnan(held_out[:, 0])
    sample = random_sample(held_out, fit.votes, examples.gold, examples.audited)
    calibration, predicted = calibrate(held_out, fit, sample)
    scorer = Scorer(seen, fit.votes, examples.gold, examples.audited)
    answers = answers_of(predicted), answers_of(predicted, class_prior(predicted))
    accurate, even = (scorer.table(found, examples.classes) for found in answers)

    remarks = []
    if examples.gold is not None and ((examples.gold >= 0) & seen & ~sample).any():
        remarks.append(
            "The items with a true label differ from the others, as if they had been chosen. Scores on them do not "
            "hold for new items; those on an audit would."
        )
    if not any(map(scorer.beat_guessing, answers)):
        remarks.append("The model is not significantly better than always answering the commonest class.")
    elif not balanced and even["mean_recall"][VOTE] > accurate["mean_recall"][VOTE] + WORTH_BALANCING:
        remarks.append(
            f"With --balanced, the mean recall on the {VOTE} would be {even['mean_recall'][VOTE]:.1%}, and the "
            f"score {even['score'][VOTE]:.1%}."
        )
    return Assessment(calibration, predicted, even if balanced else accurate, remarks)
