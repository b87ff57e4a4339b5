"""Simulated crowds: who labels which item, and what they answer."""

from collections.abc import Sequence

import numpy as np

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.core.settings.shared import Group
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.seeds import stream

BETA = (0.4, 3.0)


def assign(
    num_items: int, num_annotators: int, labels_per_item: int, imbalance: float, rng: np.random.Generator
) -> Ints:
    """(items, labels_per_item) distinct annotators for each item, drawn in proportion to propensity."""
    if labels_per_item > num_annotators:
        raise InputError(f"{num_annotators} annotators cannot give an item {labels_per_item} labels.")
    propensity = (
        rng.beta(BETA[0] / imbalance, BETA[1], num_annotators) if imbalance else np.ones(num_annotators)
    )
    propensity = np.maximum(propensity, 1e-300)
    propensity /= propensity.sum()
    chosen = np.empty((num_items, labels_per_item), dtype=np.int64)
    for turn in range(labels_per_item):
        waiting = np.arange(num_items)
        for _ in range(20):
            chosen[waiting, turn] = rng.choice(num_annotators, len(waiting), p=propensity)
            waiting = waiting[(chosen[waiting, :turn] == chosen[waiting, turn, None]).any(axis=1)]
        # Where a few annotators hold nearly all the weight, redrawing repeats would never end.
        for item in waiting:
            rest = propensity.copy()
            rest[chosen[item, :turn]] = 0
            chosen[item, turn] = rng.choice(num_annotators, p=rest / rest.sum())
    return chosen


def scale_classes(classes: Sequence[int], num_classes: int) -> Ints:
    """The same share of `num_classes` classes as `classes` is of ten, in the same places."""
    listed = np.isin(np.arange(num_classes) * 10 // num_classes, classes)
    count = max(round(len(set(classes)) * num_classes / 10), 1) if classes else 0
    return np.argsort(~listed, kind="stable")[:count]


def _independent_answers(
    group: Group, truth: Ints, num_classes: int, lures: tuple[Floats, Ints], rng: np.random.Generator
) -> Ints:
    chance, uniform = rng.random(len(truth)), rng.integers(num_classes, size=len(truth))
    error = group.error or 0.0
    match group.kind:
        case "sym":
            other = (truth + rng.integers(1, num_classes, size=len(truth))) % num_classes
            return np.where(chance < error, other, truth)
        case "pair":
            return np.where(chance < error, (truth + 1) % num_classes, truth)
        case "class":
            return np.where(np.isin(truth, scale_classes(group.classes or (), num_classes)), truth, uniform)
        case "item":
            difficulty, lure = lures
            spread = min(error, 1 - error)
            return np.where(chance < error + spread * (2 * difficulty - 1), lure, truth)
        case _:
            return uniform


def _following_answers(
    group: Group, truth: Ints, led: Ints, num_classes: int, rng: np.random.Generator
) -> Ints:
    if group.kind == "copy":
        return led
    right = (led == truth) == (group.kind == "supportive")
    return np.where(right, truth, rng.integers(num_classes, size=len(truth)))


def _lures(
    truth: Ints, num_classes: int, signatures: Floats, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Each item's difficulty, uniform on (0, 1), and its tempting wrong class. Like inputs get like values."""
    hardness = signatures @ rng.normal(size=signatures.shape[1])
    pull = signatures @ rng.normal(size=(signatures.shape[1], num_classes))
    pull[np.arange(len(truth)), truth] = -np.inf
    return (hardness.argsort(kind="stable").argsort() + 0.5) / len(truth), pull.argmax(axis=1)


def group_of(annotators: Ints, groups: Sequence[Group]) -> Ints:
    return annotators % len(groups)


def describe_group(group: Group) -> str:
    """Its kind and parameter, as a case's file has them."""
    if group.classes is not None:
        return f"class {','.join(map(str, group.classes)) or 'none'}"
    if group.leader:
        return f"{group.kind} of group {group.leader}"
    return group.kind if group.error is None else f"{group.kind} {group.error:g}"


def simulate(
    truth: Ints,
    num_classes: int,
    groups: Sequence[Group],
    *,
    signatures: Floats,
    num_annotators: int,
    labels_per_item: int,
    imbalance: float,
    seed: int,
) -> Annotations:
    """Draw a crowd in which annotator r belongs to group r modulo the number of groups.

    `signatures`, (items, any), summarises each item's input for errors that depend on the item.
    """
    chosen = assign(
        len(truth), num_annotators, labels_per_item, imbalance, stream(seed, "crowd", "workloads")
    )
    items, annotators = np.arange(len(truth)).repeat(labels_per_item), chosen.ravel()
    difficulty, lure = _lures(truth, num_classes, signatures, stream(seed, "crowd", "items"))
    rng = stream(seed, "crowd", "answers")

    # A leader answers every item, so that followers can follow where the leader's label is not kept.
    leaders = {
        number: _independent_answers(groups[number], truth, num_classes, (difficulty, lure), rng)
        for number in sorted({group.leader - 1 for group in groups if group.leader})
    }
    labels = np.empty_like(items)
    for number, group in enumerate(groups):
        members = group_of(annotators, groups) == number
        seen = items[members]
        if group.leader:
            led = leaders[group.leader - 1][seen]
            labels[members] = _following_answers(group, truth[seen], led, num_classes, rng)
        else:
            lures = difficulty[seen], lure[seen]
            labels[members] = _independent_answers(group, truth[seen], num_classes, lures, rng)
    for leader, answers in leaders.items():
        labels[annotators == leader] = answers[items[annotators == leader]]
    return Annotations(items, annotators, labels, len(truth), num_annotators, num_classes)
