"""An audit is a random sample of the labelled items, with their true labels. Only it can show shared errors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from crowdbench.core.crowds.annotations import Bools, Floats, Ints, checked_gold
from crowdbench.core.crowds.consensus import Consensus, find_consensus
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.progress import Report, unreported
from crowdbench.core.util.seeds import derive
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.truth import join_truth, read_truth
from crowdbench.userdata.tables.options import ReadOptions, Source, as_list

LABEL_COLUMN = "label"
_FALSE_ALARMS = 1e-5
"""At most this fraction of the audits that really are random is refused."""


def draw_audit(crowd: Crowd, size: int, seed: int) -> Ints:
    """Labelled items in a random order, so that any first part is a random sample too.

    An item's place follows from its id, so more labels, or a larger size, keep the rows that were drawn before.
    """
    items = np.flatnonzero(crowd.annotations.labels_per_item())
    ids = np.array(crowd.item_ids, dtype=object)[items]
    keys = pd.util.hash_array(ids, hash_key=f"{derive(seed, 'audit'):016x}", categorize=False)
    drawn: Ints = items[np.argsort(keys, kind="stable")[:size]]
    return drawn


def add_audit(
    crowd: Crowd, sources: Source | Sequence[Source] | None, options: ReadOptions
) -> tuple[Crowd, Ints]:
    """The crowd with the audit among its known labels, and (items,) the audit's classes, with -1 elsewhere."""
    if not (
        files := [read_truth(source, crowd, options, column=LABEL_COLUMN) for source in as_list(sources)]
    ):
        return crowd, np.full(len(crowd.item_ids), -1)
    rows = {item: row for row, item in enumerate(crowd.item_ids)}
    trusted, earlier = bool(options.get("trust_truth")), checked_gold(crowd.gold, crowd.annotations)
    crowd, audit = join_truth(
        replace(crowd, gold=None), files, "the crowd", crowd.item_ids, rows, trusted=trusted
    )
    if len(clash := np.flatnonzero((audit >= 0) & (earlier >= 0) & (audit != earlier))):
        raise InputError(
            f"--audit and the other true labels disagree on {counted(len(clash), 'item')}: "
            f"{listed(crowd.item_ids[item] for item in clash)}. Give each item one true label."
        )
    voted = crowd.annotations.labels_per_item() > 0
    return replace(crowd, gold=np.maximum(earlier, audit)), np.where(voted, audit, -1)


def audited_consensus(
    crowd: Crowd,
    audit: Ints,
    *,
    predictions: Floats | None = None,
    prior: Floats | None = None,
    progress: Report = unreported,
) -> Consensus:
    """The default consensus, after a check that the audit can be a random sample."""
    found = find_consensus(
        crowd.annotations,
        gold=crowd.gold,
        audit=audit,
        predictions=predictions,
        prior=prior,
        progress=progress,
    )
    labels, confidence = found.model.candidates.likeliest(found.uncalibrated, np.random.default_rng(0))
    voted = found.model.sources > 0
    check_random(labels[voted], confidence[voted], audit[voted] >= 0)
    return found


def check_random(labels: Ints, confidence: Floats, audited: Bools) -> None:
    """Refuse an audit that favours a class, or the items of high or low confidence. It would calibrate wrongly."""
    if not (size := int(audited.sum())):
        return
    cuts = np.quantile(confidence, [0.1, 0.25, 0.5, 0.75, 0.9])
    below = confidence[:, None] <= cuts
    classes = np.bincount(labels)
    proportions = np.r_[below.mean(axis=0), classes / len(labels)]
    counts = np.r_[below[audited].sum(axis=0), np.bincount(labels[audited], minlength=len(classes))]
    tails = np.minimum(bdtr(counts, size, proportions), bdtrc(counts - 1, size, proportions))
    if 2 * len(tails) * tails[worst := int(tails.argmin())] < _FALSE_ALARMS:
        kind = (
            f"have a confidence of at most {cuts[worst]:.2f}" if worst < len(cuts) else "belong to one class"
        )
        raise InputError(
            f"The items of --audit are not a random sample: {counts[worst] / size:.0%} of them {kind}, against "
            f"{proportions[worst]:.0%} of all items. Give chosen items with --truth, and for an audit fill in the "
            "review's audit.csv from the top, without skipping rows."
        )
