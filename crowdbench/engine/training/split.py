"""The crowd of one run: simulated or real, and its split into training and held-out items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdbench.core.crowds.annotations import Annotations, Ints, gini
from crowdbench.core.crowds.simulation.sizing import simulate_sized
from crowdbench.core.crowds.thinning import thin
from crowdbench.core.records import CrowdSummary
from crowdbench.core.settings.shared import CrowdSettings, Group
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_arrays, hash_json
from crowdbench.core.util.seeds import stream
from crowdbench.engine.features.prepare import Prepared


@dataclass(frozen=True)
class Split:
    annotations: Annotations
    """Of all the data set's training items."""
    train_items: Ints
    held_items: Ints

    @cached_property
    def training(self) -> Annotations:
        return self.annotations.select(self.train_items)


def draw_split(
    data: Prepared,
    crowd: CrowdSettings,
    seed: int,
    *,
    groups: Sequence[Group] = (),
    holdout: float = 0.0,
    fold: tuple[int, int] | None = None,
) -> Split:
    """The crowd, simulated if there are `groups`, and its split. Neither depends on the method."""
    if groups:
        assert data.train_labels is not None
        trained_share = 1 - (1 / fold[1] if fold else holdout)
        annotations = simulate_sized(
            data.train_labels, len(data.class_names), data.signatures, groups, crowd, seed, trained_share
        )
    else:
        assert data.annotations is not None
        annotations = data.annotations
        if crowd.labels_per_item:
            annotations = thin(annotations, crowd.labels_per_item, stream(seed, "crowd", "thinning"))

    labelled = stream(seed, "split").permutation(np.flatnonzero(annotations.labels_per_item()))
    place, count = np.arange(len(labelled)), round(len(labelled) * holdout)
    held = place % fold[1] == fold[0] if fold else place < count
    if held.all() or (fold and len(labelled) < fold[1]):
        raise InputError(
            f"{len(labelled)} labelled items are too few to hold some out and train on the rest."
        )
    return Split(annotations, np.sort(labelled[~held]), np.sort(labelled[held]))


def describe_crowd(split: Split, truth: Ints | None) -> CrowdSummary:
    training, workloads = split.training, split.annotations.workloads()
    counts, edges = np.histogram(workloads, bins=30, range=(0, workloads.max()))
    label_accuracy = vote_accuracy = None
    if truth is not None and (known := (truth := truth[split.train_items]) >= 0).any():
        label_accuracy = round(
            float((training.labels == truth[training.items])[known[training.items]].mean()), 4
        )
        votes = training.vote_counts()[known]
        tied = votes == votes.max(axis=1, keepdims=True)
        vote_accuracy = round(float((tied[np.arange(len(tied)), truth[known]] / tied.sum(axis=1)).mean()), 4)
    return CrowdSummary(
        fingerprint=hash_json([split.annotations.fingerprint(), hash_arrays(split.held_items)]),
        items=training.num_items,
        annotators=training.num_annotators,
        labels=len(training),
        gini=round(gini(workloads), 4),
        workload_edges=edges.round(1).tolist(),
        workload_counts=counts.tolist(),
        label_accuracy=label_accuracy,
        vote_accuracy=vote_accuracy,
    )
