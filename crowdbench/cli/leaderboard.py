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
    track: Annotated[
        str | None, typer.Option(help="default or tuned.", show_default="tuned, if it can rank two methods")
    ] = None,
    datasets: Datasets = "",
    focus: Annotated[str | None, typer.Option(help="Give this method's lead over each other.")] = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Show only N ranks, the baseline and the focus.")
    ] = None,
    score: Annotated[
        str, typer.Option(help="accuracy, macro-f1, log-loss or calibration-error.")
    ] = "accuracy",
    versions: Versions = "newest",
    format: Format = "terminal",
) -> None:
    """Rank the methods on the standard suite."""
    from rich.console import Console

    from crowdbench.benchmark.report.leaderboard import make_leaderboard
    from crowdbench.benchmark.report.text import print_text

    if results is None and Path("results").is_dir():
        results = Path("results")
    print_text(
        make_leaderboard(
            results,
            track=track,
            datasets=datasets,
            focus=focus,
            top=top,
            score=score,
            versions=versions,
            format=format,
            console=Console(),
        )
    )
