"""items.csv and annotators.csv."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdbench.core.crowds.annotations import Floats, Ints
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.userdata.review.accuracy import ENOUGH_LABELS
from crowdbench.userdata.review.inspection import Inspection

ITEM_COLUMNS = (
    "item",
    "consensus",
    "confidence",
    "needs",
    "labels",
    "votes",
    "majority",
    "tie",
    "changed",
    "gold",
)
MODEL_COLUMNS = ("prediction", "prediction_confidence")
ANNOTATOR_COLUMNS = (
    *("annotator", "labels", "accuracy", "low", "high", "evidence", "checked"),
    *("gold_labels", "gold_right", "chance", "likely_spammer"),
)
DOUBTFUL = 0.75
"""An item needs attention if its consensus has less confidence, or goes against the vote."""
_FEW_LABELS = 3


def item_table(
    crowd: Crowd,
    beliefs: Floats,
    rng: np.random.Generator,
    predicted: Floats | None = None,
    texts: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """A row per item, indexed by its number. Those that need something come first, the least certain on top.

    `beliefs` are what the evidence says, leaving aside an item's own gold label. `rng` breaks their ties.
    """
    counts, sizes = crowd.annotations.vote_counts(), crowd.annotations.labels_per_item()
    rows, gold = np.arange(len(sizes)), np.full(len(sizes), -1) if crowd.gold is None else crowd.gold
    known, most = gold >= 0, counts.max(axis=1)
    best = beliefs >= beliefs.max(axis=1, keepdims=True) - 1e-9
    labels = np.where(known, gold, np.where(best, rng.random(beliefs.shape), -1).argmax(axis=1))
    support, undecided = beliefs[rows, labels], (sizes == 0) & ~known
    confidence = np.select([known, undecided], [1, np.nan], support)
    tie = (sizes > 0) & ((counts == most[:, None]).sum(axis=1) > 1)
    changed = counts[rows, labels] < most
    doubtful = (confidence < DOUBTFUL) | (changed & ~known)
    needs = np.select([undecided, doubtful & (sizes < _FEW_LABELS), doubtful], [0, 1, 2], -1)

    def names(classes: Ints) -> "pd.Categorical[str]":
        return pd.Categorical.from_codes(classes, pd.Index(crowd.class_names))

    columns = (
        crowd.item_ids,
        names(np.where(undecided, -1, labels)),
        confidence,
        pd.Categorical.from_codes(needs, pd.Index(["a label", "another label", "a second look"])),
        sizes,
        _votes(counts, crowd.class_names),
        names(np.where(tie | (sizes == 0), -1, counts.argmax(axis=1))),
        tie,
        changed,
        known,
    )
    table = pd.DataFrame(dict(zip(ITEM_COLUMNS, columns, strict=True)))
    if predicted is not None:
        sure = predicted.max(axis=1)
        table[MODEL_COLUMNS[0]] = names(np.where(np.isnan(sure), -1, predicted.argmax(axis=1)))
        table[MODEL_COLUMNS[1]] = sure
    if texts:
        table["text"] = [texts.get(item, "") for item in crowd.item_ids]
    return table.iloc[np.lexsort((sizes, np.where(undecided, -1, support), needs < 0, known))]


def _votes(counts: Floats, class_names: tuple[str, ...]) -> "pd.Series[str]":
    """Each item's votes as `cat (2), dog (1)`. Joined by Arrow, since there may be millions."""
    items, classes = np.nonzero(counts)
    votes = counts[items, classes].astype(np.int64)
    order = np.lexsort((-votes, items))
    text = pa.large_string()
    name, number = pa.array(class_names, text).take(classes[order]), pa.array(votes[order]).cast(text)
    opening, closing, nothing, comma = pa.array([" (", ")", "", ", "], text)
    parts = pc.binary_join_element_wise(name, opening, number, closing, nothing)
    lists = pa.LargeListArray.from_arrays(np.searchsorted(items, np.arange(len(counts) + 1)), parts)
    return pd.Series(pc.binary_join(lists, comma).to_pandas())


def annotator_table(inspection: Inspection) -> pd.DataFrame:
    """A row per annotator: those with enough evidence, worst first, then the others by their evidence."""
    crowd, annotations = inspection.crowd, inspection.crowd.annotations
    table = pd.DataFrame(inspection.found["annotator_accuracy"])
    table = table.astype(dict.fromkeys(("accuracy", "low", "high", "chance"), float))
    rated = table["accuracy"].notna().to_numpy()
    enough = rated & (table["checked"] >= ENOUGH_LABELS)
    table["evidence"] = np.select([enough, rated], ["enough", "too little"], "none")
    gold = np.full(len(annotations), -1) if crowd.gold is None else crowd.gold[annotations.items]
    for column, counting in (("gold_labels", gold >= 0), ("gold_right", gold == annotations.labels)):
        table[column] = np.bincount(annotations.annotators[counting], minlength=len(table))
    table["likely_spammer"] = table["annotator"].isin(inspection.found["likely_spammers"])
    order = np.lexsort((np.where(enough, table["accuracy"], -table["checked"]), ~enough))
    return table.iloc[order][list(ANNOTATOR_COLUMNS)]
