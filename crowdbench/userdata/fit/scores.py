"""How out-of-fold predictions fare against the labels, beside always answering the commonest class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Annotations, Bools, Floats, Ints

CROWD, VOTE, TRUTH, AUDIT = "crowd labels", "majority votes", "true labels", "audited labels"


def answers_of(probabilities: Floats, prior: Floats | None = None) -> Ints:
    """The likeliest classes, which maximise accuracy. Divided by a class `prior`, they maximise mean recall."""
    answers: Ints = (probabilities if prior is None else probabilities / prior).argmax(axis=1)
    return answers


class Scorer:
    """Scores answers for the `seen` items. Classes that tie in a vote share the item."""

    def __init__(
        self,
        seen: Bools,
        votes: Annotations,
        gold: Ints | None = None,
        audited: Bools | None = None,
    ) -> None:
        counts, self._seen = votes.vote_counts()[seen], seen
        winners = (counts == counts.max(axis=1, keepdims=True)) & (counts > 0)
        references = {CROWD: counts, VOTE: winners / winners.sum(axis=1, keepdims=True).clip(min=1)}
        if gold is not None:
            truth = gold[seen, None] == np.arange(votes.num_classes)
            in_audit = (np.zeros_like(seen) if audited is None else audited)[seen, None]
            references |= {TRUTH: truth & ~in_audit, AUDIT: truth & in_audit}
        self._references = {name: labels for name, labels in references.items() if labels.any()}

    def table(self, answers: Ints, classes: Sequence[Any]) -> pd.DataFrame:
        """A row for each kind of label. A precision or a recall without any item is NaN."""
        answered, rows = answers[self._seen, None] == np.arange(len(classes)), {}
        for name, labels in self._references.items():
            sizes, hits = labels.sum(axis=0), (labels * answered).sum(axis=0)
            with np.errstate(invalid="ignore"):
                recall, precision = hits / sizes, hits / (labels.sum(axis=1) @ answered)
            total = round(sizes.sum())
            rows[name] = {"count": total, "score": hits.sum() / total, "commonest_class": sizes.max() / total}
            rows[name]["mean_recall"] = np.nanmean(recall)
            for measure, values in (("precision", precision), ("recall", recall)):
                rows[name] |= {
                    f"{measure}_{label}": value for label, value in zip(classes, values, strict=True)
                }
        return pd.DataFrame.from_dict(rows, orient="index")

    def beat_guessing(self, answers: Ints) -> bool:
        """Whether the mean recall is significantly above that of the same answers in a random order."""
        answers = answers[self._seen]
        for labels in (labels for name, labels in self._references.items() if name != CROWD):
            rows = labels.any(axis=1)
            credits = labels[rows] / labels.sum(axis=0).clip(min=1)
            rates = np.bincount(answers[rows], minlength=labels.shape[1]) / rows.sum()
            gain = credits[np.arange(len(credits)), answers[rows]].sum() - (credits @ rates).sum()
            if gain > 1e-9 + 2 * np.sqrt(max((credits**2 @ rates - (credits @ rates) ** 2).sum(), 0)):
                return True
        return False
