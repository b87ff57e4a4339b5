"""Out-of-fold predictions: each item's come from a model that saw none of its labels."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from crowdbench.core.crowds.annotations import Floats
from crowdbench.engine.training.devices import available_devices, check_device
from crowdbench.engine.training.randomness import own_randomness
from crowdbench.userdata.fit.examples import Examples
from crowdbench.userdata.fit.fitting import PreparedFit, set_up, train
from crowdbench.userdata.fit.recipe import Recipe, choose_recipe
from crowdbench.userdata.item_files.dataset import FileDataset


def predict_folds(
    recipe: Recipe, bench: PreparedFit, folds: int, on_epoch: Callable[[int], None] = lambda _: None
) -> Floats:
    """(items, classes) probabilities; NaN for an item without labels. `on_epoch` gets the epochs left in all folds."""
    predicted = np.full((len(bench.data.train_inputs), len(bench.data.class_names)), np.nan)

    def count(left: int) -> None:
        on_epoch(left + (folds - 1 - fold) * recipe.settings.training.epochs)

    for fold in range(folds):
        ready, title = bench.ready(recipe, (fold, folds)), f"{recipe.method.name}, fold {fold + 1} of {folds}"
        held = ready.split.held_items
        with own_randomness():
            training = train(recipe, ready, bench.seed, title, count)
            predicted[held] = training.predict(ready.train_inputs, held)
    predicted /= predicted.sum(axis=1, keepdims=True)
    return predicted


def out_of_fold(
    source: Examples | FileDataset,
    method: str | type | None = None,
    *,
    folds: int = 5,
    seed: int = 0,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | None = None,
) -> Floats:
    """(items, classes) probabilities, in the order of the examples' `item_ids` and `classes`.

    The method and its settings are chosen as for a fit. It raises `Diverged` if a fold's training does.
    """
    examples = Examples.from_files(source) if isinstance(source, FileDataset) else source
    device = available_devices()[0] if device is None else check_device(device)
    recipe = choose_recipe(examples, method, None, preset, settings or {}, device)
    return predict_folds(recipe, set_up(examples, [recipe], seed, device), folds)
