"""Trains a sample of an entry's runs again, and compares the predictions."""

import random
from collections.abc import Sequence

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.runs.runner import execute
from crowdbench.benchmark.store.entries import Entry
from crowdbench.core.util.wording import counted

# Another processor rounds differently, and training amplifies that.
LEAST_AGREEMENT = 0.9
MOST_GAP = 0.03


def retrain_sample(
    entry: Entry, runs: Sequence[Run], count: int, execution: Execution
) -> tuple[list[str], str]:
    """The problems, and what was retrained. The sample is unseeded, so that an author cannot foresee it."""
    claimed = {result.id: result.predictions for result in entry.results if result.predictions}
    if not (runs := [run for run in runs if run.spec.id in claimed]):
        return ["None of its runs is one that its method gives."], "no run"
    problems, gaps = [], []
    for again in (results := execute(random.SystemRandom().sample(runs, min(count, len(runs))), execution)):
        ours, theirs = again.predictions, claimed[again.id]
        if ours is None or ours.items != theirs.items:
            problems.append(f"{again.spec.name}: {again.error or 'its test set is another'}.")
            continue
        same = (ours.classes() == theirs.classes()).mean()
        gaps.append(gap := theirs.right().mean() - ours.right().mean())
        if same < LEAST_AGREEMENT or abs(gap) > MOST_GAP:
            problems.append(
                f"{again.spec.name}: trained again, it scores {ours.right().mean():.2%} against the entry's "
                f"{theirs.right().mean():.2%}, and repeats {same:.1%} of its predictions."
            )
    mean = (
        f"; the entry's accuracy minus ours averages {100 * sum(gaps) / len(gaps):+.2f} points"
        if gaps
        else ""
    )
    return problems, counted(len(results), "run") + mean
