from pathlib import Path
from typing import Annotated

import typer

from crowdbench.cli.file_options import FileOptions
from crowdbench.cli.grid_options import ExecutionOptions, GridFile, GridOptions, print_forecast
from crowdbench.cli.options import with_option_groups
from crowdbench.core.util.wording import printable


@with_option_groups
def command(
    file: GridFile = None,
    trials: Annotated[
        int, typer.Option(metavar="N", help="Settings tried per method, the defaults first.")
    ] = 16,
    write: Annotated[Path, typer.Option(help="The grid file to write, for `run`.")] = Path("tuned.toml"),
    *,
    what: GridOptions,
    files: FileOptions,
    how: ExecutionOptions,
) -> None:
    """Choose each method's settings on held-out crowd labels, with one budget for all."""
    grid, execution = what.grid(file, files.source()), how.execution()

    from crowdbench.benchmark.runs.planner import Planner
    from crowdbench.benchmark.runs.successive_halving import TuningIncomplete
    from crowdbench.benchmark.runs.tuning import grid_text, likely_runs, plan_trials, trial_execution, tune
    from crowdbench.core.util.outputs import Output
    from crowdbench.engine.config.method_names import find_methods

    code = [one.path for method in find_methods(grid.methods) for one in method.files]
    reads = [file, *files.paths(), *grid.files(), *code]
    output = Output("--write", write, "a tuned grid", reads, how.force, "trains the finished trials again")
    output.check()
    if how.dry_run:
        searches = plan_trials(Planner(grid, execution.devices), trials)
        return print_forecast(likely_runs(searches, execution), trial_execution(execution))
    try:
        tuned, choices = tune(grid, execution, trials=trials)
    except TuningIncomplete as error:
        typer.echo(f"No grid was written. {error}", err=True)
        raise typer.Exit(1) from None
    budget = (
        f"{trials} trials per method, halved successively over {grid.folds} folds of held-out crowd labels"
    )
    with output.write() as written:
        written.write(grid_text(tuned, f"Written by `crowdbench tune`: {budget}.").encode())

    print(f"Agreement in percent, default -> tuned ({budget}). The choice flatters the second figure.")
    for choice in choices:
        default = "diverged" if choice.default_agreement is None else f"{100 * choice.default_agreement:.2f}"
        chosen = ", ".join(f"{key.partition('.')[2]}={value}" for key, value in choice.settings.items())
        name = f"{choice.dataset} {choice.case} {choice.method}"
        print(f"{printable(name):<32} {default} -> {100 * choice.agreement:.2f}  {chosen or 'the defaults'}")
    again = ", with the same flags for your data" if files.source() else ""
    typer.echo(f"Wrote {write}. Next: crowdbench run {write}{again}", err=True)
