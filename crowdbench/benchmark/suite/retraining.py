"""Trains a sample of an entry's runs again, and compares the predictions."""

import math
import random
from collections.abc import Sequence
from statistics import fmean

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.runs.runner import execute
from crowdbench.benchmark.store.entries import Entry
from crowdbench.benchmark.store.records import Result
from crowdbench.core.util.wording import counted

# Another processor rounds differently, and training amplifies that.
LEAST_AGREEMENT = 0.9
MOST_GAP = 0.03
MOST_LOG_LOSS_CHANGE = 0.2


def _departure(again: Result, claimed: Result) -> str:
    ours, theirs = again.predictions, claimed.predictions
    if ours is None or theirs is None or ours.items != theirs.items:
        return again.error or "its test set is another"
    same = (ours.classes() == theirs.classes()).mean()
    if same < LEAST_AGREEMENT or abs(theirs.right().mean() - ours.right().mean()) > MOST_GAP:
        return (
            f"trained again, it scores {ours.right().mean():.2%} against the entry's "
            f"{theirs.right().mean():.2%}, and repeats {same:.1%} of its predictions"
        )
    loss, claimed_loss = (run.curve.get("log_loss", [0])[-1] or 0 for run in (again, claimed))
    if not math.isclose(loss, claimed_loss, rel_tol=MOST_LOG_LOSS_CHANGE, abs_tol=0.02):
        return f"trained again, its log loss is {loss:.3f} against the entry's {claimed_loss:.3f}"
    return ""


def retrain_sample(
    entry: Entry, runs: Sequence[Run], count: int, execution: Execution
) -> tuple[list[Result], list[str], str]:
    """The new results, the problems, and a summary. The sample is unseeded, so that an author cannot foresee it."""
    claimed = {result.id: result for result in entry.results if result.predictions}
    if not (runs := [run for run in runs if run.spec.id in claimed]):
        return [], ["None of its runs is one that its method gives."], "no run"
    results = execute(random.SystemRandom().sample(runs, min(count, len(runs))), execution)
    problems = [f"{run.spec.name}: {why}." for run in results if (why := _departure(run, claimed[run.id]))]
    summary = counted(len(results), "run")
    if finished := [run for run in results if run.predictions]:
        gap = fmean(claimed[run.id].last_accuracy - run.last_accuracy for run in finished)
        summary += f"; the entry's accuracy minus ours averages {100 * gap:+.2f} points"
    return results, problems, summary
