"""A crowd's size, agreement and annotators, as plain data."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from crowdbench.core.crowds.annotations import Ints, gini
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.crowds.drift import doubts_about
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.progress import progress
from crowdbench.core.util.seeds import stream
from crowdbench.core.util.wording import counted
from crowdbench.userdata.crowd_sources import as_crowd, dataset_crowd, names_a_dataset
from crowdbench.userdata.review.accuracy import ENOUGH_LABELS, ROUNDS, Accuracies, estimate_accuracies
from crowdbench.userdata.review.agreement import krippendorff_alpha, most_disputed, raw_agreement
from crowdbench.userdata.review.ordinal import scale_order
from crowdbench.userdata.review.permutation import annotators_differ
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source

log = logging.getLogger(__name__)

_DISPUTED_ITEMS = 10
_BINS = 10


@dataclass(frozen=True, eq=False)
class Inspection:
    crowd: Crowd
    found: dict[str, Any]
    """What `inspect_crowd` gives."""
    accuracies: Accuracies


def inspect_crowd(
    source: CrowdSource | Crowd,
    *,
    truth: Source | Sequence[Source] | None = None,
    seed: int = 0,
    permutations: int = 999,
    case: str | None = None,
    data_dir: str | Path | None = None,
    class_order: Sequence[object] | str | None = None,
    **options: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Describe a crowd; the result is what `crowdbench inspect --json` prints.

    `source` may also be the name of a data set, whose true labels then serve as gold; `case` and
    `seed` choose a simulated crowd. Gold labels, from the export or from `truth`, inform the
    annotators' accuracies only. `class_order` names the steps of a scale, for ordinal alpha. A value
    that the labels do not determine is None. `options` are those of `read_crowd`.
    """
    crowd = open_crowd(source, truth, case, seed, data_dir, options)
    return examine(crowd, seed, permutations, class_order).found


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
    crowd: Crowd, seed: int, permutations: int, class_order: Sequence[object] | str | None
) -> Inspection:
    if permutations < 99:
        raise InputError("--permutations must be at least 99, or the test could hardly reach the 5% level.")
    annotations, order = crowd.annotations, scale_order(crowd.class_names, class_order)
    if not len(annotations):
        raise InputError("The crowd has no labels.")
    per_item, workloads = annotations.labels_per_item(), annotations.workloads()
    per_class = np.bincount(annotations.labels, minlength=annotations.num_classes)
    with progress("Testing whether annotators differ") as report:
        differences = annotators_differ(annotations, permutations, stream(seed, "permutations"), report)
    with progress("Estimating their accuracies") as report:
        accuracies = estimate_accuracies(annotations, crowd.gold, stream(seed, "accuracies"), report)
    subject = "The consensus behind the annotators' accuracies"
    warnings = [
        f"{doubt} Check the accuracies and the spammers by giving some true labels with --truth."
        for doubt in doubts_about(subject, accuracies.consensus, annotations, crowd.class_names)
    ]
    for warning in warnings:
        log.warning(warning)
    found = {
        "items": annotations.num_items,
        "annotators": annotations.num_annotators,
        "annotations": len(annotations),
        "classes": annotations.num_classes,
        "unlabelled_items": int((per_item == 0).sum()),
        "gold_items": 0 if crowd.gold is None else int((crowd.gold >= 0).sum()),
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
        "annotator_accuracy": [
            {
                "annotator": name,
                "labels": int(workloads[place]),
                "checked": int(accuracies.checked[place]),
                "accuracy": _rounded(accuracies.estimate[place]),
                "low": _rounded(accuracies.low[place]),
                "high": _rounded(accuracies.high[place]),
                "chance": _rounded(accuracies.chance[place]),
            }
            for place, name in enumerate(crowd.annotator_ids)
        ],
        "accuracy_rounds": accuracies.rounds,
        "likely_spammers": [crowd.annotator_ids[place] for place in accuracies.likely_spammers()],
        "disputed_items": _disputed(crowd),
        "warnings": warnings,
    }
    return Inspection(crowd, found, accuracies)


def ranked_annotators(found: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of those with enough labels to be compared, best first."""
    rows = found["annotator_accuracy"]
    enough = [row for row in rows if row["accuracy"] is not None and row["checked"] >= ENOUGH_LABELS]
    return sorted(enough, key=lambda row: -row["accuracy"])


def shortcuts(found: dict[str, Any]) -> list[str]:
    """Sentences on the work that was saved because the crowd is huge."""
    notes = []
    if sampled := (found["annotators_differ"] or {}).get("sampled_items"):
        notes.append(
            f"For this large crowd, the test of annotators' differences took {counted(sampled, 'disputed item')} "
            "at random."
        )
    if 0 < found["accuracy_rounds"] < ROUNDS:
        notes.append(
            f"For this large crowd, the accuracies rest on {found['accuracy_rounds']} rounds of drawing the "
            f"true labels, in place of {ROUNDS}."
        )
    return notes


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
    return [
        {
            "item": crowd.item_ids[item],
            "disagreement": _rounded(disagreement),
            "votes": {
                crowd.class_names[label]: int(votes[label])
                for label in np.argsort(-votes, kind="stable")
                if votes[label]
            },
        }
        for item, disagreement, votes in zip(
            items, disagreements, crowd.annotations.select(items).vote_counts(), strict=True
        )
    ]
