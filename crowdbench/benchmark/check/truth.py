"""Checks that a method's results owe nothing to the true labels."""

import gc
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from crowdbench.benchmark.check.problems import HELD_OUT, SCRAMBLED
from crowdbench.benchmark.check.subject import DEVICE, Failure, Subject
from crowdbench.benchmark.runs.job.job import Job, train_and_score


def _predictions(job: Job) -> list[NDArray[Any]]:
    """Every prediction of a whole run. A run keeps only their scores, so they are copied on the way."""
    made: list[NDArray[Any]] = []
    train_and_score(job, DEVICE, on_prediction=made.append)
    assert made, "the run made no prediction"
    return made


def ignores_truth(subject: Subject) -> None:
    honest, scrambled = (_predictions(subject.job(problem)) for problem in (HELD_OUT, SCRAMBLED))
    if not all(np.array_equal(*pair) for pair in zip(honest, scrambled, strict=True)):
        raise Failure("The predictions change when the true labels are scrambled and the crowd's are kept.")


def _arrays_within(root: object) -> Iterator[NDArray[Any]]:
    """Through attributes, containers, closures and views. Classes and modules would lead everywhere."""
    seen, waiting = dict[int, object](), [root]
    while waiting:
        if id(found := waiting.pop()) in seen or isinstance(found, type | ModuleType):
            continue
        seen[id(found)] = found  # Kept alive, so that its id is not used again.
        if isinstance(found, np.ndarray):
            yield found
            waiting.append(found.base)
        elif isinstance(found, Tensor):
            yield found.detach().to_dense().double().numpy()
            waiting.append(found._base)
        elif isinstance(found, FunctionType):
            waiting += [found.__closure__, found.__defaults__]
        else:
            if isinstance(found, list | tuple) and all(isinstance(value, int) for value in found):
                yield np.array(found)
            waiting += gc.get_referents(found)


def truth_is_out_of_reach(subject: Subject) -> None:
    # With the truth scrambled, no good estimate of it can be taken for the thing itself.
    job = subject.job(SCRAMBLED)
    ready = job.ready(DEVICE)
    data, split, truth = ready.data, ready.split, ready.truth
    assert truth is not None and data.train_labels is not None and data.test_labels is not None
    secrets = [truth, data.train_labels, data.train_labels[split.held_items], data.test_labels]

    training = job.start(ready)
    training.run_epoch(0)
    batch = next(training.batches(0))
    # A few labels would match something by chance.
    if len(batch.items) >= len(split.held_items):
        secrets.append(truth[batch.items.numpy()])
    for name, root in (("Task", training.task), ("Batch", batch)):
        for array in _arrays_within(root):
            if any(np.array_equal(array.ravel(), secret) for secret in secrets):
                raise Failure(f"True labels can be reached from the {name}.")
