from pathlib import Path
from typing import Annotated

import typer

from crowdbench.cli.file_options import label_source
from crowdbench.cli.options import Out, with_option_groups
from crowdbench.cli.reader_options import ReaderOptions, Truth


@with_option_groups
def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Files of crowd labels, or a folder of them.")
    ],
    *,
    method: Annotated[
        str, typer.Option(help="An aggregator from `crowdbench list`, or path.py:Class.")
    ] = "major-vote",
    truth: Truth = None,
    seed: Annotated[int, typer.Option(help="Breaks ties, and draws random starts.")] = 0,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column per class.")] = False,
    class_shares: Annotated[
        str | None,
        typer.Option(metavar="CLASS=SHARE,...", help="How common each class is: a prior, not a quota."),
    ] = None,
    out: Out = None,
    reading: ReaderOptions,
) -> None:
    """Print each item's consensus label and its confidence as CSV."""
    from crowdbench.core.util.outputs import check_output
    from crowdbench.core.util.spreadsheet import write_csv
    from crowdbench.userdata.aggregate import aggregate
    from crowdbench.userdata.class_prior import parse_shares

    check_output("--out", out, reads=[*files, truth])
    consensus = aggregate(
        label_source(files, [truth]),
        method=method,
        seed=seed,
        truth=truth,
        probabilities=probabilities,
        class_shares=None if class_shares is None else parse_shares(class_shares),
        **reading.given(),
    )
    write_csv(consensus, out)
