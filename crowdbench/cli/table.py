from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from crowdbench.cli.options import with_option_groups
from crowdbench.engine.plugins.lineup import FOCUS

Results = Annotated[Path, typer.Argument(help="The folder that runs were written to.")]
Format = Annotated[str, typer.Option(help="terminal, markdown, latex, tabular (bare LaTeX) or csv.")]
Datasets = Annotated[list[str] | None, typer.Option(help="Only these: a,b.", show_default="all")]
Versions = Annotated[str, typer.Option(help="newest (of each method) or all.")]


@dataclass
class ReportOptions:
    methods: Annotated[
        list[str] | None, typer.Option(help="Only these: all, paper or a,b.", show_default="all")
    ] = None
    datasets: Datasets = None
    cases: Annotated[list[str] | None, typer.Option(help="Only these: IND-I,real.", show_default="all")] = (
        None
    )
    focus: Annotated[
        str | None,
        typer.Option(help="The method to compare with all others.", show_default=FOCUS),
    ] = None
    published: Annotated[
        bool, typer.Option("--published", help="Put the CCC paper's numbers beside ours.")
    ] = False
    mark_ties: Annotated[
        bool,
        typer.Option("--mark-ties", help="Mark the scores that are not significantly below the top one."),
    ] = False
    versions: Versions = "newest"
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B", help="Only the variants with these values of a setting. Repeatable."
        ),
    ] = None


@dataclass
class TableOptions(ReportOptions):
    format: Format = "terminal"
    show: Annotated[
        str,
        typer.Option(
            help="scores, paired (differences), trend (of the focus's lead along a sweep), "
            "ranks (and cost) or recovery (of annotator accuracy)."
        ),
    ] = "scores"
    score: Annotated[
        str, typer.Option(help="accuracy, macro-f1, log-loss, calibration-error or a logged curve, log/NAME.")
    ] = "accuracy"
    rows: Annotated[
        list[str] | None,
        typer.Option(help="Any of best,last,selected.", show_default="all that the runs have"),
    ] = None
    sweeps: Annotated[
        bool | None,
        typer.Option(
            "--sweeps/--no-sweeps",
            help="Show sweeps after the main tables.",
            show_default="not in the terminal's format",
        ),
    ] = None
    axis: Annotated[str | None, typer.Option(help="Only the sweeps of this axis.")] = None
    tag: Annotated[
        str | None,
        typer.Option(help="Only runs with this tag, such as real-1/default; none for the untagged."),
    ] = None


@with_option_groups
def command(results: Results = Path("results"), *, options: TableOptions) -> None:
    """Print the tables of stored results."""
    from crowdbench.benchmark.report.text import print_table

    # A suite's reference entries need no folder.
    absent = options.tag and results == Path("results") and not results.exists()
    print_table([] if absent else results, **vars(options))
