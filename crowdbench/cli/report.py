from pathlib import Path
from typing import Annotated

import typer

from crowdbench.cli.options import Force, with_option_groups
from crowdbench.cli.table import ReportOptions, Results


@with_option_groups
def command(
    results: Results = Path("results"),
    *,
    out: Annotated[Path, typer.Option(help="The folder for the page and its figures.")] = Path("report"),
    force: Force = False,
    options: ReportOptions,
) -> None:
    """Write one HTML page of tables and figures, and each figure as PDF and PNG."""
    from crowdbench.benchmark.report.page import write_report

    print(write_report(results, out, force=force, **vars(options)))
