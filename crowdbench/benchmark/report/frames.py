"""Results as tidy DataFrames, for notebooks."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.benchmark.report.compare.frame import tabulate
from crowdbench.benchmark.report.compare.scores import ACCURACY, HELD_OUT, METRICS
from crowdbench.benchmark.store.artifacts import FILES, read_arrays
from crowdbench.benchmark.store.results import locate_results
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.util.errors import InputError

_OTHER_SCORES = ("macro_f1", "log_loss", "calibration_error", "agreement")


def _runs(root: str | Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The runs, and the columns that tell them apart."""
    located = locate_results(root)
    runs = tabulate(result for result, _ in located)
    runs = runs.sort_values(
        ["dataset", "case", "method", "column_id", "variant_id", "seed", "fold"], ignore_index=True
    )
    folders = {result.id: folder for result, folder in located}
    runs["folder"] = pd.Series([folders[run] for run in runs["run"]], dtype=object)

    specs = list(runs["spec"])
    runs["preset"] = [spec.display.preset for spec in specs]
    runs["fold"] = runs["fold"].astype("Int64").where(runs["folds"] > 1)
    runs = runs.astype(dict.fromkeys(("dataset", "case", "method", "version", "tag", "run"), str))
    names = runs[["dataset", "case", "method", "version", "seed", "fold", "tag", "preset"]]
    changed = sorted({key for spec in specs for key in spec.display.changed})
    settings = pd.DataFrame([_settings(spec, changed) for spec in specs], columns=changed)
    return runs, pd.concat([names, settings, runs["run"]], axis=1)


def _settings(spec: RunSpec, names: list[str]) -> list[Any]:
    """The values in force, changed or not, so that grouping by one keeps the runs at its default."""
    known = spec.display.changed | spec.flat_settings()
    return [tuple(value) if isinstance(value, list) else value for value in map(known.get, names)]


def load_scores(folder: str | Path) -> pd.DataFrame:
    """A row for each run below a results folder or in an entry file. Scores are fractions of 1.

    `best`, `last` and `selected` are of the curve that `score` names, and the other scores are the last
    epoch's. Each setting that some run changed has a column. `folder` is None for a run in an entry.
    """
    runs, names = _runs(folder)
    results, curves = list(runs["result"]), list(runs["curves"])
    kinds = [next((name for name in ("accuracy", "agreement") if name in own), None) for own in curves]
    accuracy, agreement = (replace(score, scale=1) for score in (ACCURACY, HELD_OUT))
    return names.drop(columns="run").assign(
        score=pd.Series(kinds, dtype=object),
        **{metric: accuracy.of(runs, metric).fillna(agreement.of(runs, metric)) for metric in METRICS},
        **{
            name: pd.Series([own.get(name, [None])[-1] for own in curves], dtype=float)
            for name in _OTHER_SCORES
        },
        selected_epoch=pd.Series([run.selected_epoch for run in results], dtype="Int64").where(
            np.array(kinds) == "accuracy"
        ),
        epochs=pd.Series(
            [len(own[kind]) if kind else None for own, kind in zip(curves, kinds, strict=True)], dtype="Int64"
        ),
        seconds=runs["seconds"].where(runs["finished"]),
        status=[run.status for run in results],
        error=pd.Series([run.error for run in results], dtype=object),
        run=names["run"],
        folder=runs["folder"],
    )


def load_curves(folder: str | Path) -> pd.DataFrame:
    """A row for each epoch, from 0, of each finished run, and a column for each curve, logged ones included."""
    runs, names = _runs(folder)
    lengths = np.array([len(next(iter(own.values()), ())) for own in runs["curves"]], dtype=int)
    starts = lengths.cumsum() - lengths
    curves: dict[str, Any] = {}
    for own, start in zip(runs["curves"], starts, strict=True):
        for name, values in own.items():
            if name not in curves:
                curves[name] = np.full(lengths.sum(), np.nan)
            curves[name][start : start + len(values)] = values
    epochs = pd.DataFrame({"epoch": np.arange(lengths.sum()) - starts.repeat(lengths)} | curves)
    return pd.concat([names.loc[names.index.repeat(lengths)].reset_index(drop=True), epochs], axis=1)


def load_probabilities(folder: str | Path) -> pd.DataFrame:
    """What `--keep probabilities` saved in one run's folder, with a row for each item.

    The columns are `part`, `item`, `truth`, `label`, `confidence`, and `p_CLASS` for each class.
    """
    path = Path(folder)
    if path.is_dir() and not (path := path / FILES["probabilities"]).exists():
        raise InputError(
            f"{folder} has no kept probabilities. Run with --keep probabilities, and give one run's folder, "
            "as in the column `folder` of load_scores."
        )
    classes, parts, items, truth, rates = read_arrays(
        path, ("classes", "parts", "items", "truth", "probabilities")
    )
    names = np.array([*classes.tolist(), None], dtype=object)  # An unknown truth is -1.
    about = {"part": parts, "item": items, "truth": names[truth], "label": names[rates.argmax(axis=1)]}
    table = pd.DataFrame(about | {"confidence": rates.max(axis=1)})
    return table.join(pd.DataFrame(rates, columns=[f"p_{name}" for name in classes]))
