"""Trains a method to its last epoch, and keeps the model."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.crowds.consensus import find_consensus
from crowdbench.core.settings.shared import CrowdSettings
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.memory import physical_memory
from crowdbench.core.util.progress import progress
from crowdbench.core.util.wording import counted
from crowdbench.engine.features.prepare import Prepared, prepare_in_memory
from crowdbench.engine.saved_model.capture import capture_model
from crowdbench.engine.saved_model.trained import TrainedModel
from crowdbench.engine.training.loop import Training
from crowdbench.engine.training.prepared_run import PreparedRun
from crowdbench.engine.training.randomness import own_randomness
from crowdbench.engine.training.split import draw_split
from crowdbench.userdata.audit import check_random
from crowdbench.userdata.fit.examples import Examples
from crowdbench.userdata.fit.recipe import Recipe
from crowdbench.userdata.fit.true_labels import with_true_labels

BYTES_PER_CELL = 80
"""Votes, predictions and scores make about ten tables of items × classes at once."""
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class PreparedFit:
    """The examples made ready once, for all the folds and methods of a fit."""

    examples: Examples
    data: Prepared
    raw_shape: tuple[int, ...]
    """Of one item as it is read."""
    crowd: CrowdSettings
    seed: int
    device: str

    @cached_property
    def votes(self) -> Annotations:
        """The crowd's labels, which a setting may have thinned."""
        return draw_split(self.data, self.crowd, self.seed).annotations

    @cached_property
    def _taught(self) -> Prepared:
        return replace(self.data, annotations=with_true_labels(self.votes, self.examples.gold))

    def run(self, fold: tuple[int, int] | None = None) -> PreparedRun:
        """The votes and the true labels of all items, or of all but a fold, which depends on the seed alone."""
        split = draw_split(self._taught, CrowdSettings(), self.seed, fold=fold)
        return PreparedRun(self._taught, split, torch.device(self.device))


def set_up(examples: Examples, recipes: Sequence[Recipe], seed: int, device: str) -> PreparedFit:
    """For recipes that share their inputs and their backbone."""
    if len(examples.classes) < 2:
        raise InputError("The labels have one class only, so there is nothing to learn.")
    items, classes = len(examples.item_ids), len(examples.classes)
    if (needed := BYTES_PER_CELL * items * classes) > physical_memory():
        raise InputError(
            f"A fit on {items:,} items with {classes:,} classes needs about {needed / 1e9:.0f} GB of memory, which "
            "is more than there is. Use fewer items or classes."
        )
    settings = recipes[0].settings
    unlabelled = any(recipe.method.cls.uses_unlabelled for recipe in recipes)
    with own_randomness():
        dataset = examples.read(settings.data, unlabelled)
        flat = settings.train.backbone == "mlp"
        data = prepare_in_memory(dataset, settings.data, flat=flat, device=device, unlabelled=unlabelled)
    if examples.audited is not None and examples.audited.any():
        assert data.annotations is not None
        voted = data.annotations.labels_per_item() > 0
        labels, confidence = find_consensus(data.annotations).labels(np.random.default_rng(0))
        check_random(labels[voted], confidence[voted], examples.audited[voted])
    return PreparedFit(examples, data, dataset.train_inputs.shape[1:], settings.crowd, seed, device)


def train(
    recipe: Recipe,
    run: PreparedRun,
    seed: int,
    title: str,
    on_epoch: Callable[[int], None] = lambda _: None,
) -> Training:
    """The method after its last epoch. It seeds the global generators, so call it within `own_randomness`.

    `on_epoch` gets the count of epochs left, before each of them and during any first stages.
    """
    settings = recipe.settings.training
    with torch.enable_grad(), progress(title, forecast=True) as report:
        training = run.start(recipe.method.cls, recipe.settings.config, settings, seed)
        for epoch in range(settings.epochs):
            for _ in training.run_stages():
                on_epoch(settings.epochs - epoch)
            on_epoch(settings.epochs - epoch)
            training.run_epoch(epoch)
            report(epoch + 1, settings.epochs)
    return training


def fit_model(recipe: Recipe, fit: PreparedFit) -> TrainedModel:
    """Train on every labelled item."""
    method, settings, run, gold = recipe.method, recipe.settings, fit.run(), fit.examples.gold
    known = "" if gold is None else f", {(gold >= 0).sum():,} of them with a true label"
    length = "" if method.cls.own_learner else f" for {counted(settings.training.epochs, 'epoch')}"
    log.info(f"Fitting {method.name}{length} on {counted(len(run.split.train_items), 'item')}{known}.")
    with own_randomness():
        return capture_model(
            train(recipe, run, fit.seed, method.name),
            method,
            fit.data,
            config=settings.config,
            data=settings.data,
            preset=recipe.preset,
            changed=recipe.changed,
            classes=fit.examples.classes,
            columns=fit.examples.columns,
            raw_shape=fit.raw_shape,
        )
