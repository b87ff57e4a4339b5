"""What a review found, in words for someone who has never heard of Krippendorff."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Floats
from crowdbench.core.util.wording import counted, printable
from crowdbench.userdata.review.accuracy import ENOUGH_LABELS
from crowdbench.userdata.review.inspection import Inspection, ranked_annotators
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


def shortened(text: str, limit: int = 40) -> str:
    """A user's name for the page. Its middle goes, since ids often differ at either end."""
    text = text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"
    return printable(text)


def percent(share: float) -> str:
    """Never 0% or 100% for what is not quite."""
    return "under 1%" if 0 < share <= 0.005 else "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def _quoted(names: Sequence[str], limit: int = 5) -> str:
    """The isolating marks keep a right-to-left name from reordering the sentence around it."""
    parts = [f"“\u2068{shortened(name)}\u2069”" for name in names[:limit]]
    parts += [f"{len(names) - limit:,} more"] * (len(names) > limit)
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def _verb(number: int, one: str, several: str) -> str:
    return one if number == 1 else several


def findings(inspection: Inspection, items: pd.DataFrame, pairs: Floats) -> list[Finding]:
    """`items` is the table of items.csv, and `pairs` holds the classes' coincidences."""
    found = inspection.found
    return [
        _agreement(found, int((items["labels"] > 1).sum())),
        _items(items),
        _annotators(found),
        *_confusion(pairs, inspection.crowd.class_names),
        *_workload(found),
        *_gold(items),
        *_model(items),
    ]


def _agreement(found: dict[str, Any], paired: int) -> Finding:
    raw, alpha, ordinal = found["raw_agreement"], found["krippendorff_alpha"], found["ordinal_alpha"]
    if alpha is None:
        cause = (
            "No item has a second label. Have another person label a sample of the items."
            if raw is None
            else "Every item with several labels got the same single class from everyone."
        )
        return Finding("Agreement cannot be measured.", cause, "agreement", "fair")
    verdict, tone = next((verdict, tone) for least, verdict, tone in BANDS if alpha >= least)
    detail = (
        f"Two people who label the same item give the same answer {percent(raw)} of the time. Allowing for luck, "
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
        for marked in (voted["tie"], voted["changed"], voted["labels"] == 1, voted["labels"] == 0)
    )
    facts = (
        (needy, f"{_verb(needy, 'It comes', 'They come')} first in items.csv."),
        (bare, f"{counted(bare, 'item')} {_verb(bare, 'has', 'have')} no label at all."),
        (tied, f"In all, the vote is tied on {counted(tied, 'item')}."),
        (changed, f"On {counted(changed, 'item')}, the likeliest label is not the one with the most votes."),
        (alone, f"{counted(alone, 'item')} {_verb(alone, 'rests', 'rest')} on a single person's word."),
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


def _annotators(found: dict[str, Any]) -> Finding:
    ranked, spammers = ranked_annotators(found), set(found["likely_spammers"])
    if not ranked:
        detail = (
            f"Nobody has {ENOUGH_LABELS} labels that can be checked against another person's or a known one."
        )
        return Finding("There is too little evidence to judge the annotators.", detail, "annotators")
    spread = (
        f"Estimated accuracy runs from {percent(ranked[-1]['accuracy'])} to {percent(ranked[0]['accuracy'])}."
    )
    if len(ranked) == 1:
        spread = f"The estimated accuracy of {_quoted([ranked[0]['annotator']])} is {percent(ranked[0]['accuracy'])}."
    if unranked := found["annotators"] - len(ranked):
        spread += f" That leaves out {counted(unranked, 'annotator')} with too few labels to judge."
    if poor := [row for row in reversed(ranked) if row["annotator"] in spammers]:
        share = percent(sum(row["labels"] for row in poor) / found["annotations"])
        advice = (
            "Settle the warning above before you act on this."
            if found["warnings"]
            else "Look at some of their work. If it is careless, leave it out with --exclude-annotator."
        )
        return Finding(
            f"{counted(len(poor), 'annotator')} {_verb(len(poor), 'does', 'do')} little better than guessing.",
            f"{_quoted([row['annotator'] for row in poor])} gave {share} of all labels. {advice} {spread}",
            "annotators",
            "poor",
        )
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


def _gold(items: pd.DataFrame) -> Iterator[Finding]:
    if len(known := items[items["gold"] & (items["labels"] > 0)]):
        right, tied = int((known["majority"] == known["consensus"]).sum()), int(known["tie"].sum())
        yield Finding(
            f"The majority is right on {percent(right / len(known))} of the items whose true label is known.",
            f"It is right on {right:,} of {len(known):,}, tied on {tied:,} and wrong on {len(known) - right - tied:,}."
            + " The other items may be easier or harder." * (len(known) < len(items)),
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
