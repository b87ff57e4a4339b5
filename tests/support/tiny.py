"""Methods on tiny problems, built the way that a run builds them."""

import numpy as np
import torch

from crowdbench import Annotations
from crowdbench.core.settings.shared import TrainSettings
from crowdbench.engine.plugins.registry import load_method
from crowdbench.engine.training.batches import Inputs, TrainingData
from crowdbench.engine.training.checkpoint import Checkpoints, History
from crowdbench.engine.training.loop import Training


def random_crowd(seed=0, items=12, annotators=5, classes=3):
    """Every item has a label, and so does every annotator but the last."""
    rng = np.random.default_rng(seed)
    seen = rng.random((items, annotators)) < 0.4
    seen[np.arange(items), np.arange(items) % (annotators - 1)] = True
    seen[:, -1] = False
    return Annotations(*seen.nonzero(), rng.integers(classes, size=seen.sum()), items, annotators, classes)


def dense(crowd):
    """(items, annotators) labels, -1 where there is none."""
    matrix = torch.full((crowd.num_items, crowd.num_annotators), -1)
    matrix[crowd.items.tolist(), crowd.annotators.tolist()] = torch.tensor(crowd.labels)
    return matrix


def start(name, crowd, inputs=None, config=None, device="cpu", **settings):
    """The training, and one batch of all its items in order."""
    inputs = np.random.default_rng(1).normal(size=(crowd.num_items, 4)) if inputs is None else inputs
    inputs, rows = (
        Inputs(inputs, torch.device(device), 0.0 if inputs.ndim == 2 else 128.0, 64.0),
        np.arange(len(inputs)),
    )
    settings = TrainSettings(**{"hidden": 6} | settings)
    data = TrainingData(crowd, inputs, rows)
    method = load_method(name).cls if isinstance(name, str) else name
    training = Training(method, config or {}, settings, data, seed=0)
    return training, next(data.batches(rows, len(rows)))


def assert_resumes(folder, method, **settings):
    """From a checkpoint after any epoch, the losses and predictions go on as in an unbroken run."""

    def outputs(training, epoch):
        return training.run_epoch(epoch), training.predict(training._data.inputs).tolist()

    training, unbroken = start(method, random_crowd(), **settings)[0], []
    stops = [Checkpoints(folder / str(epoch), "run", every=0) for epoch in range(training.settings.epochs)]
    for epoch, stop in enumerate(stops):
        unbroken.append(outputs(training, epoch))
        stop.save_if_due(training, History(epoch + 1))
    for done, stop in enumerate(stops[:-1], 1):
        training = start(method, random_crowd(), **settings)[0]
        assert stop.restore(training).epochs == done
        assert [outputs(training, epoch) for epoch in range(done, len(stops))] == unbroken[done:]


def jitter(method):
    """Move all parameters off their symmetric starts, where a transposed matrix would go unnoticed."""
    generator = torch.Generator().manual_seed(2)
    with torch.no_grad():
        for parameter in method.parameters():
            parameter += 0.5 * torch.randn(parameter.shape, generator=generator)
    return method
