"""A published table of votes as annotations, checked by its counts."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from crowdbench.benchmark.datasets.content_checks import expect
from crowdbench.core.crowds.annotations import Annotations, Ints

Vote = tuple[Hashable, Hashable, int]
"""The item's id, the annotator's id and the class."""


def collect_votes(
    votes: Iterable[Vote], items: Sequence[Hashable], *, annotators: int, labels_per_class: Sequence[int]
) -> Annotations:
    """The votes on `items`, which are numbered by their place. Of repeated votes, the later one counts.

    Annotators are numbered as they first appear, and their ids are neither kept nor shown.
    """
    places = {item: place for place, item in enumerate(items)}
    numbers: dict[Hashable, int] = {}
    latest = {
        (places[item], numbers.setdefault(annotator, len(numbers))): label
        for item, annotator, label in votes
        if item in places
    }
    labels = np.array(list(latest.values()), dtype=np.int64)
    expect("number of labels of each class", np.bincount(labels).tolist(), list(labels_per_class))
    expect("number of annotators", len(numbers), annotators)
    voted, voters = np.array(list(latest)).T
    expect("number of items with labels", len(np.unique(voted)), len(items))
    return Annotations(voted, voters, labels, len(items), annotators, len(labels_per_class))


def expect_right(annotations: Annotations, truth: Ints, published: int) -> None:
    """The number of right labels checks the join of votes and truth."""
    expect("number of right labels", (annotations.labels == truth[annotations.items]).sum(), published)
