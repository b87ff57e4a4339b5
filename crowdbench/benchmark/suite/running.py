"""Trains methods on a suite. Whatever a known entry holds is not trained again."""

from collections.abc import Sequence

from crowdbench.benchmark.runs.finished import known_entries
from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.runs.runner import Preparations, execute
from crowdbench.benchmark.runs.successive_halving import Trial
from crowdbench.benchmark.runs.tuning import run_trials
from crowdbench.benchmark.store.entries import Tuning
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.suite.suite_job import suite_jobs
from crowdbench.core.settings.suites import STANDARD, load_suite
from crowdbench.engine.config.grid import Grid


class SuitePlan:
    """A suite's jobs, with what is stored of their tuning."""

    def __init__(self, grid: Grid, suite: str, track: str, execution: Execution) -> None:
        self.jobs = suite_jobs(protocol := load_suite(suite), track, grid)
        self._seeds = grid.seeds if "seeds" in grid.model_fields_set else protocol.seeds
        tuned = [job for job in self.jobs if job.is_tuned]
        reused = [] if execution.force else tuned
        entries = known_entries((job.runs(None)[0] for job in reused), execution)
        self.tunings = {job: tuning for job in reused if (tuning := job.stored_tuning(entries, execution))}
        self.untuned = [job for job in tuned if job not in self.tunings]

    def searches(self) -> list[list[Trial]]:
        """The trials whose outcome is not stored."""
        return [job.trials for job in self.untuned]

    def runs(self, outcomes: Sequence[Tuning] = ()) -> list[Run]:
        """Seed by seed. `outcomes` are those of `searches`; without them, the defaults stand in."""
        tunings = self.tunings | dict(zip(self.untuned, outcomes, strict=False))
        runs = [run for job in self.jobs for run in job.runs(tunings.get(job))]
        return sorted((run for run in runs if run.spec.seed < self._seeds), key=lambda run: run.spec.seed)


def run_suite(
    grid: Grid, execution: Execution | None = None, *, suite: str = STANDARD, track: str = "default"
) -> list[Result]:
    """Train the grid's methods on a suite's tasks, after tuning them in the tuned track.

    The grid gives the methods, and may narrow the data sets and the seeds. In the default track it may also set
    or cross the methods' own settings, which gives variants. The suite fixes all else.
    """
    execution = execution or Execution()
    plan = SuitePlan(grid, suite, track, execution)
    prepared: Preparations = {}
    return execute(plan.runs(run_trials(plan.searches(), execution, prepared)), execution, prepared)
