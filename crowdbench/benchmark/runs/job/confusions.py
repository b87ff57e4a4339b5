"""A method's confusion matrices, and their summary beside those of a simulated crowd."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from crowdbench.benchmark.store.records import Confusions, GroupConfusions
from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.crowds.simulation.simulate import describe_group, group_of
from crowdbench.core.settings.shared import Group
from crowdbench.engine.training.loop import Training

MOST_CLASSES = 20
MOST_CELLS = 10**7
"""Past either, a result has no summary: it could not be read in a figure, or the matrices are costly."""
log = logging.getLogger(__name__)


def estimated_confusions(training: Training) -> NDArray[np.float32] | None:
    """(annotators, true, given) after the last epoch. A faulty estimate does not cost the run its scores."""
    with torch.no_grad(), training.as_scored() as method:
        if (estimates := method.annotator_confusions()) is None:
            return None
        rates = estimates.detach().float().cpu().numpy().copy()
    task = training.task
    shape = task.num_annotators, task.num_classes, task.num_classes
    if rates.shape == shape and rates.min() >= 0 and np.allclose(rates.sum(axis=2), 1, atol=1e-3):
        return rates[training.pool]
    log.warning(
        "Ignored %s.annotator_confusions, which must give the shape %s and rows of probabilities.",
        *(type(method).__name__, shape),
    )
    return None


def has_summary(crowd: Annotations) -> bool:
    return crowd.num_classes <= MOST_CLASSES and crowd.num_annotators * crowd.num_classes**2 <= MOST_CELLS


def summarise_confusions(
    estimates: NDArray[Any], crowd: Annotations, truth: Ints, groups: Sequence[Group], names: Sequence[str]
) -> Confusions:
    workloads, classes, summaries = crowd.workloads(), crowd.num_classes, []
    membership = group_of(np.arange(crowd.num_annotators), groups)
    cells = truth[crowd.items] * classes + crowd.labels
    for number, group in enumerate(groups):
        members = membership == number
        counts = np.bincount(cells[members[crowd.annotators]], minlength=classes**2).reshape(classes, classes)
        with np.errstate(invalid="ignore"):
            true = counts / counts.sum(axis=1, keepdims=True)
            estimated = np.tensordot(workloads[members], estimates[members], axes=1) / counts.sum()
        summaries.append(GroupConfusions.of(describe_group(group), int(counts.sum()), true, estimated))
    return Confusions(class_names=list(names), groups=summaries)
