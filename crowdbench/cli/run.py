from typing import TYPE_CHECKING, Annotated

import typer

from crowdbench.cli.file_options import FileOptions
from crowdbench.cli.grid_options import (
    ExecutionOptions,
    GridFile,
    GridOptions,
    exit_if_failed,
    print_forecast,
)
from crowdbench.cli.options import panel_flag, with_option_groups
from crowdbench.core.util.errors import InputError

if TYPE_CHECKING:
    from crowdbench import Execution, Grid

Suite = Annotated[str | None, panel_flag("What to run", "--suite", "NAME", "A suite: real-1 or real-2.")]
Track = Annotated[
    str | None, panel_flag("What to run", "--track", "NAME", "default or tuned; default if not given.")
]


@with_option_groups
def command(
    file: GridFile = None,
    *,
    suite: Suite = None,
    track: Track = None,
    what: GridOptions,
    files: FileOptions,
    how: ExecutionOptions,
) -> None:
    """Train a grid of methods, data sets, cases and seeds, and print its table."""
    grid, execution = what.grid(file, files.source()), how.execution()
    if suite:
        return _run_suite(grid, execution, suite, track or "default", dry_run=how.dry_run)
    if track:
        raise InputError("A track belongs to a suite. Add --suite NAME.")

    from crowdbench.benchmark.report.text import print_table
    from crowdbench.benchmark.runs.runner import plan_grid, run_grid

    if how.dry_run:
        return print_forecast(plan_grid(grid, execution.devices), execution)
    if results := run_grid(grid, execution):
        print_table(results)
    exit_if_failed(results, execution.out)


def _run_suite(grid: "Grid", execution: "Execution", suite: str, track: str, *, dry_run: bool) -> None:
    from crowdbench.benchmark.report.leaderboard import print_suite_results
    from crowdbench.benchmark.runs.successive_halving import TuningIncomplete
    from crowdbench.benchmark.runs.tuning import likely_runs, trial_execution
    from crowdbench.benchmark.suite.running import SuitePlan, run_suite

    if dry_run:
        plan = SuitePlan(grid, suite, track, execution)
        if searches := plan.searches():
            print_forecast(likely_runs(searches, execution), trial_execution(execution))
            typer.echo("After those trials come the runs below, timed here at the defaults.", err=True)
        return print_forecast(plan.runs(), execution)
    try:
        results = run_suite(grid, execution, suite=suite, track=track)
    except TuningIncomplete as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None
    if any(result.status == "finished" for result in results):
        print_suite_results(results)
    exit_if_failed(results, execution.out)
