"""Columns that give the answer away under a name that does not show it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.userdata.item_files.features import Features
from crowdbench.userdata.label_files.chance import agreement_and_chance
from crowdbench.userdata.tables.values import match_classes

# With fewer items, an honest feature would too often pass these tests by chance.
FEWEST_ITEMS = 20
LIKE_VOTES = "match the votes as well as the annotators match each other"


def find_leaks(
    features: Features, crowd: Crowd, rows: Ints, truth: Ints, keep: Sequence[str]
) -> dict[str, str]:
    """Why each such column is no feature. `rows` has each item's row, and `truth` each row's class or -1."""
    leaks = {}
    known = np.flatnonzero(truth >= 0)
    ids = np.array([float(text) if text.isdecimal() else np.nan for text in features.ids])
    for name, column in zip(features.columns.numeric, np.ascontiguousarray(features.values.T), strict=True):
        filled = column[~np.isnan(column)]
        if np.isnan(column[rows]).all():
            leaks[name] = "empty for every annotated item"
        elif len(filled) < FEWEST_ITEMS:
            continue
        elif len(np.unique(filled[:: len(filled) // 5000 + 1])) > len(crowd.class_names) + 1:
            if (column == ids).all() or (not (filled % 1).any() and (np.diff(np.sort(filled)) == 1).all()):
                leaks[name] = "a numbering of the rows"
        elif _recodes(column[known], truth[known]):
            leaks[name] = "the true labels, in other numbers or the same"
        else:
            distinct, codes = np.unique(np.nan_to_num(column[rows], nan=-1), return_inverse=True)
            spelt = [f"{value:g}" for value in distinct]
            if "-1" not in crowd.class_names:
                spelt = ["" if text == "-1" else text for text in spelt]
            if answers_like_an_annotator(spelt, codes, crowd.annotations, crowd.class_names):
                leaks[name] = f"class numbers that {LIKE_VOTES}"
    for name, cells in features.words.items():
        codes, distinct = pd.factorize(cells)
        if (cells[rows] == "").all():
            leaks[name] = "empty for every annotated item"
        elif len(distinct) > len(crowd.class_names) + 1:
            continue
        elif _recodes(np.where(cells == "", np.nan, codes)[known], truth[known]):
            leaks[name] = "the true labels, in other words or the same"
        elif answers_like_an_annotator(distinct.tolist(), codes[rows], crowd.annotations, crowd.class_names):
            leaks[name] = f"names of classes that {LIKE_VOTES}"
    return {name: why for name, why in leaks.items() if name not in keep}


def _recodes(values: NDArray[Any], labels: Ints) -> bool:
    filled = ~np.isnan(values)
    values, labels = values[filled], labels[filled]
    if len(values) < FEWEST_ITEMS:
        return False
    distinct, codes = np.unique(values, return_inverse=True)
    return 1 < len(distinct) == len(np.unique(labels)) == len(np.unique(labels * len(distinct) + codes))


def answers_like_an_annotator(
    values: Sequence[str], codes: Ints, votes: Annotations, class_names: Sequence[str]
) -> bool:
    """A truth column agrees with annotators more than they do with each other; a feature seldom does.

    `codes` has each item's place among the distinct `values`, where `""` is a gap.
    """
    classes, _ = match_classes(values, class_names)
    if (classes >= len(class_names)).any():
        return False
    answers = classes[codes][votes.items]
    given, answers = votes.labels[answers >= 0], answers[answers >= 0]
    if len(given) < FEWEST_ITEMS:
        return False
    agreement, chance = agreement_and_chance(given, answers)
    beyond_chance = chance + max(0.3, 3 / np.sqrt(len(given))) * (1 - chance)
    return bool(chance < 1 and agreement >= beyond_chance and agreement >= _mutual_agreement(votes))


def _mutual_agreement(votes: Annotations) -> float:
    """How often two labels of one item agree. With a single label per item, only near-copies count."""
    counts, totals = votes.vote_counts(), votes.labels_per_item()
    pairs = (totals * (totals - 1)).sum()
    return float((counts * (counts - 1)).sum() / pairs) if pairs >= 2 * FEWEST_ITEMS else 0.9
