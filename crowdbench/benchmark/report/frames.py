"""Results as tidy DataFrames, for notebooks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.benchmark.report.compare.scores import METRICS
from crowdbench.benchmark.store.artifacts import FILES, read_arrays
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import locate_results
from crowdbench.core.util.errors import InputError

_NAMES = ("dataset", "case", "method", "version", "seed", "fold", "tag", "preset")
_OTHER_SCORES = ("macro_f1", "log_loss", "calibration_error", "agreement")


def _runs(root: str | Path) -> tuple[list[tuple[Result, Path | None]], pd.DataFrame]:
    """The runs, and the columns that tell them apart."""

    def order(found: tuple[Result, Path | None]) -> Any:
        spec = found[0].spec
        return spec.dataset, spec.case, spec.method, spec.column_id, spec.variant_id, spec.seed, spec.fold

    runs = sorted(locate_results(root), key=order)
    specs = [result.spec for result, _ in runs]
    names = pd.DataFrame(
        [
            (
                s.dataset,
                s.case,
                s.method,
                s.method_version,
                s.seed,
                s.fold and s.fold[0],
                s.tag,
                s.display.preset,
            )
            for s in specs
        ],
        columns=_NAMES,
    ).astype({"fold": "Int64"})
    for key in sorted({key for spec in specs for key in spec.display.changed}):
        names[key] = [_setting(result, key) for result, _ in runs]
    return runs, names.assign(run=[spec.id for spec in specs])


def _setting(result: Result, key: str) -> Any:
    """The value in force, changed or not, so that grouping by it keeps the runs at the default."""
    spec, (scope, _, name) = result.spec, key.rpartition(".")
    scopes = {
        "train": vars(spec.train),
        "data": vars(spec.data),
        "crowd": vars(spec.crowd),
        spec.method: spec.config,
        f"{spec.method}.train": vars(spec.training),
    }
    value = scopes.get(scope, {}).get(name, spec.display.changed.get(key))
    return tuple(value) if isinstance(value, list) else value


def _scores(result: Result) -> Iterator[tuple[str, Any]]:
    if result.status == "failed":
        return
    score = "accuracy" if "accuracy" in result.curve else "agreement"
    curve = np.array(result.curve[score], dtype=float)
    yield from {"score": score, "best": curve.max(), "last": curve[-1], "epochs": len(curve)}.items()
    # The epoch is chosen on the held-out labels, so it says nothing new about agreement with them.
    if result.selected_epoch is not None and score == "accuracy":
        yield from {"selected": curve[result.selected_epoch], "selected_epoch": result.selected_epoch}.items()
    yield from ((name, result.curve[name][-1]) for name in _OTHER_SCORES if name in result.curve)
    yield "seconds", result.train_seconds


def load_scores(folder: str | Path) -> pd.DataFrame:
    """A row for each run below a results folder or in an entry file. Rates are fractions of 1.

    `best`, `last` and `selected` are of the curve that `score` names, and the other scores are the last
    epoch's. Each setting that some run changed has a column. `folder` is None for a run in an entry.
    """
    runs, names = _runs(folder)
    types = {"score": "object"} | dict.fromkeys((*METRICS, *_OTHER_SCORES), "float64")
    types |= {"selected_epoch": "Int64", "epochs": "Int64", "seconds": "float64"}
    scores = pd.DataFrame([dict(_scores(result)) for result, _ in runs], columns=list(types)).astype(types)
    return pd.concat([names.drop(columns="run"), scores], axis=1).assign(
        status=[result.status for result, _ in runs],
        error=pd.Series([result.error for result, _ in runs], dtype=object),
        run=names["run"],
        folder=pd.Series([place for _, place in runs], dtype=object),
    )


def load_curves(folder: str | Path) -> pd.DataFrame:
    """A row for each epoch, from 0, of each finished run, and a column for each curve, logged ones included."""
    runs, names = _runs(folder)
    lengths = np.array([len(next(iter(result.curve.values()), ())) for result, _ in runs], dtype=int)
    starts = lengths.cumsum() - lengths
    curves: dict[str, Any] = {}
    for (result, _), start in zip(runs, starts, strict=True):
        for name, values in result.curve.items():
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
