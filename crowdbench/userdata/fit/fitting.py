"""Trains a method to its last epoch, and keeps the model."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from rich.console import Console
from rich.progress import track

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted
from crowdbench.engine.features.prepare import Prepared, prepare_in_memory
from crowdbench.engine.saved_model.capture import capture_model
from crowdbench.engine.saved_model.trained import TrainedModel
from crowdbench.engine.training.loop import Training
from crowdbench.engine.training.prepared_run import PreparedRun
from crowdbench.engine.training.randomness import own_randomness
from crowdbench.engine.training.split import draw_split
from crowdbench.userdata.fit.examples import Examples
from crowdbench.userdata.fit.recipe import Recipe

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class PreparedFit:
    """The examples made ready once, for all the folds and methods of a fit."""

    examples: Examples
    data: Prepared
    raw_shape: tuple[int, ...]
    """Of one item as it is read."""
    seed: int
    device: str

    def ready(self, recipe: Recipe, fold: tuple[int, int] | None = None) -> PreparedRun:
        """The folds depend on the seed, and not on the method."""
        split = draw_split(self.data, recipe.settings.crowd, self.seed, fold=fold)
        return PreparedRun(self.data, split, torch.device(self.device))

    def crowd(self, recipe: Recipe) -> Annotations:
        """The labels that are trained on, which a setting may have thinned."""
        return self.ready(recipe).split.annotations


def set_up(examples: Examples, recipes: Sequence[Recipe], seed: int, device: str) -> PreparedFit:
    """For recipes that share their inputs and their backbone."""
    if len(examples.classes) < 2:
        raise InputError("The labels have one class only, so there is nothing to learn.")
    settings = recipes[0].settings
    unlabelled = any(recipe.method.cls.uses_unlabelled for recipe in recipes)
    with own_randomness():
        dataset = examples.read(settings.data, unlabelled)
        flat = settings.train.backbone == "mlp"
        data = prepare_in_memory(dataset, settings.data, flat=flat, device=device, unlabelled=unlabelled)
    return PreparedFit(examples, data, dataset.train_inputs.shape[1:], seed, device)


def train(
    recipe: Recipe,
    ready: PreparedRun,
    seed: int,
    title: str,
    on_epoch: Callable[[int], None] = lambda _: None,
) -> Training:
    """The method after its last epoch. It seeds the global generators, so call it within `own_randomness`.

    `on_epoch` gets the count of epochs left, before each of them and during any first stages.
    """
    settings, console = recipe.settings.training, Console(stderr=True)
    live = console.is_terminal and log.isEnabledFor(logging.INFO)
    with torch.enable_grad():
        training = ready.start(recipe.method.cls, recipe.settings.config, settings, seed)
        for epoch in track(range(settings.epochs), title, console=console, transient=True, disable=not live):
            for _ in training.run_stages():
                on_epoch(settings.epochs - epoch)
            on_epoch(settings.epochs - epoch)
            training.run_epoch(epoch)
    return training


def fit_model(recipe: Recipe, bench: PreparedFit) -> TrainedModel:
    """Train on every labelled item."""
    method, settings, data, ready = recipe.method, recipe.settings, bench.data, bench.ready(recipe)
    items, epochs = len(ready.split.train_items), settings.training.epochs
    log.info(f"Fitting {method.name} on {counted(items, 'item')} for {counted(epochs, 'epoch')}.")
    with own_randomness():
        model = capture_model(
            train(recipe, ready, bench.seed, method.name),
            method,
            data,
            config=settings.config,
            data=settings.data,
            preset=recipe.preset,
            changed=recipe.changed,
            classes=bench.examples.classes,
            columns=bench.examples.columns,
            raw_shape=bench.raw_shape,
        )

    if data.test_inputs is not None:
        right = model.predict_prepared(data.test_inputs, bench.device).argmax(axis=1) == data.test_labels
        log.info(
            f"It is right on {right.sum():,} of the {counted(len(right), 'item')} with a true label and no "
            f"crowd labels ({right.mean():.2%})."
        )
    return model
