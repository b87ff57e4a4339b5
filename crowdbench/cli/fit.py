import logging
from pathlib import Path
from typing import Annotated

import typer

from crowdbench.cli.file_options import FileOptions
from crowdbench.cli.grid_options import SettingsOptions
from crowdbench.cli.options import Device, Force, with_option_groups
from crowdbench.core.util.errors import InputError

log = logging.getLogger(__name__)


@with_option_groups
def command(
    grid: Annotated[
        Path | None, typer.Argument(metavar="[GRID.toml]", help="Settings from `tune`; flags override them.")
    ] = None,
    *,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="auto, a name or path.py:Class, in place of the default."),
    ] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="How long auto may train for; no limit by default."),
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(metavar="N", help="Folds that score and calibrate the model; 3 by default, 0 for none."),
    ] = None,
    balanced: Annotated[
        bool, typer.Option("--balanced", help="Answer for the best mean recall, not for the best accuracy.")
    ] = False,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model to write.")] = Path(
        "model.safetensors"
    ),
    corrected: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write corrected training labels, as CSV.")
    ] = None,
    settings: SettingsOptions,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the weights and the batches.")] = 0,
    force: Force = False,
    device: Device = None,
    files: FileOptions,
) -> None:
    """Train a classifier on all of your labelled items, score it on held-out labels, and save it."""
    from crowdbench.core.util.outputs import Output
    from crowdbench.engine.config.grid import Grid

    named = Grid.from_toml(grid).files() if grid else []
    reads = [grid, *named, *files.paths(), method and method.rpartition(":")[0]]
    Output("--out", out, "a model", reads, force).check()
    labels_out = (
        Output("--corrected", corrected, "corrected labels", [out, *reads], force) if corrected else None
    )
    if labels_out:
        labels_out.check()
    chosen = settings.given()
    if (source := files.source()) is None:
        raise InputError("fit needs your data: --annotations FILE and --inputs PATH.")

    from crowdbench.core.util.files import is_stream
    from crowdbench.core.util.spreadsheet import write_csv
    from crowdbench.engine.training.loop import BadPrediction, Diverged
    from crowdbench.userdata.fit.display import print_fit
    from crowdbench.userdata.fit.estimator import CrowdClassifier

    model = CrowdClassifier(
        method,
        folds=folds,
        balanced=balanced,
        time_limit=time_limit,
        settings=chosen,
        grid=grid,
        preset=settings.preset,
        device=device,
        random_state=seed,
    )
    try:
        model.fit(source)
    except (Diverged, BadPrediction) as error:
        hint = " Try a lower train.lr." if isinstance(error, Diverged) else ""
        log.error(f"Training failed, and no model was written: {error}.{hint}")
        raise typer.Exit(1) from None
    model.save(out, force=force)
    # An output may be going to standard output itself.
    print_fit(model, stderr=any(path and is_stream(path) for path in (out, corrected)))
    log.info(f"Wrote {out}. Next: crowdbench predict {out} --inputs PATH")
    if corrected:
        write_csv(model.corrected_labels_, labels_out)
        log.info(f"Wrote {corrected}.")
