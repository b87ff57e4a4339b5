"""The default consensus, as a fit uses it: to weigh the votes, and to correct the training labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from crowdbench.core.crowds.annotations import Annotations, Bools, Floats, Ints
from crowdbench.core.crowds.consensus import find_consensus
from crowdbench.core.util.seeds import stream


def corrected_labels(
    ids: Sequence[Any],
    classes: Sequence[Any],
    votes: Annotations,
    predicted: Floats,
    gold: Ints | None,
    audited: Bools | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The consensus of the votes, the true labels and a model's predictions, as the review has it."""
    audit = None if gold is None or audited is None else np.where(audited, gold, -1)
    consensus = find_consensus(votes, gold=gold, audit=audit, predictions=predicted)
    labels, confidence = consensus.labels(stream(seed, "ties"))
    return pd.DataFrame({"item": list(ids), "label": np.array(classes)[labels], "confidence": confidence})


def vote_likelihood(votes: Annotations, gold: Ints | None) -> Floats:
    """(items, classes) the probability of an item's votes under each class, up to a factor per item."""
    likelihood: Floats = softmax(find_consensus(votes, gold=gold).log_likelihood(), axis=1)
    return likelihood
