"""The scores of one method at one setting, seed by seed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from crowdbench.benchmark.store.records import LOGGED, Result
from crowdbench.benchmark.store.spec import RunSpec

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


def logged_scores(results: Sequence[Result]) -> dict[str, Score]:
    """A score for each curve that some run logged, with about four digits for its largest last value."""
    sizes: dict[str, float] = {}
    for result in results:
        for name, values in result.curve.items():
            if name.startswith(LOGGED):
                sizes[name] = max(sizes.get(name, 0), abs(values[-1] or 0))
    digits = {name: min(12, max(0, 3 - math.floor(math.log10(size or 1)))) for name, size in sizes.items()}
    return {
        name: Score(name, f"Logged {name.removeprefix(LOGGED)}", name, 1, digits[name], sign=0)
        for name in sorted(sizes)
    }


@dataclass(frozen=True)
class Seed:
    """A finished seed: one run, or all the folds of a cross-validation in order."""

    runs: tuple[Result, ...]

    @property
    def crowd(self) -> tuple[object, ...]:
        """Equal for seeds that may be paired."""
        spec = self.runs[0].spec
        return (spec.column_id, spec.seed, *(run.crowd and run.crowd.fingerprint for run in self.runs))

    @property
    def machine(self) -> tuple[object, ...] | None:
        """Equal for seeds whose times may be compared; None if it was not recorded."""
        known = [(run.environment.hardware, run.environment.threads) for run in self.runs if run.environment]
        return tuple(known) if len(known) == len(self.runs) else None

    @property
    def seconds(self) -> float:
        return sum(run.train_seconds for run in self.runs)

    def curve(self, name: str) -> list[float | None]:
        """Averaged over folds; empty if the runs did not record it."""
        curves = [run.curve.get(name, []) for run in self.runs]
        if len(curves) == 1:
            return curves[0]
        return [None if None in folds else fmean(folds) for folds in zip(*curves, strict=False)]

    def value(self, score: Score, metric: str) -> float | None:
        curve, peak = self.curve(score.curve), self.curve(score.peak)
        if not curve or not peak:
            return None
        if metric == "best":
            epoch: int | None = peak.index(max(value or 0 for value in peak))
        elif metric == "last":
            epoch = -1
        else:
            # The epoch is chosen on the held-out labels, so it says nothing new about agreement with them.
            epoch = self.runs[0].selected_epoch if score.peak == "accuracy" else None
        value = None if epoch is None else curve[epoch]
        return None if value is None else value * score.scale


@dataclass(frozen=True)
class Pool:
    """The runs behind one cell: equal `column_id` and `variant_id`."""

    results: Sequence[Result]

    @property
    def spec(self) -> RunSpec:
        return self.results[0].spec

    @cached_property
    def seeds(self) -> list[Seed]:
        finished = defaultdict(list)
        for result in sorted(self.results, key=lambda result: (result.spec.seed, result.spec.fold or ())):
            if result.status == "finished":
                finished[result.spec.seed].append(result)
        folds = self.spec.fold[1] if self.spec.fold else 1
        return [Seed(tuple(runs)) for runs in finished.values() if len(runs) == folds]

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.status == "failed"]
