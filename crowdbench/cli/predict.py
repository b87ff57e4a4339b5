from pathlib import Path
from typing import Annotated

import typer

from crowdbench.cli.file_options import IdColumn, Inputs, RowIds, input_paths, parse_row_ids
from crowdbench.cli.options import Device, Force, Out, with_option_groups
from crowdbench.cli.reader_options import TableFlags
from crowdbench.core.util.errors import InputError


@with_option_groups
def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model from `fit` or `run --keep model`.")],
    inputs: Inputs = None,
    row_ids: RowIds = None,
    id_column: IdColumn = None,
    text_columns: Annotated[
        list[str] | None,
        typer.Option("--text-column", metavar="NAME", help="The texts' column, if it has another name here."),
    ] = None,
    by_position: Annotated[
        bool,
        typer.Option("--by-position", help="Without a header, take the features in their training order."),
    ] = False,
    allow_blank: Annotated[
        bool,
        typer.Option("--allow-blank", help="Predict although a feature is absent, or mostly blank or new."),
    ] = False,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column per class.")] = False,
    balanced: Annotated[
        bool | None,
        typer.Option(
            "--balanced/--no-balanced", help="Answer for the best mean recall; by default as in fit."
        ),
    ] = None,
    out: Out = None,
    force: Force = False,
    method: Annotated[
        str | None, typer.Option(metavar="path.py:Class", help="The method again, if it came from a file.")
    ] = None,
    device: Device = None,
    *,
    reading: TableFlags,
) -> None:
    """Print a saved model's label and confidence for each item as CSV."""
    if not inputs:
        raise InputError("predict needs the items' features, images or texts: --inputs PATH.")

    from crowdbench.core.util.outputs import Output

    reads = [model, *input_paths(inputs, row_ids), method and method.rpartition(":")[0]]
    if output := Output("--out", out, "predictions", reads, force) if out else None:
        output.check()

    from crowdbench.core.util.spreadsheet import write_csv
    from crowdbench.engine.training.loop import Diverged
    from crowdbench.userdata.fit.estimator import CrowdClassifier

    loaded = CrowdClassifier.load(model, method=method, device=device)
    if balanced is not None:
        loaded.balanced = balanced
    try:
        table = loaded.predict_table(
            inputs,
            probabilities=probabilities,
            row_ids=parse_row_ids(row_ids),
            id_column=id_column,
            text_columns=text_columns,
            by_position=by_position,
            allow_blank=allow_blank,
            **reading.for_inputs(),
        )
    except Diverged as error:
        raise InputError(
            f"Cannot predict: {error}. Are the inputs in the units of the training data?"
        ) from error
    write_csv(table, output)
