from pathlib import Path
from typing import Annotated

import typer

from crowdbench.cli.file_options import label_source
from crowdbench.cli.options import Force, Out, with_option_groups
from crowdbench.cli.reader_options import ReaderOptions, Truths

Audit = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE", help="True labels of a random sample, as in the review's audit.csv; repeatable."
    ),
]


@with_option_groups
def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Files of crowd labels, or a folder of them.")
    ],
    *,
    method: Annotated[
        str | None,
        typer.Option(help="An aggregator from `crowdbench list`, or path.py:Class; blend by default."),
    ] = None,
    truth: Truths = None,
    audit: Audit = None,
    seed: Annotated[int, typer.Option(help="Breaks ties, and draws random starts.")] = 0,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column per class.")] = False,
    class_shares: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=SHARE,...", help="How common each class is: a prior, not a quota."),
    ] = None,
    out: Out = None,
    force: Force = False,
    reading: ReaderOptions,
) -> None:
    """Print each item's consensus label and its confidence as CSV."""
    from crowdbench.core.crowds.consensus import Blend
    from crowdbench.core.util.outputs import Output
    from crowdbench.core.util.spreadsheet import write_csv
    from crowdbench.userdata.aggregate import aggregate
    from crowdbench.userdata.class_prior import parse_shares
    from crowdbench.userdata.crowd_sources import plugin_file

    others = [*(truth or ()), *(audit or ())]
    output = (
        Output("--out", out, "a consensus", [*files, *others, plugin_file(method)], force) if out else None
    )
    if output:
        output.check()
    consensus = aggregate(
        label_source(files, others),
        method=Blend if method is None else method,
        seed=seed,
        truth=truth,
        audit=audit,
        probabilities=probabilities,
        class_shares=parse_shares(",".join(class_shares)) if class_shares else None,
        **reading.given(),
    )
    write_csv(consensus, output)
