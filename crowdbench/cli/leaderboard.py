from pathlib import Path
from typing import Annotated

import typer

from crowdbench.cli.table import Datasets, Format, Versions


def command(
    results: Annotated[
        Path | None,
        typer.Argument(
            help="A folder of your runs, or a packed entry, to rank among the reference entries.",
            show_default="results, if it exists",
        ),
    ] = None,
    suite: Annotated[
        str | None, typer.Option(help="Such as real-1.", show_default="the standard suite")
    ] = None,
    track: Annotated[str, typer.Option(help="default or tuned.")] = "default",
    datasets: Datasets = None,
    view: Annotated[
        str | None,
        typer.Option(
            help="Rank on one kind of crowd: people, machines, sparse, dense, many-classes or rare-class. "
            "With all, compare the kinds in one table."
        ),
    ] = None,
    focus: Annotated[str | None, typer.Option(help="Test this method's lead over each other.")] = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Show only N ranks, the baseline and the focus.")
    ] = None,
    score: Annotated[
        str, typer.Option(help="What to rank by: accuracy, macro-f1, log-loss or calibration-error.")
    ] = "accuracy",
    versions: Versions = "newest",
    format: Format = "terminal",
) -> None:
    """Rank the methods on a suite of real crowds."""
    from rich.console import Console

    from crowdbench.benchmark.report.leaderboard import make_leaderboard
    from crowdbench.benchmark.report.text import print_text

    if results is None and Path("results").is_dir():
        results = Path("results")
    print_text(
        make_leaderboard(
            results,
            suite=suite,
            track=track,
            view=view,
            datasets=datasets,
            focus=focus,
            top=top,
            score=score,
            versions=versions,
            format=format,
            console=Console(),
        )
    )
