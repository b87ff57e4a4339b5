"""How out-of-fold predictions fare against the labels, beside always answering the commonest class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints

CROWD, VOTE, TRUTH = "crowd labels", "majority votes", "true labels"


def score_table(
    predicted: Floats, crowd: Annotations, gold: Ints | None, classes: Sequence[Any]
) -> pd.DataFrame:
    """A row for each kind of label, with `count`, `score`, `commonest_class` and `recall_CLASS` for each class.

    Classes that tie in a vote share the item. A class without a label of that kind has the recall NaN.
    """
    labelled = crowd.labels_per_item() > 0
    votes = crowd.vote_counts()[labelled]
    winners = votes == votes.max(axis=1, keepdims=True)
    references = {CROWD: votes, VOTE: winners / winners.sum(axis=1, keepdims=True)}
    if gold is not None and (gold[labelled] >= 0).any():
        references[TRUTH] = gold[labelled, None] == np.arange(len(classes))
    answered = predicted[labelled].argmax(axis=1)[:, None] == np.arange(len(classes))
    rows = {}
    for name, reference in references.items():
        sizes, hits = reference.sum(axis=0), (reference * answered).sum(axis=0)
        total = round(sizes.sum())
        recall = np.divide(hits, sizes, out=np.full(len(classes), np.nan), where=sizes > 0)
        rows[name] = {"count": total, "score": hits.sum() / total, "commonest_class": sizes.max() / total}
        rows[name] |= {f"recall_{label}": value for label, value in zip(classes, recall, strict=True)}
    return pd.DataFrame.from_dict(rows, orient="index")
