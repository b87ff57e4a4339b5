"""Sweeps: ordinary runs along one axis, and a list of which they are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Planner, Run, check_size
from crowdbench.benchmark.runs.runner import execute
from crowdbench.benchmark.store.records import Result, Sweep, SweepPoint
from crowdbench.benchmark.store.results import is_finished, load_sweeps, save_sweep
from crowdbench.core.util.errors import InputError, match_name
from crowdbench.engine.config.dotted import SHARED
from crowdbench.engine.config.grid import Grid

AXES = {
    "annotations-per-annotator": "crowd.annotations_per_annotator",
    "labels-per-item": "crowd.labels_per_item",
    "imbalance": "crowd.imbalance",
}
DEFAULT_VALUES: dict[str, tuple[Any, ...]] = {
    "annotations-per-annotator": (10, 40, 160, 640),
    "labels-per-item": (1, 3, 5, 7, 9),
    "imbalance": (0, 0.25, 1, 2, 4),
}
THINNED_VALUES = (1, 2, 3)


def plan_sweep(grid: Grid, devices: Sequence[str] = ()) -> tuple[Sweep, list[Run]]:
    if not grid.axis:
        raise InputError(f"Name the axis: {', '.join(AXES)}, or a setting such as ccc.groups.")
    planner = Planner(grid if grid.cases or grid.define_cases else grid.replace(cases="IND-I"), devices)
    named = grid.axis if "." in grid.axis else AXES[match_name(grid.axis, AXES, "axis (or dotted setting)")]
    (setting,) = planner.canonical({named: None})
    axis = {key: name for name, key in AXES.items()}.get(setting, setting)
    if (scope := setting.partition(".")[0]) not in [*SHARED, *(method.name for method in planner.methods)]:
        raise InputError(f"To sweep {axis}, {scope} must be among the methods.")
    if setting in planner.cross:
        raise InputError(f"{setting} is the axis, so it cannot be crossed as well.")
    thinned = axis == "labels-per-item" and any(source.real_crowd for source in planner.sources.values())
    offered = {f"{m.name}.{name}": v for m in planner.methods for name, v in m.cls.sweep_values.items()}
    values = grid.values or (THINNED_VALUES if thinned else (DEFAULT_VALUES | offered).get(axis))
    if not values:
        raise InputError(f"{axis} has no default values. Give them with --values a,b,c.")

    check_size(len(values) * planner.size())
    at_value = {value: planner.runs({setting: value}) for value in values}
    runs = sorted((run for runs in at_value.values() for run in runs), key=lambda run: run.spec.seed)
    sweep = Sweep(
        axis=axis,
        points=[
            SweepPoint(value=value, runs=[run.spec.id for run in runs]) for value, runs in at_value.items()
        ],
        shared=sorted({run.spec.id for run in planner.runs()} & {run.spec.id for run in runs}),
    )
    return sweep, runs


def _in_main_tables(runs: list[Run], out: Path) -> set[str]:
    """The runs that an earlier grid trained. A sweep that passes through them must not hide them."""
    earlier = load_sweeps(out) if out.is_dir() else []
    swept = {run for sweep in earlier for point in sweep.points for run in point.runs}
    swept -= {run for sweep in earlier for run in sweep.shared}
    return {run.spec.id for run in runs if run.spec.id not in swept and is_finished(out, run.spec)}


def run_sweep(grid: Grid, execution: Execution | None = None) -> tuple[Sweep, list[Result]]:
    """Run the grid at each of `grid.values` along `grid.axis`. The case is IND-I unless the grid names any."""
    execution = execution or Execution()
    sweep, runs = plan_sweep(grid, execution.devices)
    sweep = sweep.model_copy(
        update={"shared": sorted({*sweep.shared, *_in_main_tables(runs, execution.out)})}
    )
    # Saved first, so that the runs of an interrupted sweep stay out of the main tables.
    before = set(execution.out.glob("sweeps/*"))
    path = save_sweep(execution.out, sweep)
    try:
        return sweep, execute(runs, execution)
    except InputError:
        if path not in before:
            path.unlink()
        raise
