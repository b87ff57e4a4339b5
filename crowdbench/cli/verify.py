from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from crowdbench.core.util.wording import printable

SHOWN_PROBLEMS = 10


def command(
    entry: Annotated[Path, typer.Argument(metavar="ENTRY", help="A file from `pack`, or a folder of them.")],
    retrain: Annotated[
        int, typer.Option(metavar="N", min=0, help="Train N runs again. This runs the entry's source code.")
    ] = 0,
    data_dir: Annotated[
        Path | None,
        typer.Option(envvar="CROWDBENCH_DATA", help="Take the true test labels from the data sets here."),
    ] = None,
) -> None:
    """Check that an entry is complete, on protocol and no copy, and recompute its scores."""
    from crowdbench import Execution, verify_entries

    findings = verify_entries(entry, retrain=retrain, execution=Execution(data_dir=data_dir))
    for name, group in groupby(findings, lambda finding: finding.entry):
        print(printable(name))
        for finding in group:
            print(
                f"  {'FAILED' if finding.problems else 'passed'}  {finding.check}: {printable(finding.extent)}"
            )
            for problem in finding.problems[:SHOWN_PROBLEMS]:
                print(f"          {printable(problem)}")
            if len(finding.problems) > SHOWN_PROBLEMS:
                print(f"          and {len(finding.problems) - SHOWN_PROBLEMS} more")
    if any(finding.problems for finding in findings):
        raise typer.Exit(1)
