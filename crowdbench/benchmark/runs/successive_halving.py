"""Judges trials fold by fold, and drops the worse half after each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from crowdbench.benchmark.runs.job.selection import CRITERIA, by_mean_rank
from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.store.entries import TrialRecord, Tuning
from crowdbench.benchmark.store.records import Result

FINALISTS = 4
"""The trials are never narrowed further, so that the last folds still have a choice to make."""


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    runs: list[Run]
    """One for each fold."""


class TuningIncomplete(RuntimeError):
    """Trials failed or are missing, for a reason other than their settings."""


def trials_by_fold(trials: int, folds: int) -> list[int]:
    """How many trials run on each fold, unless some diverge."""
    return [min(trials, max(math.ceil(trials / 2**fold), FINALISTS)) for fold in range(folds)]


def _ranked(records: Mapping[int, TrialRecord]) -> list[int]:
    """The indices of those that did not diverge, best first."""
    whole = {index: record.scores for index, record in records.items() if record.scores}
    scores = {name: [scores.get(name, 0) for scores in whole.values()] for name in CRITERIA}
    return [list(whole)[rank] for rank in by_mean_rank(scores)] if whole else []


def best_trial(trials: Sequence[TrialRecord]) -> int | None:
    """The index of the best mean rank among those that ran every fold."""
    finalists = {index: trial for index, trial in enumerate(trials) if trial.dropped_after is None}
    return next(iter(_ranked(finalists)), None)


def _record(trial: Trial, folds: Sequence[Result]) -> TrialRecord:
    """The last epoch's scores, averaged over these folds."""
    if any(fold.diverged for fold in folds):
        return TrialRecord(settings=trial.settings, scores=None)
    scores = {
        name: round(fmean(fold.curve[name][-1] or 0 for fold in folds), 7)
        for name in (*CRITERIA, "agreement")
    }
    dropped_after = len(folds) if len(folds) < len(trial.runs) else None
    return TrialRecord(settings=trial.settings, scores=scores, dropped_after=dropped_after)


def halve(trials: Sequence[Trial], results: Mapping[str, Result]) -> Tuning | list[Run]:
    """The outcome, or else the runs that are needed next.

    The first trial, which has the defaults, stays in to the end unless it diverges.
    """
    # Divergence is a verdict on the settings. Any other failure would give one method a smaller budget.
    judged = {
        run: result for run, result in results.items() if result.status == "finished" or result.diverged
    }
    records: dict[int, TrialRecord] = {}
    ranking = list(range(len(trials)))
    for fold, count in enumerate(trials_by_fold(len(trials), len(trials[0].runs))):
        running = sorted(sorted(ranking, key=lambda index: index != 0)[:count])
        runs = [trials[index].runs[fold] for index in running]
        if missing := [run for run in runs if run.spec.id not in judged]:
            return missing
        for index in running:
            so_far = [judged[run.spec.id] for run in trials[index].runs[: fold + 1]]
            records[index] = _record(trials[index], so_far)
        ranking = _ranked({index: records[index] for index in running})
    if not ranking:
        spec = trials[0].runs[0].spec
        raise TuningIncomplete(
            f"Every trial of {spec.method} on {spec.dataset} that was not dropped diverged."
        )
    return Tuning(trials=list(records.values()), chosen=ranking[0])
