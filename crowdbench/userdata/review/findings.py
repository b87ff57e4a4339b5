"""What a review found, in words for someone who has never heard of Krippendorff."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Floats
from crowdbench.core.util.wording import counted
from crowdbench.userdata.review.annotators import ENOUGH_LABELS
from crowdbench.userdata.review.inspection import Inspection
from crowdbench.userdata.review.names import fine_percent, percent, shown
from crowdbench.userdata.review.permutation import LEVEL

Tone = Literal["good", "fair", "poor", "plain"]

BANDS: tuple[tuple[float, str, Tone], ...] = (
    (0.8, "agree well", "good"),
    (0.667, "agree fairly well", "fair"),
    (0.4, "often disagree", "fair"),
    (0.1, "agree poorly", "poor"),
    (-np.inf, "agree no more than chance, or hardly", "poor"),
)
"""The least alpha for each verdict. The first two are Krippendorff's."""
_FEW_ITEMS = 30


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str
    section: str
    """The id of the part of the page that shows it."""
    tone: Tone = "plain"


def _quoted(names: Sequence[str], limit: int = 5) -> str:
    """The isolating marks keep a right-to-left name from reordering the sentence around it."""
    parts = [f"“\u2068{shown(name)}\u2069”" for name in names[:limit]]
    parts += [f"{len(names) - limit:,} more"] * (len(names) > limit)
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def _verb(number: int, one: str, several: str) -> str:
    return one if number == 1 else several


def findings(
    inspection: Inspection, items: pd.DataFrame, pairs: Floats, names: Sequence[str]
) -> list[Finding]:
    """`items` is the table of items.csv, `pairs` holds the classes' coincidences, and `names` are the annotators'."""
    found = inspection.found
    return [
        *_audit(found),
        _agreement(found, int((items["labels"] > 1).sum())),
        _items(items),
        *_groups(inspection, names),
        _annotators(inspection, names),
        *_confusion(pairs, inspection.crowd.class_names),
        *_workload(found),
        *_gold(items, found["audited_items"]),
        *_model(items),
    ]


def _audit(found: dict[str, Any]) -> Iterator[Finding]:
    if accuracy := found["consensus_accuracy"]:
        estimate, low, high = (fine_percent(accuracy[key]) for key in ("estimate", "low", "high"))
        detail = (
            f"The 95% interval is {low} to {high}, from an audit of {counted(found['audited_items'], 'item')}. "
            "The confidences are calibrated on that audit."
        )
        tone: Tone = "good" if accuracy["low"] >= 0.9 else "poor" if accuracy["high"] < 0.8 else "fair"
        yield Finding(f"The consensus is right on about {estimate} of the items.", detail, "audit", tone)


def _groups(inspection: Inspection, names: Sequence[str]) -> Iterator[Finding]:
    if groups := inspection.consensus.groups:
        lists = "; ".join(_quoted([names[member] for member in group]) for group in groups[:5])
        yield Finding(
            f"{counted(len(groups), 'group')} of annotators {_verb(len(groups), 'errs', 'err')} together.",
            f"{lists}{' and others' * (len(groups) > 5)}. A group's members agree far more often than their skill "
            "explains, as copiers and related models do. The consensus counts each group as one annotator.",
            "groups",
            "fair",
        )


def _agreement(found: dict[str, Any], paired: int) -> Finding:
    raw, alpha, ordinal = found["raw_agreement"], found["krippendorff_alpha"], found["ordinal_alpha"]
    if alpha is None:
        cause = (
            "No item has a second label. Have another annotator label a sample of the items."
            if raw is None
            else "Every item with several labels got the same single class from everyone."
        )
        return Finding("Agreement cannot be measured.", cause, "agreement", "fair")
    verdict, tone = next((verdict, tone) for least, verdict, tone in BANDS if alpha >= least)
    detail = (
        f"Two annotators who label the same item give the same answer {percent(raw)} of the time. Allowing for luck, "
        f"that scores {alpha:.2f}, where 0 is guessing, 1 is perfect and 0.8 is the usual bar for reliable labels."
    )
    if ordinal is not None:
        ends = _quoted(found["class_order"][:1]), _quoted(found["class_order"][-1:])
        detail += (
            f" If the classes are a scale from {ends[0]} to {ends[1]}, so that near misses count for less, "
            f"the score is {ordinal:.2f}."
        )
    if paired < _FEW_ITEMS:
        detail += (
            f" This is a rough guide, as it rests on only {counted(paired, 'item')} with several labels."
        )
    return Finding(f"The annotators {verdict}.", detail, "agreement", tone)


def _items(items: pd.DataFrame) -> Finding:
    voted = items[~items["gold"]]
    needy, total = int(items["needs"].notna().sum()), len(items)
    tied, changed, alone, bare = (
        int(marked.sum())
        for marked in (items["tie"], voted["changed"], voted["labels"] == 1, voted["labels"] == 0)
    )
    facts = (
        (
            needy,
            f"{_verb(needy, 'It is', 'They are')} marked in items.csv, which begins with the most doubtful.",
        ),
        (bare, f"{counted(bare, 'item')} {_verb(bare, 'has', 'have')} no label at all."),
        (tied, f"In all, the vote is tied on {counted(tied, 'item')}."),
        (changed, f"On {counted(changed, 'item')}, the likeliest label is not the one with the most votes."),
        (alone, f"{counted(alone, 'item')} {_verb(alone, 'rests', 'rest')} on a single label."),
    )
    detail = " ".join(fact for count, fact in facts if count)
    if voted.empty:
        return Finding("Every item has a known true label.", "So none needs another look.", "items")
    if not needy:
        return Finding("No item stands out as doubtful.", detail, "items", "plain" if alone else "good")
    headline = (
        f"{needy:,} of {counted(total, 'item')} ({percent(needy / total)}) {_verb(needy, 'needs', 'need')} "
        "another label or a second look."
    )
    return Finding(headline, detail, "items", "poor" if needy > total / 4 else "fair")


def _annotators(inspection: Inspection, names: Sequence[str]) -> Finding:
    found, records, measure = inspection.found, inspection.records, "Accuracy"
    if inspection.accuracy is None or 2 * len(records.ranked()) < len(inspection.agreement.ranked()):
        records, measure = inspection.agreement, "Agreement with the consensus"
    elif found["accuracy_basis"] == "audit":
        measure = "Accuracy on the audit"
    if not len(ranked := records.ranked()):
        detail = f"Nobody has {ENOUGH_LABELS} labels that can be checked against an independent label or a known one."
        return Finding("There is too little evidence to judge the annotators.", detail, "annotators")
    worst, best = percent(records.rate[ranked[0]]), percent(records.rate[ranked[-1]])
    spread = f"{measure} is {best}." if worst == best else f"{measure} runs from {worst} to {best}."
    if unranked := found["annotators"] - len(ranked):
        spread += f" That leaves out {counted(unranked, 'annotator')} with too few labels to judge."
    crowd, workloads = inspection.crowd, inspection.crowd.annotations.workloads()
    if len(poor := np.flatnonzero(pd.Index(crowd.annotator_ids).isin(found["likely_spammers"]))):
        poor = poor[np.argsort(-workloads[poor], kind="stable")]
        share = percent(workloads[poor].sum() / workloads.sum())
        detail = f"{_quoted([names[one] for one in poor.tolist()])} gave {share} of all labels."
        if stuck := int(inspection.consensus.model.rules[poor].sum()):
            who = _verb(stuck, "That annotator", "They") if stuck == len(poor) else f"{stuck:,} of them"
            detail += f" {who} always {_verb(stuck, 'gives', 'give')} the same answer, whatever the item."
        advice = (
            "Settle the warning above before you act on this."
            if found["warnings"]
            else "Look at some of their work. If it is careless, --exclude-annotator leaves it out."
        )
        headline = (
            f"{counted(len(poor), 'annotator')} {_verb(len(poor), 'does', 'do')} little better than guessing."
        )
        return Finding(headline, f"{detail} {advice} {spread}", "annotators", "poor")
    test = found["annotators_differ"]
    if test and test["p_value"] <= LEVEL:
        detail = (
            f"{spread} Nobody is clearly guessing. A model that weighs annotators has something to learn."
        )
        return Finding("The annotators differ by more than luck.", detail, "annotators")
    return Finding(
        "Nobody is clearly guessing.",
        f"{spread} The differences could be luck." if test else spread,
        "annotators",
    )


def _confusion(pairs: Floats, names: Sequence[str]) -> Iterator[Finding]:
    disputes = np.triu(pairs, 1)
    if len(names) > 2 and disputes.any():
        first, second = divmod(int(disputes.argmax()), len(names))
        share = disputes.max() / disputes.sum()
        pair, made_up = _quoted([names[first], names[second]]), f"{percent(share)} of all disagreements"
        # Busy classes meet most often even if annotators err at random.
        disputed = pairs.sum(axis=1) - pairs.diagonal()
        expected = np.triu(np.outer(disputed, disputed), 1)
        if share > 0.5 or share > max(0.1, 1.25 * expected[first, second] / expected.sum()):
            advice = "Examples in the instructions that tell the two apart may help."
            yield Finding(f"{pair} are confused most often.", f"They make up {made_up}. {advice}", "classes")
        else:
            detail = f"The pair that is confused most often, {pair}, makes up {made_up}."
            yield Finding("No pair of classes stands out.", detail, "classes")


def _workload(found: dict[str, Any]) -> Iterator[Finding]:
    loads = (
        np.sort([row["labels"] for row in found["annotator_accuracy"]])[::-1].cumsum() / found["annotations"]
    )
    busiest = int((loads < 0.5).sum()) + 1
    if busiest <= len(loads) / 4:
        yield Finding(
            f"{busiest:,} of the {len(loads):,} annotators gave {percent(loads[busiest - 1])} of the labels.",
            "The labels as a whole lean toward how they see the task.",
            "workloads",
        )


def _gold(items: pd.DataFrame, audited: int) -> Iterator[Finding]:
    if len(known := items[items["gold"] & (items["labels"] > 0)]):
        right, tied = int((known["majority"] == known["consensus"]).sum()), int(known["tie"].sum())
        yield Finding(
            f"The majority is right on {percent(right / len(known))} of the items whose true label is known.",
            f"It is right on {right:,} of {len(known):,}, tied on {tied:,} and wrong on {len(known) - right - tied:,}."
            + " The other items may be easier or harder." * (audited < len(known) < len(items)),
            "items",
        )


def _model(items: pd.DataFrame) -> Iterator[Finding]:
    if "prediction" in items and len(judged := items.dropna(subset=["prediction", "majority"])):
        same = (judged["prediction"] == judged["majority"]).mean()
        commonest = judged["majority"].value_counts(normalize=True).max()
        yield Finding(
            f"A quick model matches the majority on {percent(same)} of items that it has not seen.",
            f"Always answering the commonest class would match it on {percent(commonest)}. "
            "The model's opinion counts toward each item's likeliest label, as far as it has earned trust.",
            "items",
        )
