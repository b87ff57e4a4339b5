"""Figures of a board: sweeps, learning curves, meta-set purity and accuracy against cost."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import Board, Column, Row
from crowdbench.benchmark.report.compare.scores import Score
from crowdbench.benchmark.report.compare.stats import Summary, summarise
from crowdbench.benchmark.report.compare.sweep_boards import axis_title, is_number
from crowdbench.benchmark.report.figures import style
from crowdbench.benchmark.report.figures.style import Drawing
from crowdbench.benchmark.report.tables import captions, cells
from crowdbench.benchmark.report.tables.layout import UNLIKE
from crowdbench.core.settings.shared import REAL

BANDS = "Bands are ± one"


def sweep_figure(board: Board) -> Drawing | None:
    """None if no run finished."""
    found = {
        metric: [cells.summaries(column, board.rows, board.score, metric) for column in board.columns]
        for metric in ("best", "last")
    }
    if not any(found["last"]):
        return None
    spec = board.columns[0].spec
    with style.house_style():
        figure, axes = style.panel(board.subject, axis_title(board.axis), board.score.title)
        places = _sweep_axis(axes, board.columns)
        entries: list[tuple[Artist, str]] = []
        for row in board.rows:
            look = style.look(row, board.rows)
            line = _band(axes, places, [own.get(row) for own in found["best"]], look)
            _band(axes, places, [own.get(row) for own in found["last"]], {**look, "linestyle": "--"})
            entries.append((line, _label(row, board.columns)))
        entries += [
            (Line2D([], [], color="black"), "Best"),
            (Line2D([], [], color="black", linestyle="--"), "Last"),
        ]
        style.add_legend(figure, entries)
        changed = naming.write_settings(naming.shared_changes(spec, board.swept))
        name = f"sweep {board.axis} {spec.dataset} {spec.case} {spec.tag} {spec.display.preset} {changed}"
        caption = captions.sentences(
            f"{board.title}. Best is solid and Last is dashed.",
            captions.spread(board.columns, BANDS),
            captions.epochs(board.score, ["best"]),
            captions.protocol(board),
        )
        return style.finish(figure, name, caption)


def curve_figure(board: Board, column: Column) -> Drawing | None:
    """The score by epoch; None if no run finished."""
    return _by_epoch(board, column, board.score.curve, board.score.title, "curves")


def purity_figure(board: Board, column: Column) -> Drawing | None:
    """The share of a method's trusted items that carry their true label; None if no method has any."""
    return _by_epoch(board, column, "meta_purity", "Purity of the meta sets (%)", "purity")


def logged_figure(board: Board, column: Column, score: Score) -> Drawing | None:
    """A curve that methods recorded with `log`; None if none did."""
    return _by_epoch(board, column, score.curve, score.title, score.curve, score.scale)


def cost_figure(board: Board, column: Column) -> Drawing | None:
    """None unless the baseline and another method were timed on one crowd."""
    found = cells.summaries(column, board.ranked, board.score, "last")
    costs = {row: cost for row in found if (cost := column.relative_cost(row)) is not None}
    rough = {
        row: cost
        for row in found
        if row not in costs and (cost := column.relative_cost(row, any_machine=True))
    }
    costs |= rough
    if len(costs) < 2:
        return None
    with style.house_style():
        y_label = f"Last {captions.lower(board.score.title)}"
        figure, axes = style.panel(
            title_of(column), f"Training time relative to {board.baseline_title}", y_label
        )
        entries: list[tuple[Artist, str]] = []
        for row, cost in costs.items():
            look = style.look(row, board.rows)
            if found[row].std is not None:
                axes.errorbar(cost, found[row].mean, found[row].std, color=look["color"], linewidth=0.7)
            (point,) = axes.plot(cost, found[row].mean, linestyle="none", markersize=5, **look)
            entries.append((point, _label(row, [column]) + f" {UNLIKE}" * (row in rough)))
        style.cost_axis(axes, list(costs.values()))
        style.add_legend(figure, entries)
        left_out = ", ".join(row.name for row in found if row not in costs)
        caption = captions.sentences(
            f"{title_of(column)}.",
            captions.spread([column], "Bars are ± one"),
            captions.protocol(replace(board, columns=[column])),
            f"{UNLIKE}: timed on other hardware or threads, so the cost may be far out." * bool(rough),
            f"No comparable time for {left_out}." if left_out else "",
        )
        return style.finish(figure, name_of("cost", column), caption)


def _by_epoch(
    board: Board, column: Column, curve: str, y_label: str, kind: str, scale: float = 100
) -> Drawing | None:
    found = {}
    for row in board.rows:
        seeds = [own for seed in column.seeds_of(row) if (own := seed.curve(curve))]
        # An epoch is drawn only where every seed has a value, so that a curve is one set of runs throughout.
        by_epoch = [
            None if None in values else summarise([scale * value for value in values])
            for values in zip(*seeds, strict=True)
        ]
        if any(by_epoch):
            found[row] = by_epoch
    if not found:
        return None
    with style.house_style():
        figure, axes = style.panel(title_of(column), "Epoch", y_label)
        entries: list[tuple[Artist, str]] = []
        for index, (row, by_epoch) in enumerate(found.items()):
            # Markers are staggered, so that those of close curves do not cover each other.
            step = max(1, len(by_epoch) // 5)
            marked = range(len(by_epoch) - 1 - index % step, -1, -step)
            look = {**style.look(row, board.rows), "markevery": list(marked), "linewidth": 0.9}
            entries.append((_band(axes, range(1, len(by_epoch) + 1), by_epoch, look), _label(row, [column])))
        crowds = {r.crowd.fingerprint: r.crowd for row in found for r in column.pools[row].results if r.crowd}
        votes = [crowd.vote_accuracy for crowd in crowds.values() if crowd.vote_accuracy is not None]
        if kind == "purity" and votes:
            line = axes.axhline(100 * fmean(votes), color="black", linestyle=":", linewidth=0.9)
            entries.append((line, "Plain vote, all items"))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        style.add_legend(figure, entries)
        facts = f"{captions.spread([column], BANDS)} {captions.protocol(replace(board, columns=[column]))}"
        return style.finish(figure, name_of(kind, column), f"{title_of(column)}. {facts}")


def _band(
    axes: Axes, places: Sequence[float], found: Sequence[Summary | None], look: dict[str, Any]
) -> Line2D:
    """A line of means within ±std. It breaks where a value is missing."""
    means = np.array([math.nan if own is None else own.mean for own in found])
    stds = np.array([math.nan if own is None or own.std is None else own.std for own in found])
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


def _label(row: Row, columns: Sequence[Column]) -> str:
    name = f"{row.name} (ceiling)" if row.ceiling else row.name
    have = sum(len(column.seeds_of(row)) for column in columns)
    expected = sum(len(column.seeds) for column in columns)
    if have == expected:
        return name
    return f"{name} [{have}/{expected} {'seeds' if len(columns) == 1 else 'runs'}]"


def title_of(column: Column) -> str:
    return naming.join(column.name, column.spec.tag)


def name_of(kind: str, column: Column) -> str:
    spec = column.spec
    return f"{kind} {spec.dataset} {'' if spec.case == REAL else spec.case} {spec.tag} {column.label}"
