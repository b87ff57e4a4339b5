"""The leaderboard's numbers: one track's complete entrants, rated on some of a suite's data sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, geometric_mean

import numpy as np

from crowdbench.benchmark.report.compare import elo
from crowdbench.benchmark.report.compare.boards import natural
from crowdbench.benchmark.report.compare.entrants import Entrant, Roster
from crowdbench.benchmark.report.compare.scores import Score, Seed
from crowdbench.core.settings.suites import SuiteTask
from crowdbench.core.util.errors import InputError
from crowdbench.engine.plugins.lineup import BASELINE

Interval = tuple[float, float]


@dataclass(frozen=True)
class Cost:
    """Training time over the baseline's, as a geometric mean over tasks."""

    ratio: float
    tasks: int
    """On how many tasks both were timed on the same machine and threads. With none, the ratio is rough."""


@dataclass(frozen=True)
class Lead:
    """The focus against one other entrant."""

    elo: float
    interval: Interval | None
    wins: float
    """The share of their games that the focus won, in percent."""


@dataclass(frozen=True)
class Place:
    entrant: Entrant
    rank: int | None
    elo: float | None
    """It and the rank are None for an entrant that has nobody to play."""
    interval: Interval | None
    """None with one data set, since there is nothing to resample."""
    by_task: dict[SuiteTask, float]
    worst_loss: float
    """The furthest that it falls behind a task's winner."""
    cost: Cost | None
    lead: Lead | None
    near_top: bool
    """Whether the interval of its gap to the first place includes 0."""

    @property
    def mean(self) -> float:
        return fmean(self.by_task.values())


@dataclass
class Standings:
    roster: Roster
    track: str
    datasets: Sequence[str]
    score: Score
    places: list[Place] = field(default_factory=list)
    """Best first."""
    baseline: Place | None = None
    focus: Place | None = None
    hints: list[str] = field(default_factory=list)
    """Why this track is shown, and where to find an entrant that it does not rank."""

    @property
    def tasks(self) -> list[SuiteTask]:
        return self.roster.tasks(self.datasets)

    @property
    def title(self) -> str:
        whole = len(self.datasets) == len(self.roster.suite.datasets)
        part = "" if whole else f", on {', '.join(self.datasets)} only"
        return f"Leaderboard of {self.roster.suite.name}, {self.track} track{part}"

    @property
    def apart(self) -> list[Entrant]:
        """The entrants that lack tasks, fullest first."""
        tasks = self.tasks
        found = [one for one in self.roster.of_track(self.track) if not one.row.ceiling]
        found = [one for one in found if not one.completes(tasks)]
        return sorted(found, key=lambda one: sum(task in one.faults for task in tasks))

    @cached_property
    def ceilings(self) -> dict[Entrant, dict[SuiteTask, float]]:
        """Each ceiling's mean score on the tasks that it has, which are those with a known training truth."""
        return {
            one: scores
            for one in self.roster.of_track(self.track)
            if one.row.ceiling
            if (scores := {t: fmean(self.values(one, t)) for t in self.tasks if t in one.runs})
        }

    @cached_property
    def commonest(self) -> dict[SuiteTask, float]:
        """The accuracy of always answering the commonest class, on the tasks whose runs record it."""
        return {
            task: fmean(100 * run.predictions.commonest_accuracy for run in one.runs[task] if run.predictions)
            for one in self.roster.of_track(self.track)
            for task in self.tasks
            if task in one.runs and all(run.predictions for run in one.runs[task])
        }

    def values(self, entrant: Entrant, task: SuiteTask) -> list[float]:
        """The score after the last epoch, for each seed."""
        found = [Seed((run,)).value(self.score, "last") for run in entrant.runs[task]]
        if None in found:
            raise InputError(f"The runs of {entrant.row.name} on {task.name} have no {self.score.name}.")
        return [value for value in found if value is not None]


def make_standings(
    roster: Roster, track: str, datasets: Sequence[str], score: Score, focus: str | None = None
) -> Standings:
    standings = Standings(roster, track, datasets, score)
    entrants, tasks = roster.complete(track, datasets), standings.tasks
    if not entrants:
        return standings
    # (entrants, tasks, seeds)
    scores = np.array([[standings.values(entrant, task) for task in tasks] for entrant in entrants])
    means = scores.mean(axis=2)
    losses = ((score.sign * means).max(axis=0) - score.sign * means).max(axis=1)
    # Every data set has as many games as any other, and so the same weight.
    wins = [
        elo.count_wins(
            score.sign * scores[:, [task.dataset == name for task in tasks]].reshape(len(scores), -1)
        )
        for name in datasets
    ]
    total = np.sum(wins, axis=0)
    anchor, chosen = _index(entrants, BASELINE, own=False), _index(entrants, focus, own=True)
    ratings, contest = elo.rate(total, anchor).round(6), len(entrants) > 1
    draws = elo.resample(wins, anchor) if len(datasets) > 1 and contest else None

    order = np.argsort(-ratings, kind="stable").tolist()
    for index in order:
        lead = None
        if chosen is not None and chosen != index:
            lead = Lead(
                float(ratings[chosen] - ratings[index]),
                None if draws is None else elo.interval(draws[:, chosen] - draws[:, index]),
                float(100 * total[chosen, index] / scores[index].size),
            )
        place = Place(
            entrants[index],
            1 + int((ratings > ratings[index]).sum()) if contest else None,
            float(ratings[index]) if contest else None,
            None if draws is None else elo.interval(draws[:, index]),
            dict(zip(tasks, means[index].tolist(), strict=True)),
            float(losses[index]),
            None if anchor is None else _cost(roster, entrants[index], entrants[anchor], tasks),
            lead,
            draws is not None and elo.interval(draws[:, order[0]] - draws[:, index])[0] <= 0,
        )
        standings.places.append(place)
        standings.baseline = place if index == anchor else standings.baseline
        standings.focus = place if index == chosen else standings.focus
    return standings


def _index(entrants: Sequence[Entrant], method: str | None, own: bool) -> int | None:
    """Of a method's entrants, the highest version among the user's own or among the reference entries."""
    found = [index for index, entrant in enumerate(entrants) if entrant.row.method == method]
    return max(found, key=lambda i: (entrants[i].own == own, natural(entrants[i].version)), default=None)


def _cost(roster: Roster, entrant: Entrant, baseline: Entrant, tasks: Sequence[SuiteTask]) -> Cost | None:
    like, rough = [], []
    for task in tasks:
        seeds = list(zip(entrant.runs[task], baseline.runs[task], strict=True))
        timed = [(roster.times[ours.id], roster.times[theirs.id]) for ours, theirs in seeds]
        if pairs := [(ours[m], theirs[m]) for ours, theirs in timed for m in ours if m in theirs]:
            like.append(sum(ours for ours, _ in pairs) / sum(theirs for _, theirs in pairs))
        if all(run.train_seconds > 0 for pair in seeds for run in pair):
            rough.append(sum(a.train_seconds for a, _ in seeds) / sum(b.train_seconds for _, b in seeds))
    return Cost(geometric_mean(like or rough), len(like)) if like or rough else None
