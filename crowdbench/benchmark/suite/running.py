"""Trains methods on a suite. Whatever a known entry holds is not trained again."""

from collections.abc import Sequence

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.runs.runner import Preparations, execute, known_entries
from crowdbench.benchmark.runs.successive_halving import Trial
from crowdbench.benchmark.runs.tuning import run_trials
from crowdbench.benchmark.store.entries import Tuning
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.suite.suite_job import SuiteJob, contests
from crowdbench.core.settings.suites import STANDARD, TRACKS, load_suite
from crowdbench.core.util.errors import InputError, match_name
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.config.method_names import find_methods


class SuitePlan:
    def __init__(self, grid: Grid, suite: str, track: str, execution: Execution) -> None:
        """Of the grid, only the methods, the data sets and the number of seeds may be given."""
        protocol, given = load_suite(suite), grid.model_fields_set
        if fixed := sorted(given - {"methods", "datasets", "seeds"}):
            raise InputError(
                f"The suite {protocol.name} fixes its protocol, so it takes no {' or '.join(fixed)}. "
                f"To try other settings outside the suite, use --preset {protocol.name}."
            )
        self._seeds = grid.seeds if "seeds" in given else protocol.seeds
        names = grid.datasets if "datasets" in given else ()
        if self._seeds > protocol.seeds or not all(isinstance(name, str) for name in names):
            raise InputError(
                f"The suite {protocol.name} has {protocol.seeds} seeds, and data sets of its own."
            )
        track, methods = match_name(track, TRACKS, "track"), find_methods(grid.methods)
        self._contests = contests(protocol, track, methods, [str(name) for name in names])
        tuned = [contest for contest in self._contests if contest.is_tuned]
        entries = known_entries(execution) if tuned and not execution.force else []
        self._tunings = {one: one.stored_tuning(entries, execution) for one in tuned if not execution.force}
        self._open: list[SuiteJob] = [contest for contest in tuned if not self._tunings.get(contest)]

    def searches(self) -> list[list[Trial]]:
        """The trials whose outcome is not stored."""
        return [contest.trials for contest in self._open]

    def runs(self, outcomes: Sequence[Tuning] = ()) -> list[Run]:
        """Seed by seed. `outcomes` are those of `searches`; without them, the defaults stand in."""
        tunings = self._tunings | dict(zip(self._open, outcomes, strict=False))
        runs = [run for contest in self._contests for run in contest.runs(tunings.get(contest))]
        return sorted((run for run in runs if run.spec.seed < self._seeds), key=lambda run: run.spec.seed)


def run_suite(
    grid: Grid, execution: Execution | None = None, *, suite: str = STANDARD, track: str = "tuned"
) -> list[Result]:
    """Train the grid's methods on a suite's tasks, after tuning them in the tuned track.

    The grid gives the methods, and may narrow the data sets and the seeds. The suite fixes all else.
    """
    execution = execution or Execution()
    plan = SuitePlan(grid, suite, track, execution)
    prepared: Preparations = {}
    return execute(plan.runs(run_trials(plan.searches(), execution, prepared)), execution, prepared)
