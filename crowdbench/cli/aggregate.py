from pathlib import Path
from typing import Annotated

import typer

from crowdbench.cli.file_options import label_source
from crowdbench.cli.options import Force, Out, with_option_groups
from crowdbench.cli.reader_options import ReaderOptions, Truths


@with_option_groups
def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Files of crowd labels, or a folder of them.")
    ],
    *,
    method: Annotated[
        str, typer.Option(help="An aggregator from `crowdbench list`, or path.py:Class.")
    ] = "major-vote",
    truth: Truths = None,
    seed: Annotated[int, typer.Option(help="Breaks ties, and draws random starts.")] = 0,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column per class.")] = False,
    class_shares: Annotated[
        str | None,
        typer.Option(metavar="CLASS=SHARE,...", help="How common each class is: a prior, not a quota."),
    ] = None,
    out: Out = None,
    force: Force = False,
    reading: ReaderOptions,
) -> None:
    """Print each item's consensus label and its confidence as CSV."""
    from crowdbench.core.util.outputs import Output
    from crowdbench.core.util.spreadsheet import write_csv
    from crowdbench.userdata.aggregate import aggregate
    from crowdbench.userdata.class_prior import parse_shares

    truth, plugin = truth or [], method[: method.rfind(".py") + 3] if ".py" in method else None
    output = out and Output("--out", out, "a consensus", [*files, *truth, plugin], force)
    if output:
        output.check()
    consensus = aggregate(
        label_source(files, truth),
        method=method,
        seed=seed,
        truth=truth,
        probabilities=probabilities,
        class_shares=None if class_shares is None else parse_shares(class_shares),
        **reading.given(),
    )
    write_csv(consensus, output)
