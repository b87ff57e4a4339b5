"""Simulated crowds on which a model of independent annotators goes wrong. Each comes with its truth."""

import numpy as np
import pandas as pd

from crowdbench import Annotations, Crowd


def noisy(classes, accuracy, count, rng):
    return (classes + (rng.random(len(classes)) > accuracy) * rng.integers(1, count, len(classes))) % count


def people(truth, count, rng, *, accuracy=0.85, size=12, each=3):
    """(items, size) labels, with -1 for none."""
    table = np.column_stack([noisy(truth, one, count, rng) for one in np.broadcast_to(accuracy, size)])
    return np.where(rng.random(table.shape).argsort(axis=1) < each, table, -1)


def from_matrix(table, count):
    items, annotators = np.nonzero(table >= 0)
    return Annotations(items, annotators, table[items, annotators], *table.shape, count)


def copiers(seed=0, *, groups=(3,), count=4, items=1500, **crowd):
    """The members of each group, who come first, repeat one source that is 75% right."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(count, size=items)
    sources = [noisy(truth, 0.75, count, rng) for _ in groups]
    copies = [
        noisy(source, 0.96, count, rng)
        for source, size in zip(sources, groups, strict=True)
        for _ in range(size)
    ]
    return from_matrix(np.column_stack([*copies, people(truth, count, rng, **crowd)]), count), truth


def rare(seed=0, *, lazy=0, each=5, items=4000):
    """3% of the items are of class 1. The first `lazy` annotators always answer 0."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(items) < 0.03) * 1
    table = rng.random((items, 20)) < np.where(truth[:, None], 0.8, 0.05) * (np.arange(20) >= lazy)
    return from_matrix(np.where(rng.random(table.shape).argsort(axis=1) < each, table, -1), 2), truth


def rules(seed=0, items=2000):
    """Two precise rules for each of three classes, and two for class 0 that fire on most items of any class."""
    rng = np.random.default_rng(seed)
    truth, named = rng.integers(3, size=items), np.array([0, 0, 1, 1, 2, 2, 0, 0])
    rates = np.where(truth[:, None] == named, 0.5, 0.02)
    rates[:, 6:] = 0.6
    return from_matrix(np.where(rng.random(rates.shape) < rates, named, -1), 3), truth


def named(annotations):
    """Items, annotators and classes are called `0`, `a0` and `c0`."""
    sizes = {"": annotations.num_items, "a": annotations.num_annotators, "c": annotations.num_classes}
    return Crowd(annotations, *(tuple(f"{prefix}{n}" for n in range(size)) for prefix, size in sizes.items()))


def true_labels(truth, items):
    return pd.DataFrame({"item": items, "label": [f"c{label}" for label in truth[items]]})
