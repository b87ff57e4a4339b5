"""Simulated crowds as scikit-learn's arrays."""

import numpy as np

from crowdbench.core.crowds.annotations import Annotations


def answers(truth, classes, accuracies, per_item, rng):
    """(items, annotators), with -1 for no label. Mistakes are spread evenly."""
    shape = len(truth), len(accuracies)
    wrong = (truth[:, None] + rng.integers(1, classes, size=shape)) % classes
    given = np.where(rng.random(shape) < accuracies, truth[:, None], wrong)
    return np.where(rng.random(shape).argsort(axis=1) < per_item, given, -1)


def as_crowd(matrix, classes):
    items, annotators = np.nonzero(matrix >= 0)
    return Annotations(items, annotators, matrix[items, annotators], *matrix.shape, classes)


def blobs(items, seed=0):
    """Three classes that four features tell apart, three labels an item from four annotators, and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=items)
    inputs = 3 * np.eye(3, 4)[truth] + rng.normal(size=(items, 4))
    return inputs, answers(truth, 3, (0.9, 0.8, 0.7, 0.6), 3, rng), truth
