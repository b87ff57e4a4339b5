"""Merges sweep files into boards: one for each axis, data set, case and set of other settings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import pandas as pd

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import (
    Board,
    Value,
    in_column,
    make_board,
    paper_order,
    score_of,
)
from crowdbench.benchmark.store.records import Sweep
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.settings.shared import REAL
from crowdbench.core.util.errors import plain

WORKLOAD = "annotations-per-annotator"


def only_in_sweeps(sweeps: Sequence[Sweep]) -> set[str]:
    """The runs that stay out of the main tables."""
    named = {run for sweep in sweeps for point in sweep.points for run in point.runs}
    return named - {run for sweep in sweeps for run in sweep.shared}


def axis_title(axis: str) -> str:
    return axis if "." in axis else axis.replace("-", " ").capitalize()


def is_number(value: Value) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def sweep_boards(sweeps: Sequence[Sweep], runs: pd.DataFrame, hidden: Iterable[str] = ()) -> list[Board]:
    """The `hidden` runs were left out on purpose, and do not count as missing."""
    # Points go by their written value, since True == 1 to Python.
    lines = [
        (sweep.axis, file, point.value, naming.write_value(point.value), run)
        for file, sweep in enumerate(sweeps)
        for point in sweep.points
        for run in point.runs
    ]
    named = pd.DataFrame(lines, columns=["axis", "file", "at", "heading", "run"], dtype=object)
    absent = named[~named["run"].isin({*runs["run"], *hidden})]
    by_axis = named.merge(runs, on="run").groupby("axis")
    return [board for axis, points in by_axis for board in _boards_of_axis(str(axis), points, absent)]


def _boards_of_axis(axis: str, points: pd.DataFrame, absent: pd.DataFrame) -> list[Board]:
    scope, _, setting = (axis if "." in axis else f"crowd.{axis}").partition(".")
    setting = setting.replace("-", "_")

    # Besides the setting that the axis names, others may follow from it, as a warm-up does from the epochs.
    named = {f"{scope}.{setting}"}
    swept = set(named)
    swept_own: defaultdict[str, set[str]] = defaultdict(set)
    for _, own in points.groupby(["file", "dataset", "case", "method"]):
        method = own["method"].iloc[0]
        swept |= _following(own, naming.column_settings)
        swept_own[method] |= _following(own, naming.variant_settings)
        if plain(scope) == plain(method):
            swept_own[method] |= {setting, f"train.{setting}"}

    others = [naming.write_settings(naming.without(naming.column_settings(s), swept)) for s in points["spec"]]
    crowds = [own for _, own in points.assign(others=others).groupby(["tag", "dataset", "case"])]
    boards = []
    for alike in sorted(crowds, key=lambda own: (own["tag"].iloc[0], paper_order(own["spec"].iloc[0]))):
        families = [own for _, own in alike.groupby("others", sort=False)]
        labels = naming.label_columns([family["spec"].iloc[0] for family in families], swept)
        for label, family in sorted(
            zip(labels, families, strict=True), key=lambda pair: naming.natural(pair[0])
        ):
            spec = family["spec"].iloc[0]
            crowd = spec.display.dataset_title + ("" if spec.case == REAL else f" {spec.case}")
            subject = naming.join(crowd, spec.tag, label)
            title = f"Sweep of {axis} on {subject}"
            board = make_board(title, score_of(family), _columns(axis, family), swept_own.__getitem__)
            if len(lost := absent[absent["file"].isin(family["file"])]):
                values = ", ".join(lost["heading"].unique())
                board.notes.append(
                    f"Runs of this sweep without a result: {lost['run'].nunique()}, at {values}."
                )
            boards.append(replace(board, axis=axis, swept=named, subject=subject))
    return boards


def _following(points: pd.DataFrame, settings: Callable[[RunSpec], dict[str, Any]]) -> set[str]:
    """The settings that are fixed at each value and differ between values."""
    variants = points.drop_duplicates(["heading", "column_id", "variant_id"])
    at_values = [list(map(settings, own)) for _, own in variants.groupby("heading")["spec"]]
    unsteady = {name for own in at_values for name in naming.differing(own)}
    return naming.differing([own[0] for own in at_values]) - unsteady


def _columns(axis: str, points: pd.DataFrame) -> list[pd.DataFrame]:
    columns = []
    for _, own in points.groupby(["heading", "column_id"], sort=False):
        value, heading = own["at"].iloc[0], own["heading"].iloc[0]
        runs = own.drop_duplicates("run").sort_values(["seed", "run"])
        crowds = [
            run.crowd for run in runs.query("finished and not ceiling").drop_duplicates("crowd")["result"]
        ]
        detail = ""
        if axis == WORKLOAD and crowds:
            detail = f"realised {fmean(crowd.labels / crowd.annotators for crowd in crowds):.1f}"
        columns.append(in_column(runs, axis_title(axis), heading, value=value, detail=detail))
    # Names keep the order in which they were given.
    return sorted(columns, key=lambda own: (0, at) if is_number(at := own["at"].iloc[0]) else (1, 0))
