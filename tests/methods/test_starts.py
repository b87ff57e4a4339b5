"""Where the annotators' matrices start, and what that means for stored runs."""

import numpy as np
import pytest
import torch

from crowdbench import Annotations, InputError
from crowdbench.engine.training.checkpoint import Checkpoints, History
from crowdbench_methods.crowd_layer import CrowdLayer
from support.tiny import random_crowd, start

DIAGONALS = {"crowd-layer": 1, "crowd-layer-x2": 1, "crowd-ar": 1, "conal": 2, "ccc": 1, "ccc-fast": 1}
# Built from an empty stored config, TraceReg has its paper's 6.
DIAGONALS |= {"trace-reg": 6, "geo-crowd-net-f": 1, "geo-crowd-net-w": 1, "coin-net": 3}


def starting_accuracy(name, classes):
    method = start(name, random_crowd(classes=classes))[0].method
    with torch.no_grad():
        return method.annotator_confusions()[0, 0, 0].item(), method.revision(classes)


@pytest.mark.parametrize(("name", "diagonal"), DIAGONALS.items())
def test_the_start_is_the_papers_up_to_ten_classes_and_no_vaguer_beyond(name, diagonal):
    at_ten = np.exp(diagonal) / (np.exp(diagonal) + 9)
    assert starting_accuracy(name, 10) == (pytest.approx(at_ten), 0)
    for classes in (11, 60):
        accuracy, revision = starting_accuracy(name, classes)
        assert accuracy > at_ten
        assert revision > 0


@pytest.mark.parametrize(("classes", "epochs_kept"), [(10, 1), (11, 0)])
def test_a_checkpoint_from_before_the_new_starts_is_used_only_up_to_ten_classes(
    tmp_path, classes, epochs_kept
):
    earlier, crowd = type("Earlier", (CrowdLayer,), {"many_class_revision": 0}), random_crowd(classes=classes)
    checkpoints = Checkpoints(tmp_path, "run", every=0)
    checkpoints.save_if_due(start(earlier, crowd)[0], History(1))
    assert checkpoints.restore(start(CrowdLayer, crowd)[0]).epochs == epochs_kept


@pytest.mark.parametrize("name", [*DIAGONALS, "max-mig", "union-net"])
def test_matrices_that_cannot_fit_are_refused_before_they_are_made(name):
    with pytest.raises(InputError, match="annotators"):
        start(name, Annotations(np.arange(4), np.arange(4), np.arange(4), 4, 10**6, 1000))


def test_an_allocation_that_fails_is_refused_too():
    greedy = type("Greedy", (CrowdLayer,), {"loss": lambda *_: torch.empty(2**58)})
    with pytest.raises(InputError, match=r"train\.batch_size"):
        start(greedy, random_crowd())[0].run_epoch(0)
