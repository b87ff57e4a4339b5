"""Figures of a board: sweeps, learning curves, meta-set purity and accuracy against cost."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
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
from crowdbench.benchmark.report.figures.style import Drawing
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.layout import UNLIKE
from crowdbench.core.settings.shared import REAL

BANDS = "Bands are ± one"


def sweep_figure(board: Board) -> Drawing | None:
    """None if no run finished."""
    if not board.runs["finished"].any():
        return None
    best, last = (
        cells.by_index(board.summary(board.score.of(board.runs, m), board.score)) for m in ("best", "last")
    )
    spec = board.columns[0].spec
    with style.house_style():
        figure, axes = style.panel(board.subject, axis_title(board.axis), board.score.title)
        places, lines = _sweep_axis(axes, board.columns), dict[Row, Line2D]()
        for row, look in _looks(board).items():
            for found, dashes in ((best, "-"), (last, "--")):
                along = pd.DataFrame(
                    [found.get((row, c), {}) for c in board.columns], columns=["mean", "std"], dtype=float
                )
                lines.setdefault(
                    row, _band(axes, places, along["mean"], along["std"], look | {"linestyle": dashes})
                )
        kinds = [
            (Line2D([], [], color="black"), "Best"),
            (Line2D([], [], color="black", linestyle="--"), "Last"),
        ]
        _add_legend(figure, board, lines, kinds)
        changed = naming.write_settings(naming.shared_changes(spec, board.swept))
        name = f"sweep {board.axis} {spec.dataset} {spec.case} {spec.tag} {spec.display.preset} {changed}"
        caption = captions.sentences(
            f"{board.title}.", captions.epochs(board.score, ["best", "last"]), _facts(board, BANDS)
        )
        return style.finish(figure, name, caption)


def curve_figure(board: Board, column: Column) -> Drawing | None:
    """The score by epoch; None if no run finished."""
    return _by_epoch(board, column, board.score.curve, board.score.title, "curves")


def purity_figure(board: Board, column: Column) -> Drawing | None:
    """The proportion of a method's trusted items that carry their true label; None if no method has any."""
    return _by_epoch(board, column, "meta_purity", "Purity of the meta sets (%)", "purity")


def logged_figure(board: Board, column: Column, score: Score) -> Drawing | None:
    """A curve that methods recorded with `log`; None if none did."""
    return _by_epoch(board, column, score.curve, score.title, score.curve, score.scale)


def cost_figure(board: Board, column: Column) -> Drawing | None:
    """None unless the baseline and another method were timed on one crowd."""
    part = board.only(columns=[column])
    found = cells.by_index(part.summary(board.score.of(part.runs), board.score).dropna(subset="merit"))
    like = part.costs().to_dict()
    ratios = part.costs(same_machine=False).to_dict() | like
    costs = {row: ratios[row, column] for row in part.ranked if (row, column) in ratios}
    if len(costs) < 2:
        return None
    with style.house_style():
        x_label, y_label = (
            f"Training time relative to {board.baseline_title}",
            captions.lower(board.score.title),
        )
        figure, axes = style.panel(title_of(column), x_label, f"Last {y_label}")
        look, points = _looks(board), dict[Row, Line2D]()
        means, stds = (np.array([found[row, column][name] for row in costs]) for name in ("mean", "std"))
        colours = [look[row]["color"] for row in costs]
        axes.vlines(list(costs.values()), means - stds, means + stds, colors=colours, linewidth=0.7)
        for (row, cost), mean in zip(costs.items(), means, strict=True):
            points[row] = axes.plot(cost, mean, **look[row] | {"linestyle": "none", "markersize": 5})[0]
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


def _by_epoch(
    board: Board, column: Column, curve: str, y_label: str, kind: str, scale: float = 100
) -> Drawing | None:
    part = board.only(columns=[column])
    seeds = naming.group_by(zip(part.runs["row"], part.runs["curves"], strict=True), lambda seed: seed[0])
    found = {}
    for row in part.rows:
        # (seeds, epochs). An epoch is drawn only where every seed has a value, so a curve is one set of runs.
        values = scale * np.array([curves[curve] for _, curves in seeds[row] if curve in curves], dtype=float)
        if values.size and not np.isnan(values.mean(axis=0)).all():
            found[row] = values
    if not found:
        return None
    with style.house_style():
        figure, axes = style.panel(title_of(column), "Epoch", y_label)
        look, lines, longest = _looks(board), dict[Row, Line2D](), max(own.shape[1] for own in found.values())
        for index, (row, values) in enumerate(found.items()):
            # A learner of its own has no epochs, so its one value is drawn as a level line.
            values = values[:, -1:].repeat(longest, axis=1) if row.own_learner else values
            # Markers are staggered, so that those of close curves do not cover each other.
            epochs = values.shape[1]
            step = max(1, epochs // 5)
            own = {"markevery": list(range(epochs - 1 - index % step, -1, -step)), "linewidth": 0.9} | look[
                row
            ]
            stds = values.std(axis=0, ddof=1) if len(values) > 1 else np.full(epochs, math.nan)
            lines[row] = _band(axes, range(1, epochs + 1), values.mean(axis=0), stds, own)
        crowds = part.only(rows=list(found)).runs.query("finished").drop_duplicates("crowd")["result"]
        votes, extra = [run.crowd.vote_accuracy for run in crowds if run.crowd.vote_accuracy is not None], []
        if kind == "purity" and votes:
            line = axes.axhline(100 * float(np.mean(votes)), color="black", linestyle=":", linewidth=0.9)
            extra.append((line, "Majority vote, all items"))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        _add_legend(figure, part, lines, extra)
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
    figure: Figure,
    board: Board,
    drawn: Mapping[Row, Line2D],
    extra: Sequence[tuple[Line2D, str]] = (),
    rough: Sequence[Row] = (),
) -> None:
    """A row's name says if it lacks seeds, or if its cost is `rough`."""
    have = board.runs.groupby("row", sort=False)["finished"].sum().to_dict()
    expected, unit = sum(column.seeds for column in board.columns), "runs" if board.columns[1:] else "seeds"
    entries = [
        (
            artist,
            row.heading
            + f" [{have[row]}/{expected} {unit}]" * (have[row] < expected)
            + f" {UNLIKE}" * (row in rough),
        )
        for row, artist in drawn.items()
    ]
    style.add_legend(
        figure, [*entries, *extra], [i for i, row in enumerate(drawn) if row.method == board.marked]
    )


def _facts(board: Board, spread: str) -> str:
    return captions.sentences(
        captions.spread(board.columns, spread), captions.protocol(board), *captions.learner_note(board.rows)
    )


def title_of(column: Column) -> str:
    return naming.join(column.name, column.spec.tag)


def name_of(kind: str, column: Column) -> str:
    spec = column.spec
    return f"{kind} {spec.dataset} {'' if spec.case == REAL else spec.case} {spec.tag} {column.label}"
