"""Merges sweep files into boards: one for each axis, data set, case and set of other settings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import (
    Board,
    Column,
    Value,
    distinct,
    group_by,
    make_board,
    natural,
    place,
    score_of,
)
from crowdbench.benchmark.store.records import Result, Sweep
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.settings.shared import REAL
from crowdbench.core.util.errors import plain

WORKLOAD = "annotations-per-annotator"

Point = tuple[Value, Result]


def only_in_sweeps(sweeps: Sequence[Sweep]) -> set[str]:
    """The runs that stay out of the main tables."""
    named = {run for sweep in sweeps for point in sweep.points for run in point.runs}
    return named - {run for sweep in sweeps for run in sweep.shared}


def axis_title(axis: str) -> str:
    return axis if "." in axis else axis.replace("-", " ").capitalize()


def is_number(value: Value) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def sweep_boards(
    sweeps: Sequence[Sweep], results: Iterable[Result], hidden: Iterable[str] = ()
) -> list[Board]:
    """The `hidden` runs were left out on purpose, and do not count as missing."""
    by_id = {result.id: result for result in distinct(results)}
    axes = group_by(sweeps, lambda sweep: sweep.axis)
    known = {*by_id, *hidden}
    return [board for axis in sorted(axes) for board in _boards_of_axis(axis, axes[axis], by_id, known)]


def _boards_of_axis(
    axis: str, sweeps: Sequence[Sweep], by_id: dict[str, Result], known: set[str]
) -> list[Board]:
    files = [
        [(point.value, by_id[run]) for point in sweep.points for run in point.runs if run in by_id]
        for sweep in sweeps
    ]
    points = [point for file in files for point in file]
    scope, _, setting = (axis if "." in axis else f"crowd.{axis}").partition(".")
    setting = setting.replace("-", "_")

    # Besides the setting that the axis names, others may follow from it, as a warm-up does from the epochs.
    named = {f"{scope}.{setting}"}
    swept = set(named)
    swept_own: defaultdict[str, set[str]] = defaultdict(set)
    for file in files:
        for (_, _, method), own in group_by(file, lambda point: _where(point[1].spec)).items():
            swept |= _following(own, naming.column_settings)
            swept_own[method] |= _following(own, naming.variant_settings)
            if plain(scope) == plain(method):
                swept_own[method] |= {setting, f"train.{setting}"}

    others = {
        column_id: naming.write_settings(naming.without(naming.column_settings(spec), swept))
        for column_id, spec in {result.spec.column_id: result.spec for _, result in points}.items()
    }
    boards = []
    ordered = sorted(points, key=lambda point: (point[1].spec.tag, place(point[1].spec)))
    for alike in group_by(ordered, lambda point: (point[1].spec.tag, *_where(point[1].spec)[:2])).values():
        families = list(group_by(alike, lambda point: others[point[1].spec.column_id]).values())
        labels = naming.label_columns([family[0][1].spec for family in families], swept)
        for label, family in sorted(zip(labels, families, strict=True), key=lambda pair: natural(pair[0])):
            spec = family[0][1].spec
            crowd = spec.display.dataset_title + ("" if spec.case == REAL else f" {spec.case}")
            subject = naming.join(crowd, spec.tag, label)
            title = f"Sweep of {axis} on {subject}"
            score = score_of([result for _, result in family])
            board = make_board(title, score, _columns(axis, family), axis, named, swept_own.__getitem__)
            board.subject = subject
            board.notes += _absent(sweeps, known, board)
            boards.append(board)
    return boards


def _where(spec: RunSpec) -> tuple[str, str, str]:
    return spec.dataset, spec.case, spec.method


def _following(points: Sequence[Point], settings: Callable[[RunSpec], dict[str, Any]]) -> set[str]:
    """The settings that are fixed at each value and differ between values."""
    at_values = [
        [settings(spec) for spec in {(r.spec.column_id, r.spec.variant_id): r.spec for _, r in own}.values()]
        for own in group_by(points, lambda point: naming.write_value(point[0])).values()
    ]
    unsteady = {name for own in at_values for name in naming.differing(own)}
    return naming.differing([own[0] for own in at_values]) - unsteady


def _columns(axis: str, points: Sequence[Point]) -> list[Column]:
    columns = []
    # Keyed by the written value, since True == 1 to Python.
    by_value = group_by(points, lambda point: (naming.write_value(point[0]), point[1].spec.column_id))
    for (heading, _), own in by_value.items():
        results = distinct(result for _, result in own)
        column = Column(results, axis_title(axis), heading, value=own[0][0])
        crowds = {
            r.crowd.fingerprint: r.crowd for r in results if r.crowd and r.spec.display.role == "method"
        }
        if axis == WORKLOAD and crowds:
            workload = fmean(crowd.labels / crowd.annotators for crowd in crowds.values())
            column.detail = f"realised {workload:.1f}"
        columns.append(column)
    # Names keep the order in which they were given.
    return sorted(columns, key=lambda c: (0, float(c.value or 0)) if is_number(c.value) else (1, 0.0))


def _absent(sweeps: Sequence[Sweep], known: set[str], board: Board) -> list[str]:
    """A note on runs that the board's sweep files name and that have left no result."""
    shown = {result.id for column in board.columns for result in column.results}
    own = [sweep for sweep in sweeps if any(shown.intersection(point.runs) for point in sweep.points)]
    absent = [(p.value, run) for sweep in own for p in sweep.points for run in p.runs if run not in known]
    if not absent:
        return []
    values = ", ".join(dict.fromkeys(naming.write_value(value) for value, _ in absent))
    return [f"Runs of this sweep without a result: {len({run for _, run in absent})}, at {values}."]
