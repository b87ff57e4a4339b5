"""Figures of the leaderboard: Elo with intervals, the score against cost, and gains by task."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from crowdbench.benchmark.report.compare.boards import Row
from crowdbench.benchmark.report.compare.elo import ANCHOR
from crowdbench.benchmark.report.compare.standings import Standings
from crowdbench.benchmark.report.figures import style
from crowdbench.benchmark.report.figures.looks import looks
from crowdbench.benchmark.report.figures.style import Drawing
from crowdbench.benchmark.report.tables.captions import learner_note, lower, sentences
from crowdbench.benchmark.report.tables.cells import by_index
from crowdbench.benchmark.report.tables.layout import UNLIKE

NAME_WIDTH = 28
STRIP_TASKS = 20
LINE_INCHES = 0.16


def leaderboard_figures(standings: Standings) -> list[Drawing]:
    if len(standings.complete) < 2:
        return []
    found = (elo_figure(standings), front_figure(standings), gain_figure(standings))
    return [drawing for drawing in found if drawing]


@style.house_style()
def elo_figure(standings: Standings) -> Drawing:
    ranking, rows = standings.ranking, list(standings.ranking.index)
    look = looks(rows)
    figure = Figure(figsize=(style.COLUMN_INCHES, 0.6 + _height(rows)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(ANCHOR, color="#999999", linewidth=0.7)
    elo, margin = ranking["elo"].to_numpy(), ranking["margin"].to_numpy()
    axes.hlines(
        range(len(rows)),
        elo - margin,
        elo + margin,
        colors=[look[row]["color"] for row in rows],
        linewidth=1.3,
    )
    for index, row in enumerate(rows):
        axes.plot([elo[index]], [index], **look[row] | style.POINT)
        if row == standings.focus:
            axes.axhspan(index - 0.5, index + 0.5, color=style.HIGHLIGHT, linewidth=0, zorder=0)
    _name_rows(axes, rows, standings.focus)
    axes.set(xlabel="Elo", ylim=(len(rows) - 0.4, -0.6))
    caption = sentences(
        f"Elo, with {standings.baseline.name if standings.baseline else 'the mean'} at {ANCHOR}.",
        "Bars are 95% intervals over data sets." if standings.sets > 1 else "One data set gives no interval.",
        *learner_note(rows),
    )
    return style.finish(figure, _name(standings, "elo"), caption)


def front(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Of (cost, merit) points, those that nothing as cheap beats, cheapest first."""
    found: list[tuple[float, float]] = []
    for cost, merit in sorted(points, key=lambda point: (point[0], -point[1])):
        if not found or merit > found[-1][1]:
            found.append((cost, merit))
    return found


@style.house_style()
def front_figure(standings: Standings) -> Drawing | None:
    """None unless two methods have a cost."""
    found, sign = by_index(standings.ranking.dropna(subset="cost")), standings.score.sign
    if len(found) < 2 or not standings.baseline:
        return None
    look = looks(list(standings.ranking.index))
    points = {row: (own["cost"], sign * own["mean"]) for row, own in found.items() if own["cost_tasks"]}
    best = front(list(points.values()))
    x_label = f"Training time relative to {standings.baseline.name} (unchecked)"
    figure, axes = style.panel("", x_label, f"Mean {lower(standings.score.title)}", height=2.8)
    (line,) = axes.step(
        [cost for cost, _ in best], [sign * merit for _, merit in best], where="post", color="#BBBBBB"
    )
    entries: list[tuple[Line2D, str]] = []
    for row, own in found.items():
        at, rank = (own["cost"], own["mean"]), f"{own['rank']:.0f}"
        if row == standings.focus:
            axes.scatter(*at, s=170, color=style.HIGHLIGHT, edgecolors="black", linewidths=0.6)
        (point,) = axes.plot(*at, alpha=1 if row in points else 0.5, **look[row] | style.POINT)
        axes.annotate(rank, at, (3, 2), textcoords="offset points", size=5.5)
        entries.append((point, f"{rank} {row.heading}" + f" {UNLIKE}" * (row not in points)))
    style.cost_axis(axes, [own["cost"] for own in found.values()])
    marked = [index for index, row in enumerate(found) if row == standings.focus]
    style.add_legend(figure, [*entries, (line, "Pareto front")], marked)
    on_front = sorted((row for row in points if points[row] in best), key=points.__getitem__)
    caption = sentences(
        "Numbers are ranks.",
        f"The Pareto front has the methods that nothing as quick beats: {', '.join(row.name for row in on_front)}.",
        f"{UNLIKE}: timed on another machine, and so kept off the front." * (len(points) < len(found)),
    )
    return style.finish(figure, _name(standings, "cost"), caption)


@style.house_style()
def gain_figure(standings: Standings) -> Drawing | None:
    """None without the baseline."""
    if not (baseline := standings.baseline):
        return None
    tasks, score, ranked = standings.tasks, standings.score, standings.gains()
    base, means = standings.means.loc[[baseline]].iloc[0], standings.means.dropna(how="all")
    shown = pd.concat([ranked, means.loc[[row for row in means.index if row.ceiling]] - base])
    gains, rows = shown.to_numpy(), list(shown.index)
    # One collapse, or the ceiling, would otherwise wash out every other colour.
    reach = float(np.percentile(np.abs(ranked), 95)) or 1.0
    # Numbers need room, so many tasks take two strips, one above the other.
    strips = np.array_split(np.arange(len(tasks)), -(-len(tasks) // STRIP_TASKS))
    width = min(style.PAGE_INCHES, max(style.COLUMN_INCHES, 1.8 + 0.3 * len(strips[0])))
    figure = Figure(figsize=(width, len(strips) * (1.0 + _height(rows))), layout="constrained")
    for axes, strip in zip(figure.subplots(len(strips), squeeze=False)[:, 0], strips, strict=True):
        own, names = gains[:, strip], [tasks[index].name for index in strip]
        axes.imshow(score.sign * own, cmap="RdBu", vmin=-1.25 * reach, vmax=1.25 * reach, aspect="auto")
        down, across = np.nonzero(~np.isnan(own))
        known = own[down, across]
        texts = [f"{gain:z.{score.digits - 1 - (abs(gain) >= 9.95)}f}" for gain in known]
        colours = np.where(np.abs(known) > 0.75 * reach, "white", "black").tolist()
        # As outlines in one collection, since a thousand texts would take seconds to draw.
        axes.scatter(across, down, s=1, c=colours, linewidths=0).set_paths(list(map(_outline, texts)))
        _name_rows(axes, rows, standings.focus)
        axes.set_xticks(range(len(names)), names, rotation=50, ha="left", size=7, rotation_mode="anchor")
        axes.xaxis.tick_top()
        axes.tick_params(length=0, labelsize=7)
        axes.grid(False)
        axes.spines[:].set_visible(False)
        axes.axhline(len(ranked) - 0.5, color="white", linewidth=2)
        for index in range(1, len(strip)):
            if tasks[strip[index]].dataset != tasks[strip[index - 1]].dataset:
                axes.axvline(index - 0.5, color="white", linewidth=2)
    caption = (
        f"Each method's {lower(score.title)} minus {baseline.name}'s, by task, as a mean over seeds. "
        "Blue is better and red is worse."
    )
    return style.finish(figure, _name(standings, "gains"), caption)


@cache
def _outline(text: str) -> Path:
    """Centred, in points."""
    path = TextPath((0, 0), text, size=6)
    return path.transformed(Affine2D().translate(-path.vertices[:, 0].max() / 2, -2.2))


def _height(rows: Sequence[Row]) -> float:
    """In inches, with room on every line for the longest name."""
    lines = max(style.wrap(row.heading, NAME_WIDTH).count("\n") for row in rows)
    return len(rows) * (LINE_INCHES + 0.11 * lines)


def _name_rows(axes: Axes, rows: Sequence[Row], focus: Row | None) -> None:
    axes.set_yticks(range(len(rows)), [style.wrap(row.heading, NAME_WIDTH) for row in rows])
    axes.tick_params(axis="y", length=0)
    if focus in rows:
        style.highlight(axes.get_yticklabels()[rows.index(focus)])


def _name(standings: Standings, kind: str) -> str:
    return f"leaderboard {standings.roster.suite.name} {standings.roster.track} {kind}"
