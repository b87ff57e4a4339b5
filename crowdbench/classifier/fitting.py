"""Trains a method to its last epoch, and keeps the model."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import torch
from rich.console import Console
from rich.progress import track

from crowdbench.base.errors import InputError
from crowdbench.base.wording import counted
from crowdbench.classifier.choosing import Recipe
from crowdbench.classifier.corrected import corrected_beliefs
from crowdbench.classifier.examples import Examples
from crowdbench.crowd.annotations import Floats
from crowdbench.inputs.prepare import Prepared, prepare_in_memory
from crowdbench.model.capture import capture_model
from crowdbench.model.trained import TrainedModel
from crowdbench.run.job.ready import Ready
from crowdbench.run.job.split import draw_split
from crowdbench.training.loop import Training
from crowdbench.training.randomness import own_randomness

log = logging.getLogger(__name__)


def prepare_examples(
    examples: Examples, recipes: Sequence[Recipe], device: str
) -> tuple[Prepared, tuple[int, ...]]:
    """The data for recipes that share their inputs and backbone, and the shape of one item as it is read."""
    if len(examples.classes) < 2:
        raise InputError("The labels have one class only, so there is nothing to learn.")
    settings = recipes[0].settings
    unlabelled = any(recipe.method.cls.uses_unlabelled for recipe in recipes)
    with own_randomness():
        dataset = examples.read(settings.data, unlabelled)
        flat = settings.train.backbone == "mlp"
        data = prepare_in_memory(dataset, settings.data, flat=flat, device=device, unlabelled=unlabelled)
    return data, dataset.train_inputs.shape[1:]


@torch.enable_grad()
def train(recipe: Recipe, ready: Ready, seed: int, title: str) -> Training:
    """The method after its last epoch. It seeds the global generators, so call it within `own_randomness`."""
    settings = recipe.settings
    training = ready.start(recipe.method.cls, settings.config, settings.training, seed)
    console = Console(stderr=True)
    live = console.is_terminal and log.isEnabledFor(logging.INFO)
    for epoch in track(
        range(settings.training.epochs), title, console=console, transient=True, disable=not live
    ):
        training.run_epoch(epoch)
    return training


def fit_model(
    recipe: Recipe, examples: Examples, seed: int, device: str
) -> tuple[TrainedModel, Callable[[], Floats]]:
    """The model, and a function that gives (items, classes) the corrected beliefs about the examples."""
    method, settings, epochs = recipe.method, recipe.settings, recipe.settings.training.epochs
    data, raw_shape = prepare_examples(examples, [recipe], device)
    ready = Ready(data, draw_split(data, settings.crowd, seed), torch.device(device))
    items = len(ready.split.train_items)
    log.info(f"Fitting {method.name} on {counted(items, 'item')} for {counted(epochs, 'epoch')}.")
    with own_randomness():
        training = train(recipe, ready, seed, method.name)
        model = capture_model(
            training,
            method,
            data,
            config=settings.config,
            data=settings.data,
            preset=recipe.preset,
            changed=recipe.changed,
            classes=examples.classes,
            columns=examples.columns,
            raw_shape=raw_shape,
        )

    if data.test_inputs is not None:
        right = model.predict_prepared(data.test_inputs, device).argmax(axis=1) == data.test_labels
        log.info(
            f"It is right on {right.sum():,} of the {counted(len(right), 'item')} with a true label and no "
            f"crowd labels ({right.mean():.2%})."
        )
    predicted = model.predict_prepared(data.train_inputs, device)
    return model, partial(
        corrected_beliefs, ready.split.annotations, predicted, examples.gold, examples.classes
    )
