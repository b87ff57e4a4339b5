"""Sorts the runs of a suite's track into entrants, and finds what keeps each from being ranked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import LOCAL, Row
from crowdbench.benchmark.report.compare.frame import tabulate
from crowdbench.benchmark.report.compare.versions import newest
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import merge_results
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.benchmark.store.suite_rules import breach, task_and_track
from crowdbench.core.settings.suites import SUITES, TRACKS, Suite, load_suite
from crowdbench.core.util.wording import counted


@dataclass(frozen=True)
class Roster:
    """An entrant is one version of one method at one setting, and has a row. The columns are the tasks' names."""

    suite: Suite
    track: str
    runs: pd.DataFrame
    faults: pd.DataFrame
    """By row and column, why the entrant cannot be ranked on the task; empty text if it can."""
    timings: pd.DataFrame
    """As `runs`, with a line for each machine that has trained a run."""
    notes: list[str]
    """On the runs that are left out."""
    hints: list[str]


def parse_tag(tag: str) -> tuple[Suite, str] | None:
    """The suite and the track that a run with this tag claims to be in."""
    name, _, track = tag.partition("/")
    return (load_suite(name), track) if name in SUITES and track in TRACKS else None


def with_tasks(runs: pd.DataFrame) -> pd.DataFrame:
    """Add the name of the `task` that each run claims, if any, and the `breach` that puts it off protocol."""

    def judge(spec: RunSpec) -> tuple[str | None, str]:
        if not (track := parse_tag(spec.tag)):
            return None, ""
        claimed = task_and_track(track[0], spec)
        return claimed[0].name if claimed else None, breach(track[0], spec) or ""

    return runs.join(pd.DataFrame(map(judge, runs["spec"]), runs.index, ["task", "breach"], object))


def make_roster(
    suite: Suite, track: str, own: Sequence[Result], reference: Sequence[Result], versions: str = "newest"
) -> Roster:
    """A reference entry always keeps its runs, its name and its cost, whatever `own` holds."""
    shipped = {run.id: run for run in reference if run.spec.tag == suite.tag(track)}
    own = [
        run for run in own if run.spec.tag == suite.tag(track) and _trace(run) != _trace(shipped.get(run.id))
    ]
    new = tabulate(merge_results(run for run in own if run.id not in shipped))
    runs = with_tasks(pd.concat([tabulate(shipped.values(), reference=True), new], ignore_index=True))

    notes = [
        f"Left out as off protocol: {counted(len(off), 'run')} of {off['spec'].iloc[0].display.method_title}. "
        f"For {off['spec'].iloc[0].name}, {off['breach'].iloc[0]}."
        for _, off in runs[runs["breach"] != ""].groupby("method")
    ]
    disputed = [run for run in own if run.id in shipped and run.curve != shipped[run.id].curve]
    for method, found in naming.group_by(disputed, lambda run: run.spec.method).items():
        notes.append(
            f"Left out: the scores of {counted(len(found), 'run')} in your results, since the reference entry of "
            f"{method} holds the same runs with other scores."
        )

    runs, older = newest(runs[runs["breach"] == ""], versions)
    runs = runs.assign(row=_rows(runs), column=runs["task"])
    # A run that was trained again lends its time, which is how a user's cost gets a baseline.
    timings = tabulate(own).merge(runs[["run", "row", "column"]], on="run").sort_values("ended")
    timings = pd.concat([runs[runs["reference"]], timings.drop_duplicates(["run", "machine"], keep="last")])
    return Roster(suite, track, runs, _faults(suite, runs), timings, notes, list(older.values()))


def _trace(run: Result | None) -> object:
    """Equal for copies of one training."""
    return run and (run.train_seconds, run.ended, run.curve)


def _rows(runs: pd.DataFrame) -> "pd.Series[Any]":
    """Only a reference entry, or a method that has none, goes by its bare title."""
    titles, rows = naming.titles(runs, "method"), {}
    changed = map(naming.own_changes, runs["spec"])
    keys = list(zip(runs["method"], runs["version"], runs["reference"], changed, strict=True))
    entrants = dict(zip(keys, runs["spec"], strict=True))
    for (method, version, reference, changes), spec in entrants.items():
        shipped = {key[1] for key in entrants if key[0] == method and key[2]}
        usual = shipped or {key[1] for key in entrants if key[0] == method}
        local = not reference and version in shipped and not changes
        label = naming.join(changes, f"version {version}" * (usual != {version}), LOCAL * local)
        rows[method, version, reference, changes] = Row.of(spec, label, titles[method])
    return pd.Series([rows[key] for key in keys], runs.index, object)


def _faults(suite: Suite, runs: pd.DataFrame) -> pd.DataFrame:
    # The reference entries say which crowd labels a task has. Without them, the majority does.
    trained = runs[runs["finished"] & ~runs["ceiling"]]
    votes = trained.value_counts(["column", "seed", "reference", "crowd"]).reset_index()
    usual = votes.sort_values(["reference", "count"]).drop_duplicates(["column", "seed"], keep="last")
    runs = runs.assign(stranger=runs["finished"] & ~runs["ceiling"] & ~runs["crowd"].isin(usual["crowd"]))
    counts = runs.groupby(["row", "column"], sort=False).agg(
        variants=("variant_id", "nunique"),
        failed=("failed", "sum"),
        seeds=("seed", "size"),
        strangers=("stranger", "sum"),
    )

    def fault(variants: int, failed: int, seeds: int, strangers: int) -> str:
        if variants > 1:
            return f"runs under {variants} different settings, of which only one may stay,"
        if failed:
            return counted(failed, "failed run")
        if seeds != suite.seeds:
            return f"only {seeds} of the {suite.seeds} seeds"
        return "other crowd labels than the rest" if strangers else ""

    found = dict(zip(counts.index, (fault(*line) for line in counts.to_numpy().tolist()), strict=True))
    rows = sorted(set(runs["row"]), key=lambda row: (row.method, naming.natural(row.label)))
    tasks = [task.name for task in suite.tasks]
    lines = [[found.get((row, task), "no runs") for task in tasks] for row in rows]
    return pd.DataFrame(lines, pd.Index(rows, dtype=object), tasks, object)
