"""Fixed test sets. None uses a random generator, so no library release can move one."""

import re
from collections.abc import Iterable

import numpy as np

from crowdbench.core.crowds.annotations import Ints

MOST_TRAINING_ITEMS = 4000
MOST_TEST_ITEMS = 3000


def stratified(labels: Ints, count: int = MOST_TEST_ITEMS) -> Ints:
    """The places of at most `count` items, evenly spaced within each class and in the classes' shares."""
    count = min(count, len(labels))
    midpoints = (2 * np.arange(count) + 1) * len(labels) // (2 * count)
    return np.sort(np.argsort(labels, kind="stable")[midpoints])


def text_key(text: str) -> str:
    """Two English texts count as the same if their keys, the lower-case letters and digits, are equal."""
    return re.sub("[^a-z0-9]", "", text.lower())


def unseen(texts: Iterable[str], seen: Iterable[str]) -> Ints:
    """The places of the texts that are not the same as any in `seen`."""
    known = set(map(text_key, seen))
    return np.flatnonzero([text_key(text) not in known for text in texts])
