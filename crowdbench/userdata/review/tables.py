"""items.csv, annotators.csv and audit.csv."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdbench.core.crowds.annotations import Floats, Ints
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.userdata.audit import LABEL_COLUMN, draw_audit
from crowdbench.userdata.review.annotators import ENOUGH_LABELS, against_truth
from crowdbench.userdata.review.inspection import Inspection
from crowdbench.userdata.review.order import labelling_order

DOUBTFUL = 0.75
"""An item needs attention if its consensus has less confidence, or goes against the vote."""
_FEW_LABELS = 3


def item_table(
    inspection: Inspection, rng: np.random.Generator, predicted: Floats | None, texts: Mapping[str, str]
) -> pd.DataFrame:
    """A row per item, indexed by its number, in the order in which more labels help most."""
    crowd, consensus, labels = inspection.crowd, inspection.consensus, inspection.labels
    annotations, known = crowd.annotations, consensus.known >= 0
    sizes, (winners, most) = annotations.labels_per_item(), annotations.leading_votes()
    undecided = (sizes == 0) & ~known
    confidence = np.where(undecided, np.nan, inspection.confidence)
    changed = (
        np.bincount(annotations.items, annotations.labels == labels[annotations.items], len(sizes)) < most
    )
    doubtful = (confidence < DOUBTFUL) | (changed & ~known)
    needs = np.select(
        [undecided, doubtful & (consensus.model.sources < _FEW_LABELS), doubtful], [0, 1, 2], -1
    )

    def names(classes: Ints) -> "pd.Categorical[str]":
        return pd.Categorical.from_codes(classes, pd.Index(crowd.class_names))

    table = pd.DataFrame(
        {
            "item": crowd.item_ids,
            "consensus": names(np.where(undecided, -1, labels)),
            "confidence": confidence,
            "needs": pd.Categorical.from_codes(
                needs, pd.Index(["a label", "another label", "a second look"])
            ),
            "labels": sizes,
            "votes": _votes(crowd),
            "majority": names(winners),
            "tie": (sizes > 0) & (winners < 0),
            "changed": changed,
            "gold": known,
        }
    )
    if predicted is not None:
        sure = predicted.max(axis=1)
        table["prediction"] = names(np.where(np.isnan(sure), -1, predicted.argmax(axis=1)))
        table["prediction_confidence"] = sure
    if texts:
        table["text"] = [texts.get(item, "") for item in crowd.item_ids]
    return table.iloc[labelling_order(consensus, rng)]


def _votes(crowd: Crowd) -> "pd.Series[str]":
    """Each item's votes as `cat (2), dog (1)`. Joined by Arrow, since there may be millions."""
    counts = crowd.annotations.sparse_votes().tocoo()
    items, classes, votes = counts.row, counts.col, counts.data.astype(np.int64)
    order = np.lexsort((-votes, items))
    text = pa.large_string()
    name, number = pa.array(crowd.class_names, text).take(classes[order]), pa.array(votes[order]).cast(text)
    opening, closing, nothing, comma = pa.array([" (", ")", "", ", "], text)
    parts = pc.binary_join_element_wise(name, opening, number, closing, nothing)
    lists = pa.LargeListArray.from_arrays(np.searchsorted(items, np.arange(len(crowd.item_ids) + 1)), parts)
    return pd.Series(pc.binary_join(lists, comma).to_pandas())


def annotator_table(inspection: Inspection, page_names: Sequence[str]) -> pd.DataFrame:
    """A row per annotator: likely spammers, then those with enough evidence, worst first, then the rest."""
    crowd, records, found = inspection.crowd, inspection.records, inspection.found
    enough, recall = records.checked >= ENOUGH_LABELS, inspection.agreement.recall()
    on_known = against_truth(crowd.annotations, inspection.consensus.known)
    weakest = np.nan_to_num(recall, nan=2).argmin(axis=1)
    least = recall[np.arange(len(recall)), weakest]
    group = {name: number for number, names in enumerate(found["annotator_groups"], 1) for name in names}
    table = pd.DataFrame(
        {
            "annotator": crowd.annotator_ids,
            "labels": crowd.annotations.workloads(),
            "accuracy": records.rate,
            "low": records.low,
            "high": records.high,
            "evidence": np.select([enough, records.checked > 0], ["enough", "too little"], "none"),
            "checked": records.checked,
            "gold_labels": on_known.checked,
            "gold_right": on_known.found.sum(axis=1).astype(int),
            "chance": records.chance,
            "likely_spammer": pd.Index(crowd.annotator_ids).isin(found["likely_spammers"]),
            "accuracy_basis": found["accuracy_basis"],
            "agreement": inspection.agreement.rate,
            "weakest_class": np.where(
                np.isnan(least), "", np.array(crowd.class_names, dtype=object)[weakest]
            ),
            "weakest_recall": least,
            "group": pd.array([group.get(name) for name in crowd.annotator_ids], dtype="Int64"),
            "name_on_page": page_names,
        }
    )
    return table.iloc[
        np.lexsort((np.where(enough, records.rate, -records.checked), ~enough, ~table["likely_spammer"]))
    ]


def audit_table(crowd: Crowd, size: int, seed: int, texts: Mapping[str, str]) -> pd.DataFrame:
    """It shows neither votes nor the consensus, which would sway whoever fills it in."""
    table = pd.DataFrame({"item": [crowd.item_ids[item] for item in draw_audit(crowd, size, seed)]})
    if texts:
        table["text"] = [texts.get(item, "") for item in table["item"]]
    return table.assign(**{LABEL_COLUMN: ""})
