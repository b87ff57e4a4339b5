"""One consensus label per item."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from crowdbench.core.crowds.aggregator import Aggregator, Evidence
from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.crowds.drift import doubts_about
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.progress import progress
from crowdbench.core.util.seeds import stream
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.plugins.registry import BrokenPlugin, load_aggregator
from crowdbench.userdata.class_prior import checked_shares
from crowdbench.userdata.crowd_sources import as_crowd
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source

log = logging.getLogger(__name__)

MAX_SHARE_GAP = 0.1
"""A class whose mean probability is further than this from its known share gets a warning."""


def aggregate(
    source: CrowdSource | Crowd,
    *,
    method: str | type[Aggregator] | Aggregator = "major-vote",
    seed: int = 0,
    truth: Source | Sequence[Source] | None = None,
    probabilities: bool = False,
    class_shares: Mapping[Any, float | str] | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """The columns `item`, `label` and `confidence`, and on request `p_CLASS` for each class.

    There is a row per item, in the order of the ids. `method` is an aggregator's name, `path.py:Class`,
    a class or an instance. Confidence is the label's probability; for `major-vote`, its share of the
    votes. `seed` breaks ties and draws random starts. `class_shares`, as in `{"pos": 0.2, "neg": 0.8}`,
    replace the aggregator's prior, and are no quota.

    An item with a gold label, from the export or from `truth`, gets that label with confidence 1. An item
    with neither votes nor gold gets missing values. A consensus that loses a class or overrules many
    unanimous votes is logged as a warning. `options` are those of `read_crowd`.
    """
    aggregator = load_aggregator(method)
    title = aggregator.title or type(aggregator).__name__
    if class_shares is not None and not aggregator.uses_class_shares:
        raise InputError(f"{title} cannot use class shares. Choose another --method from `crowdbench list`.")
    crowd = as_crowd(source, truth, options)
    shares = None if class_shares is None else checked_shares(class_shares, crowd.class_names)
    annotations = crowd.annotations
    gold = np.full(annotations.num_items, -1) if crowd.gold is None else crowd.gold
    decided = (annotations.labels_per_item() > 0) | (gold >= 0)

    beliefs = np.full((annotations.num_items, annotations.num_classes), np.nan)
    with progress(title) as report:
        seen = annotations if decided.all() else annotations.select(np.flatnonzero(decided))
        evidence = Evidence(seen, gold[decided], shares, stream(seed, "aggregator"), report)
        beliefs[decided] = _infer(aggregator, title, evidence)
    # Posteriors that are equal in theory may differ by rounding.
    tied = beliefs >= beliefs.max(axis=1, keepdims=True) - 1e-9
    labels = np.where(tied, stream(seed, "ties").random(beliefs.shape), -1).argmax(axis=1)

    inferred = decided & (gold < 0)
    # What is only the vote cannot have strayed from it.
    if (beliefs != annotations.vote_shares())[inferred].any():
        _warn(title, np.where(inferred, labels, -1), annotations, gold, crowd.class_names)
    if shares is not None and decided.any():
        _warn_of_shares(title, beliefs[decided].mean(axis=0), shares, crowd.class_names)
    table = pd.DataFrame(
        {
            "item": crowd.item_ids,
            "label": pd.Series(np.array(crowd.class_names, dtype=object)[labels]).where(decided),
            "confidence": beliefs[np.arange(len(labels)), labels],
        }
    )
    if not probabilities:
        return table
    return table.join(pd.DataFrame(beliefs, columns=[f"p_{name}" for name in crowd.class_names]))


def _infer(aggregator: Aggregator, title: str, evidence: Evidence) -> Floats:
    shape = evidence.annotations.num_items, evidence.annotations.num_classes
    if not len(evidence.annotations):
        return evidence.pin(np.zeros(shape))
    beliefs = np.array(aggregator.infer(evidence), dtype=float)
    if beliefs.shape != shape:
        raise BrokenPlugin(f"{title} must return an array of the shape {shape}, not {beliefs.shape}.")
    evidence.pin(beliefs)
    if wrong := np.count_nonzero(~(np.abs(beliefs.sum(axis=1) - 1) < 1e-4) | (beliefs < 0).any(axis=1)):
        raise BrokenPlugin(
            f"{title} must return probabilities that sum to 1, and did not for {counted(int(wrong), 'item')}."
        )
    return beliefs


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
