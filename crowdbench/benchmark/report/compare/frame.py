"""Runs as one DataFrame, which every table and figure is made from."""

import math
from collections.abc import Iterable
from statistics import fmean
from typing import Any

import pandas as pd

from crowdbench.benchmark.store.records import Result

Curves = dict[str, list[float | None]]

_TYPES = {
    **dict.fromkeys(("result", "spec", "curves"), object),
    **dict.fromkeys(
        ("run", "dataset", "case", "method", "version", "tag", "column_id", "variant_id"), object
    ),
    **dict.fromkeys(("crowd", "inputs", "machine", "error"), object),
    **dict.fromkeys(("seed", "fold", "folds", "revision"), int),
    **dict.fromkeys(("reference", "ceiling", "finished", "failed"), bool),
    **dict.fromkeys(("seconds", "ended", "mean_absolute_error", "rank_correlation"), float),
}


def tabulate(results: Iterable[Result], reference: bool = False) -> pd.DataFrame:
    """A line for each run, in an order that does not depend on the order given.

    Runs may be paired if their `crowd` is equal, and their times compared if their `machine` is. Text that a
    run did not record is empty. `reference` says whether they come from the entries that ship with crowdbench.
    """
    lines = sorted(
        (_line(result, reference) for result in results), key=lambda one: (one["seed"], one["run"])
    )
    return pd.DataFrame(lines, columns=list(_TYPES), dtype=object).astype(_TYPES)


def _line(result: Result, reference: bool) -> dict[str, Any]:
    spec, environment, recovery = result.spec, result.environment, result.recovery
    fold, folds = spec.fold or (0, 1)
    return {
        "result": result,
        "spec": spec,
        "curves": result.curve if result.status == "finished" else {},
        "run": result.id,
        "dataset": spec.dataset,
        "case": spec.case,
        "method": spec.method,
        "version": spec.method_version,
        "tag": spec.tag,
        "column_id": spec.column_id,
        "variant_id": spec.variant_id,
        "crowd": f"{spec.column_id} {spec.seed} {result.crowd and result.crowd.fingerprint}",
        "inputs": result.inputs_fingerprint or "",
        # Processors of one name differ in speed, so a user's machine never counts as the reference entries'.
        "machine": f"{environment.hardware} {environment.threads} {reference}" if environment else "",
        "error": result.error or "",
        "seed": spec.seed,
        "fold": fold,
        "folds": folds,
        "revision": result.revision,
        "reference": reference,
        "ceiling": spec.display.role == "ceiling",
        "finished": result.status == "finished",
        "failed": result.status == "failed",
        "seconds": result.train_seconds,
        "ended": result.ended or 0,
        "mean_absolute_error": 100 * recovery.mean_absolute_error if recovery else math.nan,
        "rank_correlation": recovery.rank_correlation if recovery else math.nan,
    }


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
    on = ["column", "crowd", "machine"] if same_machine else ["column", "crowd"]
    ours, theirs = (own[own["finished"] & (own["seconds"] > 0)] for own in (runs, baseline))
    pairs = ours.merge(theirs[[*on, "seconds"]], on=on, suffixes=("", "_baseline"))
    pairs = pairs[pairs["machine"] != ""] if same_machine else pairs
    sums = pairs.groupby(["row", "column"], sort=False)[["seconds", "seconds_baseline"]].sum()
    return sums["seconds"] / sums["seconds_baseline"]
