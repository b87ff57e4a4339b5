"""What a method shows after an epoch, checked for form and kept for comparison."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crowdbench.benchmark.check.subject import Failure
from crowdbench.engine.training.batches import Inputs
from crowdbench.engine.training.loop import Training

Outputs = dict[str, NDArray[Any]]
SHOWN_ITEMS = np.arange(24)


def _annotator_accuracy(training: Training) -> NDArray[Any]:
    if (estimates := training.method.annotator_accuracy()) is None:
        return np.empty(0)
    expected = (training.task.num_annotators,)
    if not isinstance(estimates, Tensor) or estimates.shape != expected:
        raise Failure(
            f"annotator_accuracy must return a tensor of shape (annotators,) = {expected}, or None."
        )
    # Nothing reads the estimate for an annotator without labels, so it may be NaN.
    read: NDArray[Any] = estimates.detach().numpy()[training.task.annotations.workloads() > 0]
    if not ((read >= 0) & (read <= 1 + 1e-5)).all():
        raise Failure("annotator_accuracy must lie from 0 to 1 for every annotator who gave a label.")
    return read


def _annotator_confusions(training: Training) -> NDArray[Any]:
    if (estimates := training.method.annotator_confusions()) is None:
        return np.empty(0)
    task = training.task
    expected = (task.num_annotators, task.num_classes, task.num_classes)
    if not isinstance(estimates, Tensor) or estimates.shape != expected:
        raise Failure(
            f"annotator_confusions must return a tensor of shape (annotators, true, given) = {expected}, or None."
        )
    read: NDArray[Any] = estimates.detach().numpy()[task.annotations.workloads() > 0]
    if not ((read >= 0).all() and np.allclose(read.sum(axis=2), 1, atol=1e-3)):
        raise Failure(
            "annotator_confusions must give, for each annotator who gave a label and each true class, "
            "probabilities that sum to 1 over the last axis."
        )
    return read


def _trusted_items(training: Training) -> NDArray[Any]:
    if (trusted := training.method.trusted_items()) is None:
        return np.empty(0)
    items, labels = trusted
    for values, count in ((items, training.task.num_items), (labels, training.task.num_classes)):
        whole = isinstance(values, Tensor) and not values.is_floating_point() and values.dtype != torch.bool
        if not (whole and values.shape == (len(items),) and ((values >= 0) & (values < count)).all()):
            raise Failure(
                "trusted_items must return two integer tensors of one length, "
                "the items' numbers in the task and their classes, or None."
            )
    return np.stack([items.numpy(), labels.numpy()])


def next_outputs(training: Training, test: Inputs, epoch: int) -> Outputs:
    """Train this epoch, and ask the method for all that a run would record."""
    loss, predictions = training.run_epoch(epoch), training.predict(test, SHOWN_ITEMS)
    outputs = {"predictions": predictions, "loss": np.array(loss), "log": np.array(repr(training.logged))}
    with torch.no_grad():
        outputs["trusted_items"] = _trusted_items(training)
        with training.as_scored():
            outputs["annotator_accuracy"] = _annotator_accuracy(training)
            outputs["annotator_confusions"] = _annotator_confusions(training)
    return outputs


def curve(training: Training, test: Inputs, first_epoch: int = 0) -> list[Outputs]:
    return [next_outputs(training, test, epoch) for epoch in range(first_epoch, training.settings.epochs)]


def first_difference(one: list[Outputs], other: list[Outputs], first_epoch: int = 0) -> str | None:
    """Where two curves part, in words. They must agree to the last bit, since training amplifies any gap."""
    for number, (ours, theirs) in enumerate(zip(one, other, strict=True), first_epoch + 1):
        for name in ours:
            if not np.array_equal(ours[name], theirs[name]):
                return f"the {name} of epoch {number}"
    return None
