"""Figures of the leaderboard: Elo with intervals, the score against cost, and gains by task."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from crowdbench.benchmark.report.compare.elo import ANCHOR
from crowdbench.benchmark.report.compare.standings import Place, Standings
from crowdbench.benchmark.report.figures import style
from crowdbench.benchmark.report.figures.style import Drawing
from crowdbench.benchmark.report.tables.captions import lower, sentences
from crowdbench.benchmark.report.tables.leaderboard_table import marks_of

LINE_INCHES = 0.16


def leaderboard_figures(standings: Standings) -> list[Drawing]:
    if len(standings.places) < 2:
        return []
    found = (elo_figure(standings), front_figure(standings), gain_figure(standings))
    return [drawing for drawing in found if drawing]


def elo_figure(standings: Standings) -> Drawing:
    places, rows = standings.places, [place.entrant.row for place in standings.places]
    with style.house_style():
        figure = Figure(figsize=(style.COLUMN_INCHES, 0.8 + LINE_INCHES * len(places)), layout="constrained")
        axes = figure.subplots()
        axes.axvline(ANCHOR, color="#999999", linewidth=0.7)
        for index, place in enumerate(places):
            look = style.look(place.entrant.row, rows)
            if place.interval:
                axes.hlines(index, *place.interval, color=look["color"], linewidth=1.3)
            axes.plot([place.elo or ANCHOR], [index], linestyle="none", markersize=5, **look)
        axes.set_yticks(range(len(places)), _names(places))
        axes.set(xlabel="Elo", ylim=(len(places) - 0.4, -0.6))
        axes.tick_params(axis="y", length=0)
        caption = sentences(
            f"Elo, with {standings.baseline.entrant.row.name if standings.baseline else 'the mean'} at {ANCHOR}.",
            "Bars are 95% intervals over data sets."
            if places[0].interval
            else "One data set gives no interval.",
        )
        return style.finish(figure, _name(standings, "elo"), caption)


def front(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Of (cost, merit) points, those that nothing as cheap beats, cheapest first."""
    found: list[tuple[float, float]] = []
    for cost, merit in sorted(points, key=lambda point: (point[0], -point[1])):
        if not found or merit > found[-1][1]:
            found.append((cost, merit))
    return found


def front_figure(standings: Standings) -> Drawing | None:
    """None unless two methods have a cost."""
    costs = [(place, place.cost) for place in standings.places if place.cost]
    if len(costs) < 2 or not standings.baseline:
        return None
    sign, rows = standings.score.sign, [place.entrant.row for place in standings.places]
    with style.house_style():
        x_label = f"Training time relative to {standings.baseline.entrant.row.name}"
        figure, axes = style.panel("", x_label, f"Mean {lower(standings.score.title)}")
        figure.set_figheight(2.8)
        best = front([(cost.ratio, sign * place.mean) for place, cost in costs if cost.tasks])
        (line,) = axes.step(
            [cost for cost, _ in best], [sign * merit for _, merit in best], where="post", color="#BBBBBB"
        )
        entries: list[tuple[Artist, str]] = []
        for place, cost in costs:
            look = style.look(place.entrant.row, rows)
            (point,) = axes.plot(
                cost.ratio, place.mean, linestyle="none", markersize=5, alpha=1 if cost.tasks else 0.4, **look
            )
            axes.annotate(
                str(place.rank), (cost.ratio, place.mean), (3, 2), textcoords="offset points", size=5.5
            )
            entries.append((point, f"{place.rank} {place.entrant.row.name}{'' if cost.tasks else ' ≠'}"))
        style.cost_axis(axes, [cost.ratio for _, cost in costs])
        style.add_legend(figure, [*entries, (line, "The front")])
        on_front = [place for place, cost in costs if (cost.ratio, sign * place.mean) in best]
        caption = sentences(
            "Numbers are ranks. Nothing as quick beats a method on the front:",
            f"{', '.join(place.entrant.row.name for place in sorted(on_front, key=lambda p: sign * p.mean))}.",
            "≠: timed on another machine, and so kept off the front." * any(not c.tasks for _, c in costs),
        )
        return style.finish(figure, _name(standings, "cost"), caption)


def gain_figure(standings: Standings) -> Drawing | None:
    """None without the baseline."""
    if not (baseline := standings.baseline):
        return None
    tasks, score = standings.tasks, standings.score
    others = [place for place in standings.places if place is not baseline]
    marks = marks_of(standings)
    scores = [*(place.by_task for place in others), *marks.values()]
    gains = np.array([[own.get(t, math.nan) - baseline.by_task[t] for t in tasks] for own in scores])
    # One collapse, or a mark, would otherwise wash out every other colour.
    reach = float(np.percentile(np.abs(gains[: len(others)]), 95)) or 1.0
    with style.house_style():
        width = min(style.PAGE_INCHES, max(style.COLUMN_INCHES, 1.8 + 0.3 * len(tasks)))
        figure = Figure(figsize=(width, 1.1 + LINE_INCHES * len(gains)), layout="constrained")
        axes = figure.subplots()
        axes.imshow(score.sign * gains, cmap="RdBu", vmin=-1.25 * reach, vmax=1.25 * reach, aspect="auto")
        for (row, column), gain in np.ndenumerate(gains):
            if not math.isnan(gain):
                digits = score.digits - 1 - (abs(gain) >= 9.95)
                colour = "white" if abs(gain) > 0.75 * reach else "black"
                axes.text(column, row, f"{gain:z.{digits}f}", ha="center", va="center", size=6, color=colour)
        axes.set_yticks(
            range(len(gains)), [*_names(others), *(style.wrap(name, 30, 1) for name in marks)], size=7
        )
        axes.set_xticks(
            range(len(tasks)),
            [task.name for task in tasks],
            rotation=50,
            ha="left",
            size=7,
            rotation_mode="anchor",
        )
        axes.xaxis.tick_top()
        axes.tick_params(length=0)
        axes.grid(False)
        axes.spines[:].set_visible(False)
        axes.axhline(len(others) - 0.5, color="white", linewidth=2)
        for index in range(1, len(tasks)):
            if tasks[index].dataset != tasks[index - 1].dataset:
                axes.axvline(index - 0.5, color="white", linewidth=2)
        caption = (
            f"Each method's {lower(score.title)} minus {baseline.entrant.row.name}'s, by task, as a mean over "
            f"seeds. Blue is better and red is worse. {baseline.entrant.row.name}'s own mean is "
            f"{fmean(baseline.by_task.values()):.{score.digits}f}."
        )
        return style.finish(figure, _name(standings, "gains"), caption)


def _names(places: Sequence[Place]) -> list[str]:
    return [style.wrap(place.entrant.row.name, 30, 1) for place in places]


def _name(standings: Standings, kind: str) -> str:
    return f"leaderboard {standings.track} {kind}"
