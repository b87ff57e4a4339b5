from pathlib import Path
from typing import Annotated

import typer


def command(
    results: Annotated[Path, typer.Argument(help="The folder that runs were written to.")] = Path("results"),
    out: Annotated[Path, typer.Option(help="The folder for the page and its figures.")] = Path("report"),
    methods: Annotated[str, typer.Option(help="Only these: all, paper or a,b.", show_default="all")] = "",
    datasets: Annotated[str, typer.Option(help="Only these: a,b.", show_default="all")] = "",
    cases: Annotated[str, typer.Option(help="Only these: IND-I,real.", show_default="all")] = "",
    focus: Annotated[
        str | None, typer.Option(help="The method in the M.I. rows and paired tests.", show_default="ccc")
    ] = None,
    published: Annotated[
        bool, typer.Option("--published", help="Put the CCC paper's numbers beside ours.")
    ] = False,
    mark_ties: Annotated[
        bool, typer.Option("--mark-ties", help="Mark what a paired test cannot tell from the top score.")
    ] = False,
) -> None:
    """Write one HTML page of tables and figures, and each figure as PDF and PNG."""
    from crowdbench.report.page import write_report

    page = write_report(
        results,
        out,
        methods=methods,
        datasets=datasets,
        cases=cases,
        focus=focus,
        published=published,
        mark_ties=mark_ties,
    )
    print(page)
