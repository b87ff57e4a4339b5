"""Figures of a board: sweeps, learning curves, meta-set purity and accuracy against cost."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import Normal, Stroke
from matplotlib.ticker import MaxNLocator, NullLocator

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import Board, Column, Row
from crowdbench.benchmark.report.compare.scores import Score
from crowdbench.benchmark.report.compare.sweep_boards import axis_title, is_number
from crowdbench.benchmark.report.figures import style
from crowdbench.benchmark.report.figures.looks import looks
from crowdbench.benchmark.report.figures.style import Drawing, Legend
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.layout import UNLIKE
from crowdbench.core.settings.shared import REAL

BANDS = "Bands are ± one"
PURITY = Score("purity", "Purity of the meta sets (%)", "meta_purity")
"""The proportion of a method's trusted items that carry their true label."""


@style.house_style()
def sweep_figure(board: Board) -> Drawing | None:
    """None if no run finished."""
    if not board.runs["finished"].any():
        return None
    found = [cells.by_index(board.summary(board.score, metric)) for metric in ("best", "last")]
    spec = board.columns[0].spec
    figure, axes = style.panel(board.subject, axis_title(board.axis), board.score.title)
    places, lines = _sweep_axis(axes, board.columns), dict[Row, Line2D]()
    for row, look in _looks(board).items():
        for numbers, dashes in zip(found, ("-", "--"), strict=True):
            along = [numbers.get((row, column), {}) for column in board.columns]
            means, stds = (np.array([own.get(name, math.nan) for own in along]) for name in ("mean", "std"))
            lines.setdefault(row, _band(axes, places, means, stds, look | {"linestyle": dashes}))
    best, last = (Line2D([], [], color="black", linestyle=dashes) for dashes in ("-", "--"))
    _add_legend(figure, board, lines, [(best, "Best"), (last, "Last")])
    changed, epochs = board.changes(board.columns[0]), captions.epochs(board.score, ["best", "last"])
    name = f"sweep {board.axis} {spec.dataset} {spec.case} {spec.tag} {spec.display.preset} {changed}"
    return style.finish(figure, name, f"{board.title}. {epochs} {_facts(board, BANDS)}")


@style.house_style()
def cost_figure(board: Board, column: Column) -> Drawing | None:
    """None unless the baseline and another method were timed on one crowd."""
    part = board.only(columns=[column])
    found = cells.by_index(part.summary(board.score).dropna(subset="merit"))
    like = part.costs().to_dict()
    ratios = part.costs(same_machine=False).to_dict() | like
    costs = {row: ratios[row, column] for row in part.ranked if (row, column) in ratios}
    if len(costs) < 2:
        return None
    x_label = f"Training time relative to {board.baseline_title}"
    figure, axes = style.panel(title_of(column), x_label, f"Last {captions.lower(board.score.title)}")
    look, points = _looks(board), dict[Row, Line2D]()
    means, stds = (np.array([found[row, column][name] for row in costs]) for name in ("mean", "std"))
    colours = [look[row]["color"] for row in costs]
    axes.vlines(list(costs.values()), means - stds, means + stds, colors=colours, linewidth=0.7)
    for (row, cost), mean in zip(costs.items(), means, strict=True):
        points[row] = axes.plot(cost, mean, **look[row] | style.POINT)[0]
    style.cost_axis(axes, list(costs.values()))
    rough = [row for row in costs if (row, column) not in like]
    _add_legend(figure, part, points, rough=rough)
    left_out = ", ".join(row.name for row, _ in found if row not in costs)
    caption = captions.sentences(
        f"{title_of(column)}.",
        _facts(part, "Bars are ± one"),
        f"{UNLIKE}: timed on other hardware or threads, so the cost may be far out." * bool(rough),
        f"No comparable time for {left_out}." * bool(left_out),
    )
    return style.finish(figure, name_of("cost", column), caption)


@style.house_style()
def curve_figure(board: Board, column: Column, score: Score) -> Drawing | None:
    """A score, a logged curve or `PURITY` by epoch; None if no run has it."""
    part = board.only(columns=[column])
    seeds = naming.group_by(zip(part.runs["row"], part.runs["curves"], strict=True), lambda seed: seed[0])
    found = {}
    for row in part.rows:
        # (seeds, epochs). An epoch is drawn only where every seed has a value, so a curve is one set of runs.
        values = score.scale * np.array(
            [own[score.curve] for _, own in seeds[row] if score.curve in own], dtype=float
        )
        if values.size and not np.isnan(values.mean(axis=0)).all():
            found[row] = values
    if not found:
        return None
    figure, axes = style.panel(title_of(column), "Epoch", score.title)
    look, lines, longest = _looks(board), dict[Row, Line2D](), max(own.shape[1] for own in found.values())
    for index, (row, values) in enumerate(found.items()):
        # A learner of its own has no epochs, so its one value is drawn as a level line.
        values = values[:, -1:].repeat(longest, axis=1) if row.own_learner else values
        # Markers are staggered, so that those of close curves do not cover each other.
        epochs = values.shape[1]
        step = max(1, epochs // 5)
        own = look[row] | {"markevery": list(range(epochs - 1 - index % step, -1, -step)), "linewidth": 0.9}
        stds = values.std(axis=0, ddof=1) if len(values) > 1 else np.full(epochs, math.nan)
        lines[row] = _band(axes, range(1, epochs + 1), values.mean(axis=0), stds, own)
    crowds = part.only(rows=list(found)).runs.query("finished").drop_duplicates("crowd")["result"]
    votes, extra = [run.crowd.vote_accuracy for run in crowds if run.crowd.vote_accuracy is not None], []
    if score is PURITY and votes:
        line = axes.axhline(100 * float(np.mean(votes)), color="black", linestyle=":", linewidth=0.9)
        extra.append((line, "Majority vote, all items"))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    _add_legend(figure, part, lines, extra)
    kind = "curves" if score is board.score else score.name
    return style.finish(figure, name_of(kind, column), f"{title_of(column)}. {_facts(part, BANDS)}")


def _looks(board: Board) -> dict[Row, dict[str, Any]]:
    """The marked method has a halo, and lies on top."""
    found = looks(board.rows)
    halo = {"zorder": 3, "path_effects": [Stroke(linewidth=4, foreground=style.HIGHLIGHT), Normal()]}
    return {row: found[row] | (halo if row.method == board.marked else {}) for row in board.rows}


def _band(axes: Axes, places: Sequence[float], means: Any, stds: Any, look: dict[str, Any]) -> Line2D:
    """A line of means within ±std. It breaks where a value is missing."""
    if len(places) == 1:
        axes.vlines(places, means - stds, means + stds, color=look["color"], alpha=0.3, linewidth=3)
    else:
        axes.fill_between(places, means - stds, means + stds, color=look["color"], alpha=0.15, linewidth=0)
    return axes.plot(places, means, **look)[0]


def _sweep_axis(axes: Axes, columns: Sequence[Column]) -> list[float]:
    """Put each value at its place: to scale if all are numbers, and otherwise one after another."""
    places = [float(index) for index in range(len(columns))]
    along = places
    numeric = all(is_number(column.value) for column in columns)
    if numeric:
        places = along = [float(column.value or 0) for column in columns]
        even = np.allclose(np.diff(places, 2), 0, atol=1e-9 * abs(places[-1]))
        if places[0] > 0 and places[-1] >= style.LOG_SPAN * places[0] and not even:
            axes.set_xscale("log")
            along = [math.log(place) for place in places]
    else:
        axes.set_xlim(-0.3, len(columns) - 0.7)

    # About 40 characters fit along the axis. A label that would touch another goes lower, or is left off.
    labels = [style.wrap(column.heading, max(6, 44 // len(columns))) for column in columns]
    character, reached = (along[-1] - along[0]) / 40, [-math.inf, -math.inf]
    for index, place in enumerate(along if numeric else ()):
        half = character * (len(columns[index].heading) + 1) / 2
        free = [line for line, end in enumerate(reached) if place - half >= end]
        labels[index] = "\n" * free[0] + columns[index].heading if free else ""
        if free:
            reached[free[0]] = place + half
    axes.set_xticks(places, labels)
    axes.xaxis.set_minor_locator(NullLocator())
    return places


def _add_legend(
    figure: Figure, board: Board, drawn: Mapping[Row, Line2D], extra: Legend = (), rough: Sequence[Row] = ()
) -> None:
    """A row's name says if it lacks seeds, or if its cost is `rough`."""
    have = board.runs.groupby("row", sort=False)["finished"].sum().to_dict()
    expected, unit = sum(column.seeds for column in board.columns), "runs" if board.columns[1:] else "seeds"
    gaps = {row: f" [{have[row]}/{expected} {unit}]" * (have[row] < expected) for row in drawn}
    entries = [(drawn[row], row.heading + gaps[row] + f" {UNLIKE}" * (row in rough)) for row in drawn]
    marked = [index for index, row in enumerate(drawn) if row.method == board.marked]
    style.add_legend(figure, [*entries, *extra], marked)


def _facts(board: Board, spread: str) -> str:
    notes = captions.protocol(board), *captions.learner_note(board.rows)
    return captions.sentences(captions.spread(board.columns, spread), *notes)


def title_of(column: Column) -> str:
    return naming.join(column.name, column.spec.tag)


def name_of(kind: str, column: Column) -> str:
    spec = column.spec
    return f"{kind} {spec.dataset} {'' if spec.case == REAL else spec.case} {spec.tag} {column.label}"
