import json
from pathlib import Path
from typing import Annotated, Any

import typer

from crowdbench.cli.aggregate import Audit
from crowdbench.cli.file_options import InputOptions, label_source
from crowdbench.cli.options import Device, Force, with_option_groups
from crowdbench.cli.reader_options import ReaderOptions, Truths
from crowdbench.core.util.errors import InputError


@with_option_groups
def command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Files of crowd labels, a folder of them, or a data set's name."
        ),
    ],
    *,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Also write the review: a page, two tables and audit.csv."),
    ] = None,
    force: Force = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything as JSON.")] = False,
    truth: Truths = None,
    audit: Audit = None,
    audit_size: Annotated[
        int | None, typer.Option(help="How many items audit.csv gets; 200 by default.")
    ] = None,
    class_order: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B,C", help="The classes as steps of a scale, for ordinal alpha."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds all that is drawn at random.")] = 0,
    permutations: Annotated[int, typer.Option(help="Shuffles in the test of annotators' differences.")] = 999,
    case: Annotated[str | None, typer.Option(help="A data set's simulated case, IND-I if not given.")] = None,
    data_dir: Annotated[Path | None, typer.Option(help="Where data sets are kept.")] = None,
    device: Device = None,
    files: InputOptions,
    reading: ReaderOptions,
) -> None:
    """Describe a crowd: its size, agreement, annotators and the items that need a second look."""
    from crowdbench.userdata.review.inspection import inspect_crowd
    from crowdbench.userdata.review.terminal import print_inspection

    source = label_source(sources, [*(truth or ()), *(audit or ()), *(files.inputs or ())])
    options: dict[str, Any] = reading.given() | {
        "truth": truth,
        "audit": audit,
        "seed": seed,
        "permutations": permutations,
        "case": case,
        "data_dir": data_dir,
        "class_order": ",".join(class_order) if class_order else None,
    }
    given: dict[str, Any] = files.given() | {
        name: value for name, value in (("device", device), ("audit_size", audit_size)) if value is not None
    }
    if out is None:
        if given:
            raise InputError(
                "--inputs, --audit-size and the flags that go with them serve the review. Add --out FOLDER."
            )
        found = inspect_crowd(source, **options)
    else:
        from crowdbench.userdata.review.writing import write_review

        found = write_review(source, out, force=force, **given, **options)
    if as_json:
        print(json.dumps(found, indent=2, allow_nan=False))
    else:
        print_inspection(found)
