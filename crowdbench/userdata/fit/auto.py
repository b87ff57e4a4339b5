"""`auto`: cross-validates a short list from the leaderboard, and trains the method that the verdict names."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from time import monotonic

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Floats
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted
from crowdbench.engine.saved_model.trained import TrainedModel
from crowdbench.engine.training.loop import BadPrediction, Diverged
from crowdbench.userdata.fit.fitting import PreparedFit, fit_model
from crowdbench.userdata.fit.folds import FEWEST_ITEMS, predict_folds
from crowdbench.userdata.fit.recipe import Recipe
from crowdbench.userdata.fit.scores import CROWD, Scorer, answers_of
from crowdbench.userdata.fit.true_labels import random_sample
from crowdbench.userdata.fit.verdict import Judge, Verdict

PACE_EPOCHS = 5
"""A method's pace is the median time of this many latest epochs, so that one slow epoch does not cut it."""
FAILURES = (Diverged, BadPrediction, InputError)
"""An `InputError` is a method's refusal of the data, such as of too many annotators."""
log = logging.getLogger(__name__)


class _OutOfTime(Exception):
    pass


class _Budget:
    """Shares out a time limit, and keeps back enough for the last training, whichever method that is."""

    def __init__(self, seconds: float | None, folds: int) -> None:
        import_module("torch._dynamo")  # The optimisers need it, and it would make the first fold seem slow.
        self._end, self._folds, self._reserve = monotonic() + (seconds or math.inf), folds, 0.0

    def start(self) -> None:
        self._started = monotonic()
        self._reached: dict[int, float] = {}

    def check(self, epochs_left: int) -> None:
        """Give up as soon as a few epochs show that the rest will not fit, to leave time for a cheaper method."""
        now = monotonic()
        self._reached.setdefault(epochs_left, now)
        paces = np.diff(list(self._reached.values())[-PACE_EPOCHS - 1 :])
        cost = now - self._started + (epochs_left * np.median(paces) if len(paces) == PACE_EPOCHS else 0)
        if self._started + cost + self._reserve_with(cost) > self._end:
            raise _OutOfTime

    def finish(self) -> None:
        self._reserve = self._reserve_with(monotonic() - self._started)

    def _reserve_with(self, cost: float) -> float:
        # Over k folds, each item is trained on k - 1 times.
        return max(self._reserve, cost / (self._folds - 1))


@dataclass(frozen=True)
class Choice:
    model: TrainedModel
    predicted: Floats | None
    """Out of fold, unless the method was chosen without a comparison."""
    candidates: pd.DataFrame
    reason: str


def _compare(
    recipes: Sequence[Recipe], fit: PreparedFit, folds: int, time_limit: float | None
) -> tuple[dict[str, Floats], dict[str, str]]:
    """The out-of-fold predictions of the methods that finished, and what became of the others."""
    # This refuses too many folds, which would otherwise pass for each method's failure.
    fit.run((0, folds))
    predicted, lost, budget = {}, {}, _Budget(time_limit, folds)
    for recipe in recipes:
        name = recipe.method.name
        log.info(f"Cross-validating {name} over {folds} folds.")
        budget.start()
        try:
            predicted[name] = predict_folds(recipe, fit, folds, budget.check)
        except _OutOfTime:
            lost[name] = "cut by the time limit"
        except FAILURES as error:
            lost[name] = f"failed: {str(error).rstrip('.')}"
        else:
            budget.finish()
    return predicted, lost


def fit_auto(recipes: Sequence[Recipe], fit: PreparedFit, folds: int, time_limit: float | None) -> Choice:
    """The first of the recipes is trained unless another is clearly better, or if nothing can be compared."""
    by_name, votes, examples = {recipe.method.name: recipe for recipe in recipes}, fit.votes, fit.examples
    predicted: dict[str, Floats]
    if (items := len(fit.run().split.train_items)) < FEWEST_ITEMS:
        predicted, lost = {}, dict.fromkeys(by_name, f"not tried on only {counted(items, 'item')}")
    else:
        predicted, lost = _compare(recipes, fit, folds, time_limit)

    gold = examples.gold
    if gold is not None and predicted:
        # On true labels that were chosen where the crowd is wrong, the worse method may well do better.
        gold = np.where(
            random_sample(next(iter(predicted.values())), votes, gold, examples.audited), gold, -1
        )
    unscored = Verdict(
        recipes[0].method.name, "No method could be compared, so it has no score and is not calibrated."
    )
    while True:
        left = {name: predicted[name] for name in by_name if name not in lost}
        verdict = Judge(left, votes, gold).verdict() if left else unscored
        try:
            model = fit_model(by_name[verdict.method], fit)
            break
        except FAILURES as error:
            if not left:
                raise
            lost[verdict.method] = f"failed on all the items: {str(error).rstrip('.')}"

    for name, fate in lost.items():
        log.warning(f"{name} is out of the comparison ({fate}).")
    scorer = Scorer(votes.labels_per_item() > 0, votes)
    scores = {
        name: scorer.table(answers_of(found), examples.classes)["score"][CROWD]
        for name, found in predicted.items()
    }
    fates = dict.fromkeys(by_name, "compared") | {verdict.method: "chosen"} | lost
    candidates = pd.DataFrame(
        {"agreement": pd.Series(scores, index=list(by_name), dtype=float), "outcome": fates}
    )
    reason = f"Chose {verdict.method}. {verdict.reason}"
    return Choice(model, left.get(verdict.method), candidates, reason)
