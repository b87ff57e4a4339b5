"""Out-of-fold predictions: each item's come from a model that saw none of its labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from crowdbench.classifier.choosing import Recipe, choose_recipe
from crowdbench.classifier.examples import Examples
from crowdbench.classifier.fitting import prepare_examples, train
from crowdbench.crowd.annotations import Floats
from crowdbench.inputs.prepare import Prepared
from crowdbench.own.dataset import FileDataset
from crowdbench.run.job.ready import Ready
from crowdbench.run.job.split import draw_split
from crowdbench.training.devices import available_devices, check_device
from crowdbench.training.randomness import own_randomness


def predict_folds(recipe: Recipe, data: Prepared, folds: int, seed: int, device: str) -> Floats:
    """(items, classes) probabilities; NaN for an item without labels. The folds depend on the seed alone."""
    predicted = np.full((len(data.train_inputs), len(data.class_names)), np.nan)
    for fold in range(folds):
        split = draw_split(data, recipe.settings.crowd, seed, fold=(fold, folds))
        ready = Ready(data, split, torch.device(device))
        with own_randomness():
            training = train(recipe, ready, seed, f"{recipe.method.name}, fold {fold + 1} of {folds}")
            predicted[split.held_items] = training.predict(ready.train_inputs, split.held_items)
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
    return predict_folds(recipe, prepare_examples(examples, [recipe], device)[0], folds, seed, device)
