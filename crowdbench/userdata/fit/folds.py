"""Out-of-fold predictions: each item's come from a model that saw none of its labels."""

from collections.abc import Callable

import numpy as np

from crowdbench.core.crowds.annotations import Floats
from crowdbench.engine.training.devices import available_devices, check_device
from crowdbench.engine.training.randomness import own_randomness
from crowdbench.userdata.fit.examples import Examples
from crowdbench.userdata.fit.fitting import PreparedFit, set_up, train
from crowdbench.userdata.fit.recipe import Recipe, choose_recipes

FOLDS = 3
FEWEST_ITEMS = 20
"""Scores on fewer would say nothing."""
PLENTY = 10_000
"""So many held-out items give a score to within one point."""


def predict_folds(
    recipe: Recipe,
    fit: PreparedFit,
    folds: int,
    on_epoch: Callable[[int], None] = lambda _: None,
    *,
    enough: int | None = None,
) -> Floats:
    """(items, classes) probabilities; NaN for an item without labels, or left over once `enough` have one.

    `on_epoch` gets the epochs left in all folds.
    """
    predicted = np.full((len(fit.data.train_inputs), len(fit.data.class_names)), np.nan)

    def count(left: int) -> None:
        on_epoch(left + (folds - 1 - fold) * recipe.settings.training.epochs)

    for fold in range(folds):
        run, title = fit.run((fold, folds)), f"{recipe.method.name}, fold {fold + 1} of {folds}"
        held = run.split.held_items
        with own_randomness():
            predicted[held] = train(recipe, run, fit.seed, title, count).predict(run.train_inputs, held)
        if enough and (fold + 1) * len(held) >= enough:
            break
    predicted /= predicted.sum(axis=1, keepdims=True)
    return predicted


def out_of_fold(examples: Examples, *, folds: int = 5, seed: int = 0, device: str | None = None) -> Floats:
    """(items, classes) the default method's probabilities. It raises `Diverged` if a fold's training does."""
    device = available_devices()[0] if device is None else check_device(device)
    recipes = choose_recipes(examples)
    return predict_folds(recipes[0], set_up(examples, recipes, seed, device), folds)
