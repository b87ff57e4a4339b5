"""A simulated crowd of the size that the `crowd.*` settings ask for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.core.crowds.simulation.simulate import simulate
from crowdbench.core.settings.shared import MOST_ANNOTATORS, CrowdSettings, Group
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.seeds import stream

ANNOTATORS = 250
LABELS_PER_ITEM = 3
MOST_LABELS = 10**8


def simulate_sized(
    truth: Ints,
    num_classes: int,
    signatures: Floats,
    groups: Sequence[Group],
    crowd: CrowdSettings,
    seed: int,
    trained_share: float = 1.0,
) -> Annotations:
    if crowd.items:
        if crowd.items > len(truth):
            raise InputError(f"crowd.items = {crowd.items:,}, and there are {len(truth):,} training items.")
        part = np.sort(stream(seed, "crowd", "part").permutation(len(truth))[: crowd.items])
        of_all = crowd.model_copy(update={"items": None})
        drawn = simulate_sized(
            truth[part], num_classes, signatures[part], groups, of_all, seed, trained_share
        )
        return replace(drawn, items=part[drawn.items], num_items=len(truth))
    labels_per_item = crowd.labels_per_item or LABELS_PER_ITEM
    if len(truth) * labels_per_item > MOST_LABELS:
        raise InputError(
            f"crowd.labels_per_item = {labels_per_item:,} gives {len(truth):,} items more than "
            f"{MOST_LABELS:,} labels, which is the limit for a simulated crowd."
        )
    annotators = crowd.annotators or ANNOTATORS
    if crowd.annotations_per_annotator:
        wanted = len(truth) * trained_share * labels_per_item / crowd.annotations_per_annotator
        if wanted > MOST_ANNOTATORS:
            raise InputError(
                f"crowd.annotations_per_annotator = {crowd.annotations_per_annotator:g} needs more than "
                f"{MOST_ANNOTATORS:,} annotators, which is the limit. Raise it."
            )
        annotators = round(wanted)
    if annotators < (needed := max(labels_per_item, len(groups))):
        raise InputError(
            f"These settings give {annotators} annotators, and {len(groups)} groups with {labels_per_item} labels "
            f"per item need {needed}. Raise crowd.annotators or lower crowd.annotations_per_annotator."
        )
    return simulate(
        truth,
        num_classes,
        groups,
        signatures=signatures,
        num_annotators=annotators,
        labels_per_item=labels_per_item,
        imbalance=crowd.imbalance,
        seed=seed,
    )
