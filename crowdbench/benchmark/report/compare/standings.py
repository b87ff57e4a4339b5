"""The leaderboard's numbers: a track's complete entrants, rated on some of its suite's tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.benchmark.report.compare import elo, stats
from crowdbench.benchmark.report.compare.boards import Row
from crowdbench.benchmark.report.compare.entrants import Roster
from crowdbench.benchmark.report.compare.frame import time_ratios
from crowdbench.benchmark.report.compare.naming import join, natural, own_changes
from crowdbench.benchmark.report.compare.scores import ACCURACY, Score
from crowdbench.core.settings.suites import Member, SuiteTask
from crowdbench.core.util.errors import InputError
from crowdbench.engine.plugins.lineup import BASELINE

VIEWS: dict[str, tuple[str, Callable[[SuiteTask, Member], bool]]] = {
    "people": ("crowds of people", lambda task, member: member.annotators == "people"),
    "machines": ("crowds of language models or rules", lambda task, member: member.annotators != "people"),
    "sparse": ("crowds thinned to one or two labels an item", lambda task, member: task.sparse),
    "dense": ("crowds with 9+ labels an item", lambda task, member: member.dense and not task.sparse),
    "many-classes": ("data sets with over ten classes", lambda task, member: member.classes > 10),
    "rare-class": ("data sets with a rare class", lambda task, member: member.rare_class),
}
"""The kinds of task that a leaderboard can be narrowed to, each with its description and its test."""


@dataclass
class Standings:
    roster: Roster
    datasets: Sequence[str]
    view: str | None = None
    score: Score = ACCURACY
    focus_method: str | None = None

    @cached_property
    def tasks(self) -> list[SuiteTask]:
        suite, fits = self.roster.suite, VIEWS[self.view][1] if self.view else lambda task, member: True
        return [t for t in suite.tasks if t.dataset in self.datasets and fits(t, suite.members[t.dataset])]

    @property
    def sets(self) -> int:
        return len({task.dataset for task in self.tasks})

    @property
    def on_all_datasets(self) -> bool:
        return len(self.datasets) == len(self.roster.suite.datasets)

    @property
    def title(self) -> str:
        part = "" if self.on_all_datasets else f"on {', '.join(self.datasets)} only"
        kind = f"for {VIEWS[self.view][0]}" if self.view else ""
        return join(f"Leaderboard of {self.roster.suite.name}", f"{self.roster.track} track", part, kind)

    @property
    def testable(self) -> bool:
        """Whether a method that wins on every data set would pass the corrected test."""
        return 0 < (len(self.complete) - 1) * 2.0 ** (1 - self.sets) < stats.ALPHA

    @cached_property
    def faults(self) -> pd.DataFrame:
        return self.roster.faults[[task.name for task in self.tasks]]

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The runs of each entrant's faultless tasks."""
        runs, good = self.roster.runs, {cell for cell, fault in self.faults.stack().items() if not fault}
        return runs[np.array([cell in good for cell in zip(runs["row"], runs["column"], strict=True)], bool)]

    @cached_property
    def entrants(self) -> dict[Row, dict[Any, Any]]:
        """One line of the runs for each."""
        return {run["row"]: run for run in self.roster.runs.drop_duplicates("row").to_dict("records")}

    @cached_property
    def complete(self) -> list[Row]:
        return [row for row in self.faults.index[(self.faults == "").all(axis=1)] if not row.ceiling]

    @property
    def apart(self) -> list[Row]:
        """The entrants that lack tasks, fullest first."""
        lacking = (self.faults != "").sum(axis=1).sort_values(kind="stable")
        return [row for row in lacking.index if not row.ceiling and row not in self.complete]

    @cached_property
    def baseline(self) -> Row | None:
        return self._row_of(BASELINE, reference=True)

    @cached_property
    def focus(self) -> Row | None:
        return self._row_of(self.focus_method, reference=False) if len(self.complete) > 1 else None

    def _row_of(self, method: str | None, reference: bool) -> Row | None:
        """Of a method's entrants, prefer unchanged settings, then the given source, then the highest version."""

        def preference(row: Row) -> tuple[Any, ...]:
            run = self.entrants[row]
            return not own_changes(run["spec"]), run["reference"] == reference, natural(run["version"])

        return max((row for row in self.complete if row.method == method), key=preference, default=None)

    def by_task(self, score: Score) -> pd.DataFrame:
        """Each entrant's mean over seeds on each task; NaN where the task has a fault or a seed lacks the score."""
        cells = stats.summarise(self.runs.assign(value=score.of(self.runs)))
        means = cells["mean"].where(cells["n"] == self.roster.suite.seeds).to_dict()
        lines = [[means.get((row, task), np.nan) for task in self.faults] for row in self.faults.index]
        return pd.DataFrame(lines, self.faults.index, self.faults.columns, float)

    @cached_property
    def means(self) -> pd.DataFrame:
        """`by_task` of the ranked score."""
        means = self.by_task(self.score)
        if lacking := [row.name for row in self.complete if means.loc[[row]].isna().any(axis=None)]:
            raise InputError(f"Some runs of {', '.join(lacking)} have no {self.score.name}.")
        return means

    def averages(self, scores: Sequence[Score]) -> pd.DataFrame:
        """Each entrant's mean of each score over its faultless tasks; NaN if one of them lacks it."""
        counted = self.means.notna()
        sums = {s.curve: self.by_task(s).where(counted, 0).sum(axis=1, skipna=False) for s in scores}
        return pd.DataFrame(sums).div(counted.sum(axis=1), axis=0)

    @cached_property
    def commonest(self) -> "pd.Series[float]":
        """The accuracy of always answering the commonest class, on the tasks whose runs record it."""
        runs = self.runs.sort_values("reference", ascending=False, kind="stable")
        found = [run.predictions and 100 * run.predictions.commonest_accuracy for run in runs["result"]]
        known = (
            runs.assign(value=np.array(found, float))
            .dropna(subset="value")
            .drop_duplicates(["column", "seed"])
        )
        return known.groupby("column")["value"].mean().reindex(self.faults.columns)

    @cached_property
    def wins(self) -> elo.Floats:
        """(data sets, entrants, entrants). Every data set has as many games as any other, and so the same weight."""
        runs = self.runs[self.runs["row"].isin(self.complete)]
        runs = runs.assign(
            row=runs["row"].map(self.complete.index), value=self.score.sign * self.score.of(runs)
        )
        games = runs.pivot(index=["dataset", "column", "seed"], columns="row", values="value")
        return np.array([elo.count_wins(own.to_numpy().T) for _, own in games.groupby(level="dataset")])

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """A line for each complete entrant, best first. What needs a rival, or the baseline, is NaN without."""
        means = self.means.loc[self.complete]
        merit = self.score.sign * means
        table = pd.DataFrame({"mean": means.mean(axis=1), "worst_loss": (merit.max() - merit).max(axis=1)})
        table[["rank", "elo", "margin", "worst_loss_to_baseline", "cost", "cost_tasks"]] = np.nan
        if len(table) > 1:
            anchor = self.complete.index(self.baseline) if self.baseline else None
            table["elo"] = elo.rate(self.wins.sum(axis=0), anchor).round(6)
            table["margin"] = elo.margins(self.wins, anchor)
            table["rank"] = table["elo"].rank(method="min", ascending=False)
        if self.baseline:
            losses = merit.loc[[self.baseline]].iloc[0] - merit
            table["worst_loss_to_baseline"] = losses.max(axis=1).clip(lower=0)
            table["cost"], table["cost_tasks"] = self._costs()
        return table.sort_values("elo", ascending=False, kind="stable")

    def _costs(self) -> tuple["pd.Series[float]", "pd.Series[int]"]:
        """Training time over the baseline's, as a geometric mean over the tasks that were timed on one machine.

        Also gives the number of those tasks. With none, the ratio is a rough one over all tasks.
        """
        timings = self.roster.timings[self.roster.timings["column"].isin(self.faults.columns)]
        shipped = self.runs["row"][self.runs["reference"]]
        own = timings[timings["reference"] == timings["row"].isin(shipped)]
        like, rough = (
            ratios.map(np.log).groupby(level="row", sort=False).agg(["mean", "count"]).reindex(self.complete)
            for ratios in (
                time_ratios(own, timings[timings["row"].isin([self.baseline])]),
                time_ratios(self.runs, self.runs[self.runs["row"].isin([self.baseline])], same_machine=False),
            )
        )
        return np.exp(like["mean"].fillna(rough["mean"])), like["count"].fillna(0)

    def lead(self, row: Row) -> pd.DataFrame:
        """One entrant against each other: its lead in `elo` with that `margin`, its `wins` in percent, `p_holm`
        of Wilcoxon's test over the data sets' means, and whether it is significantly `better` or `worse`.
        """
        index, total = self.complete.index(row), self.wins.sum(axis=0)
        numbers = {
            "elo": (elo.ANCHOR - elo.rate(total, index)).round(6),
            "margin": elo.margins(self.wins, index),
            "wins": 100 * total[index] / (len(self.tasks) * self.roster.suite.seeds),
        }
        by_set = self.means.loc[self.complete].T.groupby([task.dataset for task in self.tasks]).mean().T
        tests = stats.signed_rank_tests(self.score.sign * (by_set.iloc[index] - by_set).drop(index=[row]))
        clear, ahead = tests["p_holm"] < stats.ALPHA, tests["ahead"]
        found = pd.DataFrame(numbers, by_set.index).drop(index=[row])
        return found.assign(p_holm=tests["p_holm"], better=clear & ahead, worse=clear & ~ahead)

    def gains(self) -> pd.DataFrame:
        """By task, each other ranked entrant's score minus the baseline's."""
        others = [row for row in self.ranking.index if row != self.baseline]
        return self.means.loc[others] - self.means.loc[[self.baseline]].iloc[0]
