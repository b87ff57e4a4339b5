"""One consensus label per item."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from crowdbench.core.crowds.aggregator import Aggregator, Evidence, pin
from crowdbench.core.crowds.annotations import Annotations, Floats, Ints, checked_gold
from crowdbench.core.crowds.calibration import fit_temperature
from crowdbench.core.crowds.candidates import random_argmax, row_blocks
from crowdbench.core.crowds.consensus import Blend
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.crowds.drift import doubts_about
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.progress import progress
from crowdbench.core.util.seeds import stream
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.plugins.registry import BrokenPlugin, load_aggregator
from crowdbench.userdata.audit import add_audit, audited_consensus, check_random
from crowdbench.userdata.class_prior import checked_shares
from crowdbench.userdata.crowd_sources import as_crowd
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source

log = logging.getLogger(__name__)

MAX_SHARE_GAP = 0.1
"""A class whose share of the consensus labels is further than this from its known share gets a warning."""


def aggregate(
    source: CrowdSource | Crowd,
    *,
    method: str | type[Aggregator] | Aggregator = Blend,
    seed: int = 0,
    truth: Source | Sequence[Source] | None = None,
    audit: Source | Sequence[Source] | None = None,
    probabilities: bool = False,
    class_shares: Mapping[Any, float | str] | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """The columns `item`, `label` and `confidence`, and on request `p_CLASS` for each class.

    There is a row per item, in the order of the ids. `method` is an aggregator's name, `path.py:Class`,
    a class or an instance. Confidence is the label's probability; for `major-vote`, its share of the
    votes. `seed` breaks ties and draws random starts. `class_shares`, as in `{"pos": 0.2, "neg": 0.8}`,
    replace the aggregator's prior, and are no quota.

    An item with a true label, from the export, `truth` or `audit`, gets that label with confidence 1. `audit` holds
    the true labels of a random sample, on which the confidences are calibrated. An item with neither votes nor
    a true label gets missing values. `options` are those of `read_crowd`.
    """
    aggregator = load_aggregator(method)
    title = aggregator.title or type(aggregator).__name__
    if class_shares is not None and not aggregator.uses_class_shares:
        raise InputError(f"{title} cannot use class shares. Choose another --method from `crowdbench list`.")
    crowd, audited = add_audit(as_crowd(source, truth, options), audit, options)
    shares = None if class_shares is None else checked_shares(class_shares, crowd.class_names)
    annotations, known = crowd.annotations, checked_gold(crowd.gold, crowd.annotations)
    _check_size(annotations, title, aggregator.max_cells, "The default --method has no such limit.")
    if probabilities:
        _check_size(annotations, "--probabilities", Aggregator.max_cells, "Leave out that flag.")

    with progress(title) as report:
        if type(aggregator) is Blend:
            found = audited_consensus(crowd, audited, prior=shares, progress=report)
            labels, confidence = found.labels(stream(seed, "ties"))
            beliefs = found.probabilities() if probabilities else None
        else:
            evidence = Evidence(annotations, known, shares, stream(seed, "aggregator"), report)
            labels, confidence, beliefs = _run(aggregator, title, evidence, audited, seed, probabilities)

    decided = (annotations.labels_per_item() > 0) | (known >= 0)
    if aggregator.judges_annotators:
        _warn(title, np.where(decided & (known < 0), labels, -1), annotations, known, crowd.class_names)
    if shares is not None and decided.any():
        sizes = np.bincount(labels[decided], minlength=len(shares))
        _warn_of_shares(title, sizes / sizes.sum(), shares, crowd.class_names)
    table = pd.DataFrame(
        {"label": np.array(crowd.class_names, dtype=object)[labels], "confidence": confidence}
    )
    if beliefs is not None:
        table = table.join(pd.DataFrame(beliefs, columns=[f"p_{name}" for name in crowd.class_names]))
    table.loc[~decided] = np.nan
    table.insert(0, "item", crowd.item_ids)
    return table


def _check_size(annotations: Annotations, subject: str, limit: float, advice: str) -> None:
    if annotations.num_items * annotations.num_classes > limit:
        raise InputError(
            f"{subject} needs a table of {annotations.num_items:,} items × {annotations.num_classes:,} classes, "
            f"and the limit is {limit:,} cells. {advice}"
        )


def _run(
    aggregator: Aggregator, title: str, evidence: Evidence, audit: Ints, seed: int, keep: bool
) -> tuple[Ints, Floats, Floats | None]:
    """Labels and confidences, and with `keep` all probabilities. The aggregator does not see the audit."""
    annotations, gold = evidence.annotations, np.where(audit >= 0, -1, evidence.gold)
    items = np.flatnonzero((annotations.labels_per_item() > 0) | (gold >= 0))
    shape = len(items), annotations.num_classes
    result: Any = (
        np.zeros(shape)
        if not len(annotations)
        else aggregator.infer(replace(evidence, annotations=annotations.select(items), gold=gold[items]))
    )
    result = csr_array(result) if issparse(result) else np.asarray(result)
    if result.shape != shape:
        raise BrokenPlugin(f"{title} must return an array of the shape {shape}, not {result.shape}.")

    def dense(rows: slice | Ints) -> Floats:
        return pin(
            np.array(result[rows].toarray() if issparse(result) else result[rows], dtype=float),
            gold[items[rows]],
        )

    blocks = row_blocks(*shape)
    if wrong := sum(_count_improper(dense(rows)) for rows in blocks):
        raise BrokenPlugin(
            f"{title} must return probabilities that sum to 1, and did not for {counted(wrong, 'item')}."
        )
    calibrate = None
    if len(sample := np.flatnonzero(audit[items] >= 0)):
        sure, best = (
            np.concatenate([pick(dense(rows), axis=1) for rows in blocks]) for pick in (np.max, np.argmax)
        )
        check_random(best[gold[items] < 0], sure[gold[items] < 0], audit[items][gold[items] < 0] >= 0)
        calibrate = fit_temperature(dense(sample), audit[items[sample]])

    labels, confidence, rng = evidence.gold.clip(0), np.ones(len(gold)), stream(seed, "ties")
    kept = pin(np.zeros((len(gold), shape[1])), evidence.gold) if keep else None
    for rows in blocks:
        beliefs = pin(calibrate(dense(rows)), evidence.gold[items[rows]]) if calibrate else dense(rows)
        labels[items[rows]], confidence[items[rows]] = random_argmax(beliefs, rng), beliefs.max(axis=1)
        if kept is not None:
            kept[items[rows]] = beliefs
    return labels, confidence, kept


def _count_improper(beliefs: Floats) -> int:
    return int(np.count_nonzero(~(np.abs(beliefs.sum(axis=1) - 1) < 1e-4) | (beliefs < 0).any(axis=1)))


def _warn(title: str, labels: Ints, annotations: Annotations, gold: Ints, names: tuple[str, ...]) -> None:
    """`labels` has -1 for the items that the aggregator did not decide."""
    if (annotations.labels_per_item() + (gold >= 0)).max() < 2:
        changed = int((labels[annotations.items] != annotations.labels).sum())
        outcome = (
            f"It changes {counted(changed, 'label')} even so" if changed else "Each item keeps its label"
        )
        log.warning(
            f"No item has a second label or a gold one, so {title} cannot judge the annotators. "
            f"{outcome}, and the confidence is an assumption."
        )
    for doubt in doubts_about(title, labels, annotations, names):
        log.warning(f"{doubt} Compare it with the majority vote, or give some true labels with --truth.")


def _warn_of_shares(title: str, found: Floats, given: Floats, names: tuple[str, ...]) -> None:
    furthest = np.abs(found - given).argmax()
    if abs(found - given)[furthest] > MAX_SHARE_GAP:
        log.warning(
            f"{title} finds {listed([names[furthest]])} in {found[furthest]:.0%} of the items, and you gave "
            f"{given[furthest]:.0%}. The shares are only a prior, and the votes outweigh them."
        )
