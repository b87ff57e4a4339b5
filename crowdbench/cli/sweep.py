from pathlib import Path
from typing import Annotated

import typer

from crowdbench.cli.file_options import FileOptions
from crowdbench.cli.grid_options import ExecutionOptions, GridOptions, exit_if_failed, print_forecast
from crowdbench.cli.options import parse_values, with_option_groups

AXIS_HELP = (
    "annotations-per-annotator, labels-per-item, imbalance, a setting such as ccc.groups, or a grid file."
)


@with_option_groups
def command(
    axis: Annotated[str, typer.Argument(help=AXIS_HELP)],
    values: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The axis's values; the built-in axes have defaults."),
    ] = None,
    *,
    what: GridOptions,
    files: FileOptions,
    how: ExecutionOptions,
) -> None:
    """Run a grid along one axis, and end with a table and a figure."""
    from_file = axis.endswith(".toml")
    grid, execution = what.grid(Path(axis) if from_file else None, files.source()), how.execution()
    grid = grid if from_file else grid.replace(axis=axis)
    if values:
        grid = grid.replace(values=[value for text in values for value in parse_values(text)])

    from crowdbench.benchmark.report.sweeps import show_sweep
    from crowdbench.benchmark.runs.sweep import plan_sweep, run_sweep

    if how.dry_run:
        return print_forecast(plan_sweep(grid, execution.devices)[1], execution)
    sweep, results = run_sweep(grid, execution)
    if any(result.status == "finished" for result in results):
        for path in show_sweep(sweep, results, execution.out / "figures", how.force):
            typer.echo(f"Wrote {path}", err=True)
    exit_if_failed(results, execution.out)
