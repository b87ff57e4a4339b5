"""Signs that a consensus has drifted away from the votes, which need no true labels."""

from collections.abc import Sequence

import numpy as np

from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.util.wording import counted, listed

MAX_OVERRULED = 0.05
"""A model of the annotators may rightly overrule a pair of spammers, but seldom more often than this."""


def doubts_about(
    subject: str, labels: Ints, annotations: Annotations, class_names: Sequence[object]
) -> list[str]:
    """Warnings that begin with `subject`, for the caller to show.

    `labels`, (items,), is the consensus, with -1 for an item that it did not decide, such as a gold one.
    """
    winners, most = annotations.leading_votes()
    outright, doubts = (winners >= 0) & (labels >= 0), []
    if len(lost := np.setdiff1d(winners[outright], labels)):
        wins = int(np.isin(winners[outright], lost).sum())
        doubts.append(
            f"{subject} gives no item the class{'es' * (len(lost) > 1)} {listed(class_names[c] for c in lost)}, "
            f"which won the vote on {counted(wins, 'item')}."
        )

    unanimous = outright & (most > 1) & (most == annotations.labels_per_item())
    overruled, total = int((labels != winners)[unanimous].sum()), int(unanimous.sum())
    if overruled > MAX_OVERRULED * total:
        doubts.append(
            f"{subject} overrules the annotators on {overruled:,} of the {counted(total, 'item')} "
            f"on which they all agree ({overruled / total:.0%})."
        )
    return doubts
