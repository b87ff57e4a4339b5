"""A crowd's size, agreement and annotators, as plain data."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from crowdbench.core.crowds.annotations import Floats, Ints, gini
from crowdbench.core.crowds.consensus import Consensus
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.crowds.drift import doubts_about
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.progress import progress
from crowdbench.core.util.seeds import stream
from crowdbench.userdata.audit import add_audit, audited_consensus
from crowdbench.userdata.crowd_sources import as_crowd, dataset_crowd, names_a_dataset
from crowdbench.userdata.review.agreement import krippendorff_alpha, most_disputed, raw_agreement, votes_of
from crowdbench.userdata.review.annotators import Records, against_consensus, against_truth
from crowdbench.userdata.review.estimates import audit_estimates
from crowdbench.userdata.review.ordinal import scale_order
from crowdbench.userdata.review.permutation import annotators_differ
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source

log = logging.getLogger(__name__)

MAX_CELLS = 20_000_000
"""Bounds annotators × classes, the size of the tables of recall and of class preferences."""
_DISPUTED_ITEMS = 10
_BINS = 10


@dataclass(frozen=True, eq=False)
class Inspection:
    crowd: Crowd
    found: dict[str, Any]
    """What `inspect_crowd` gives."""
    consensus: Consensus
    labels: Ints
    confidence: Floats
    agreement: Records
    accuracy: Records | None
    """On the audit, or on all items if all have a true label."""

    @property
    def records(self) -> Records:
        """Those behind `annotator_accuracy`."""
        return self.accuracy or self.agreement


def inspect_crowd(
    source: CrowdSource | Crowd,
    *,
    truth: Source | Sequence[Source] | None = None,
    audit: Source | Sequence[Source] | None = None,
    seed: int = 0,
    permutations: int = 999,
    case: str | None = None,
    data_dir: str | Path | None = None,
    class_order: Sequence[object] | str | None = None,
    **options: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Describe a crowd; the result is what `crowdbench inspect --json` prints.

    `source` may also be the name of a data set, whose true labels then serve as gold; `case` and
    `seed` choose a simulated crowd. `truth` holds true labels of any items, and `audit` those of a random
    sample, from which accuracies and class proportions are estimated. `class_order` names the steps of a scale,
    for ordinal alpha. A value that the labels do not determine is None. `options` are those of `read_crowd`.
    """
    crowd, audited = add_audit(open_crowd(source, truth, case, seed, data_dir, options), audit, options)
    return examine(crowd, audited, seed, permutations, class_order).found


def open_crowd(
    source: CrowdSource | Crowd,
    truth: Source | Sequence[Source] | None,
    case: str | None,
    seed: int,
    data_dir: str | Path | None,
    options: ReadOptions,
) -> Crowd:
    if names_a_dataset(source):
        source = dataset_crowd(str(source), case, seed, data_dir)
    elif case is not None:
        raise InputError("--case chooses the simulated crowd of a data set, and does not apply to a file.")
    return as_crowd(source, truth, options)


def examine(
    crowd: Crowd,
    audit: Ints,
    seed: int,
    permutations: int,
    class_order: Sequence[object] | str | None,
    predict: Callable[[], Floats] | None = None,
) -> Inspection:
    """`predict` gives a model's probabilities. It is slow, so it is called only once the arguments are checked."""
    if permutations < 99:
        raise InputError("--permutations must be at least 99, or the test could hardly reach the 5% level.")
    annotations, order = crowd.annotations, scale_order(crowd.class_names, class_order)
    if not len(annotations):
        raise InputError("The crowd has no labels.")
    if annotations.num_annotators * annotations.num_classes > MAX_CELLS:
        raise InputError(
            f"With {annotations.num_annotators:,} annotators and {annotations.num_classes:,} classes, "
            f"annotators × classes is over {MAX_CELLS:,}, which is the limit for inspecting a crowd."
        )
    per_item, workloads = annotations.labels_per_item(), annotations.workloads()
    per_class = np.bincount(annotations.labels, minlength=annotations.num_classes)
    predictions = predict() if predict else None
    with progress("Finding the consensus") as report:
        consensus = audited_consensus(crowd, audit, predictions=predictions, progress=report)
    with progress("Testing whether annotators differ") as report:
        differences = annotators_differ(annotations, permutations, stream(seed, "permutations"), report)
    (labels, confidence), known = consensus.labels(stream(seed, "ties")), consensus.known
    agreement, basis = against_consensus(consensus), "agreement"
    accuracy = None
    if (known[per_item > 0] >= 0).all():
        accuracy, basis = agreement, "truth"
    elif (audit >= 0).any():
        accuracy, basis = against_truth(annotations, audit), "audit"
    guessing = agreement.guessing
    if accuracy is not None:
        # The consensus may be what is wrong, so a good record on true labels clears an annotator.
        guessing = accuracy.guessing | (guessing & ~(accuracy.low > agreement.high))
    inferred = np.where((per_item > 0) & (known < 0), labels, -1)
    warnings = [
        f"{doubt} Check some of those items, and give their true labels with --truth."
        for doubt in doubts_about("The consensus", inferred, annotations, crowd.class_names)
    ]
    for warning in warnings:
        log.warning(warning)
    found = {
        "items": annotations.num_items,
        "annotators": annotations.num_annotators,
        "annotations": len(annotations),
        "classes": annotations.num_classes,
        "unlabelled_items": int((per_item == 0).sum()),
        "gold_items": int((known >= 0).sum()),
        "audited_items": int((audit >= 0).sum()),
        "labels_per_item": _distribution(per_item),
        "workload": {**_distribution(workloads), "gini": gini(workloads)},
        "class_balance": [
            {"class": name, "labels": int(count), "share": float(count / len(annotations))}
            for name, count in zip(crowd.class_names, per_class, strict=True)
        ],
        "raw_agreement": raw_agreement(annotations),
        "krippendorff_alpha": krippendorff_alpha(annotations),
        "ordinal_alpha": None if order is None else krippendorff_alpha(annotations, order),
        "class_order": None if order is None else [crowd.class_names[place] for place in order],
        "annotators_differ": None
        if differences is None
        else {**asdict(differences), "permutations": permutations},
        **audit_estimates(consensus, audit, crowd.class_names, stream(seed, "ties")),
        "accuracy_basis": basis,
        "annotator_accuracy": _annotator_rows(crowd, accuracy or agreement, agreement),
        "annotator_groups": [[crowd.annotator_ids[member] for member in group] for group in consensus.groups],
        "likely_spammers": [crowd.annotator_ids[index] for index in np.flatnonzero(guessing)],
        "disputed_items": _disputed(crowd),
        "warnings": warnings,
    }
    return Inspection(crowd, found, consensus, labels, confidence, agreement, accuracy)


def _annotator_rows(crowd: Crowd, records: Records, agreement: Records) -> list[dict[str, Any]]:
    workloads, recall = crowd.annotations.workloads(), agreement.recall()
    return [
        {
            "annotator": name,
            "labels": int(workloads[index]),
            "checked": int(records.checked[index]),
            "accuracy": _rounded(records.rate[index]),
            "low": _rounded(records.low[index]),
            "high": _rounded(records.high[index]),
            "chance": _rounded(records.chance[index]),
            "agreement": _rounded(agreement.rate[index]),
            "recall": {
                crowd.class_names[label]: round(float(recall[index, label]), 4)
                for label in np.flatnonzero(~np.isnan(recall[index]))
            },
        }
        for index, name in enumerate(crowd.annotator_ids)
    ]


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 4)


def _distribution(counts: Ints) -> dict[str, Any]:
    """Summary and histogram of whole numbers; a bin includes both `from` and `to`."""
    least, most = int(counts.min()), int(counts.max())
    width = (most - least) // _BINS + 1
    return {
        "min": least,
        "median": float(np.median(counts)),
        "mean": float(counts.mean()),
        "max": most,
        "histogram": [
            {
                "from": least + place * width,
                "to": min(least + (place + 1) * width - 1, most),
                "count": int(count),
            }
            for place, count in enumerate(np.bincount((counts - least) // width))
        ],
    }


def _disputed(crowd: Crowd) -> list[dict[str, Any]]:
    items, disagreements = most_disputed(crowd.annotations, _DISPUTED_ITEMS)
    votes = votes_of(crowd.annotations, items, crowd.class_names)
    return [
        {"item": crowd.item_ids[item], "disagreement": _rounded(disagreement), "votes": own}
        for item, disagreement, own in zip(items, disagreements, votes, strict=True)
    ]
