"""Runs as one DataFrame, which every table and figure is made from."""

import math
from collections.abc import Callable, Iterable
from operator import attrgetter
from statistics import fmean
from typing import Any

import pandas as pd

from crowdbench.benchmark.store.records import Result

Curves = dict[str, list[float | None]]

_COLUMNS: dict[str, tuple[type, Callable[[Result], Any]]] = {
    "result": (object, lambda run: run),
    "spec": (object, lambda run: run.spec),
    "curves": (object, lambda run: run.curve if run.status == "finished" else {}),
    "run": (object, lambda run: run.id),
    **{
        name: (object, attrgetter(f"spec.{name}"))
        for name in ("dataset", "case", "method", "tag", "column_id", "variant_id")
    },
    "version": (object, lambda run: run.spec.method_version),
    "revision": (int, lambda run: run.revision),
    "seed": (int, lambda run: run.spec.seed),
    "fold": (int, lambda run: run.spec.fold[0] if run.spec.fold else 0),
    "folds": (int, lambda run: run.spec.fold[1] if run.spec.fold else 1),
    "crowd": (
        object,
        lambda run: f"{run.spec.column_id} {run.spec.seed} {run.crowd and run.crowd.fingerprint}",
    ),
    "inputs": (object, lambda run: run.inputs_fingerprint or ""),
    "machine": (object, lambda run: f"{own.hardware} {own.threads}" if (own := run.environment) else ""),
    "ceiling": (bool, lambda run: run.spec.display.role == "ceiling"),
    "finished": (bool, lambda run: run.status == "finished"),
    "failed": (bool, lambda run: run.status == "failed"),
    "error": (object, lambda run: run.error or ""),
    "seconds": (float, lambda run: run.train_seconds),
    "packed_baseline": (float, lambda run: run.baseline_seconds),
    "ended": (float, lambda run: run.ended or 0),
    "mean_absolute_error": (float, lambda run: run.recovery and 100 * run.recovery.mean_absolute_error),
    "rank_correlation": (float, lambda run: run.recovery and run.recovery.rank_correlation),
}


def tabulate(results: Iterable[Result], reference: bool = False) -> pd.DataFrame:
    """A line for each run, in an order that does not depend on the order given.

    Runs may be paired if their `crowd` is equal. Text that a run did not record is empty. `reference` says
    whether they come from the entries that ship with crowdbench.
    """
    runs = sorted(results, key=lambda run: (run.spec.seed, run.id))
    columns = {name: pd.Series(map(read, runs), dtype=kind) for name, (kind, read) in _COLUMNS.items()}
    return pd.DataFrame(columns).assign(reference=reference)


def merge_folds(runs: pd.DataFrame) -> pd.DataFrame:
    """A line for each seed, with the mean of its folds' curves. One that lacks a fold is not finished."""
    if (runs["folds"] == 1).all():
        return runs
    seeds = []
    for _, folds in runs.sort_values("fold").groupby(["seed", "column", "variant_id"], sort=False):
        whole = folds["finished"].sum() == folds["folds"].iloc[0]
        recovery = folds[["mean_absolute_error", "rank_correlation"]].mean(skipna=False)
        merged = {
            "curves": _mean_curves(list(folds["curves"])) if whole else {},
            "crowd": " ".join(folds["crowd"]),
            "machine": " ".join(folds["machine"]) if all(folds["machine"]) else "",
            "error": next(filter(None, folds["error"]), ""),
            "finished": whole,
            "failed": folds["failed"].any(),
            "seconds": folds["seconds"].sum(),
        }
        seeds.append({**folds.iloc[0], **merged, **(recovery if whole else recovery * math.nan)})
    return pd.DataFrame(seeds).sort_values("seed", kind="stable")


def _mean_curves(folds: list[Curves]) -> Curves:
    return {
        name: [
            None if None in epoch else fmean(epoch) for epoch in zip(*(f[name] for f in folds), strict=True)
        ]
        for name in folds[0]
        if all(name in fold for fold in folds)
    }


def time_ratios(runs: pd.DataFrame, baseline: pd.DataFrame, same_machine: bool = True) -> "pd.Series[float]":
    """By row and column, training time over the baseline's, on the crowds that both were timed on."""
    # Processors of one name differ in speed, so a user's machine never counts as the reference entries'.
    on = ["column", "crowd", "machine", "reference"] if same_machine else ["column", "crowd"]
    ours, theirs = (own[own["finished"] & (own["seconds"] > 0)] for own in (runs, baseline))
    pairs = ours.merge(theirs[[*on, "seconds"]], on=on, suffixes=("", "_baseline"))
    if not same_machine:
        return _ratio_of_sums(pairs)
    # An entry brings the baseline's times along from its own machine.
    packed = ours[ours["packed_baseline"] > 0].rename(columns={"packed_baseline": "seconds_baseline"})
    paired = pairs[(pairs["machine"] != "") & ~pairs["run"].isin(packed["run"])]
    return _ratio_of_sums(pd.concat([packed, paired]))


def _ratio_of_sums(pairs: pd.DataFrame) -> "pd.Series[float]":
    sums = pairs.groupby(["row", "column"], sort=False)[["seconds", "seconds_baseline"]].sum()
    return sums["seconds"] / sums["seconds_baseline"]
