"""The scores that tables can show, and how each is read from a run's curves."""

import math
from dataclasses import dataclass

import pandas as pd

from crowdbench.benchmark.report.compare.frame import Curves
from crowdbench.benchmark.store.records import LOGGED

METRICS = ("best", "last", "selected")


@dataclass(frozen=True)
class Score:
    """A curve that tables can show."""

    name: str
    title: str
    curve: str
    scale: float = 100
    digits: int = 2
    sign: int = 1
    """-1 where lower is better, and 0 where neither way is."""
    peak: str = "accuracy"
    """The curve whose highest point is the Best epoch."""

    def of(self, runs: pd.DataFrame, metric: str = "last") -> "pd.Series[float]":
        """Each run's Best, Last or Selected; NaN where it has none."""
        pairs = zip(runs["curves"], runs["result"], strict=True)
        values = [self._read(curves, metric, result.selected_epoch) for curves, result in pairs]
        return pd.Series(values, runs.index, dtype=float) * self.scale

    def _read(self, curves: Curves, metric: str, selected: int | None) -> float | None:
        curve, peak = curves.get(self.curve), curves.get(self.peak)
        if not curve or not peak:
            return None
        if metric == "best":
            return curve[peak.index(max(value or 0 for value in peak))]
        if metric == "last":
            return curve[-1]
        # The epoch is chosen on the held-out labels, so it says nothing new about agreement with them.
        return curve[selected] if selected is not None and self.peak == "accuracy" else None


ACCURACY = Score("accuracy", "Test accuracy (%)", "accuracy")
TEST_SCORES = {
    score.name: score
    for score in (
        ACCURACY,
        Score("macro-f1", "Test macro-F1 (%)", "macro_f1"),
        Score("log-loss", "Test log loss", "log_loss", scale=1, digits=3, sign=-1),
        Score("calibration-error", "Test calibration error (%)", "calibration_error", sign=-1),
    )
}
CROSS_VALIDATED = Score(
    "cross-validated-agreement",
    "Cross-validated agreement with held-out crowd labels (%)",
    "agreement",
    peak="agreement",
)
HELD_OUT = Score("agreement", "Agreement with held-out crowd labels (%)", "agreement", peak="agreement")


def logged_scores(runs: pd.DataFrame) -> dict[str, Score]:
    """A score for each curve that some run logged, with about four digits for its largest last value."""
    sizes: dict[str, float] = {}
    for curves in runs["curves"]:
        for name, values in curves.items():
            if name.startswith(LOGGED):
                sizes[name] = max(sizes.get(name, 0), abs(values[-1] or 0))
    digits = {name: min(12, max(0, 3 - math.floor(math.log10(size or 1)))) for name, size in sizes.items()}
    return {
        name: Score(name, f"Logged {name.removeprefix(LOGGED)}", name, 1, digits[name], sign=0)
        for name in sorted(sizes)
    }
