import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from crowdbench.cli.file_options import (
    CategoryColumns,
    IdColumn,
    IgnoreFeatures,
    Inputs,
    KeepFeatures,
    RowIds,
    TextColumns,
    label_source,
    parse_row_ids,
)
from crowdbench.cli.options import Device, Force, with_option_groups
from crowdbench.cli.reader_options import ReaderOptions, Truths
from crowdbench.core.util.errors import InputError


@dataclass(frozen=True)
class InputOptions:
    """What gives the review a model's predictions and the items' texts."""

    inputs: Inputs = None
    row_ids: RowIds = None
    id_column: IdColumn = None
    text_columns: TextColumns = None
    category_columns: CategoryColumns = None
    ignore_features: IgnoreFeatures = None
    keep_features: KeepFeatures = None
    device: Device = None

    def given(self) -> dict[str, Any]:
        values = vars(self) | {"row_ids": parse_row_ids(self.row_ids)}
        return {name: value for name, value in values.items() if value}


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
        typer.Option(metavar="FOLDER", help="Also write the review: index.html, items.csv, annotators.csv."),
    ] = None,
    force: Force = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything as JSON.")] = False,
    truth: Truths = None,
    class_order: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="The classes as steps of a scale, for ordinal alpha.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds all that is drawn at random.")] = 0,
    permutations: Annotated[int, typer.Option(help="Shuffles in the test of annotators' differences.")] = 999,
    case: Annotated[str | None, typer.Option(help="A data set's simulated case, IND-I if not given.")] = None,
    data_dir: Annotated[Path | None, typer.Option(help="Where data sets are kept.")] = None,
    files: InputOptions,
    reading: ReaderOptions,
) -> None:
    """Describe a crowd: its size, agreement, annotators and the items that need a second look."""
    from crowdbench.userdata.review.inspection import inspect_crowd
    from crowdbench.userdata.review.terminal import print_inspection

    source = label_source(sources, [*(truth or ()), *(files.inputs or ())])
    options: dict[str, Any] = reading.given() | {
        "truth": truth,
        "seed": seed,
        "permutations": permutations,
        "case": case,
        "data_dir": data_dir,
        "class_order": class_order,
    }
    if out is None:
        if files.given():
            raise InputError("--inputs and the flags that go with it serve the review. Add --out FOLDER.")
        found = inspect_crowd(source, **options)
    else:
        from crowdbench.userdata.review.writing import write_review

        found = write_review(source, out, force=force, **files.given(), **options)
    if as_json:
        print(json.dumps(found, indent=2, allow_nan=False))
    else:
        print_inspection(found)
