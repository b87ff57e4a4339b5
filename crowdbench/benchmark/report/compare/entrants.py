"""Sorts a suite's runs into entrants, and finds what keeps each from being ranked."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import Row, group_by, natural, titles_of
from crowdbench.benchmark.report.compare.scores import Seed
from crowdbench.benchmark.report.compare.versions import newest
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import merge_results
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.benchmark.store.suite_rules import breach, task_and_track
from crowdbench.core.settings.suites import TRACKS, Suite, SuiteTask
from crowdbench.core.util.wording import counted

Slot = tuple[SuiteTask, int]
"""A task and a seed."""


@dataclass(eq=False)
class Entrant:
    """One version of one method in one track."""

    row: Row
    track: str
    version: str
    own: bool
    """Whether it has runs that the reference entries lack."""
    results: Sequence[Result]
    runs: dict[SuiteTask, list[Result]] = field(default_factory=dict)
    """The tasks on which it may be ranked, each with one finished run for every seed, in order."""
    faults: dict[SuiteTask, str] = field(default_factory=dict)
    """What is wrong on each of the other tasks."""

    def completes(self, tasks: Iterable[SuiteTask]) -> bool:
        return all(task in self.runs for task in tasks)


@dataclass(frozen=True)
class Roster:
    suite: Suite
    entrants: list[Entrant]
    times: Mapping[str, Mapping[object, float]]
    """By identity, a run's training seconds on each machine that has trained it."""
    refused: list[tuple[Result, str]]
    """The runs that claim a track and are off protocol, with the reason."""
    older: Mapping[tuple[str, str], str]
    """By tag and method, a hint of the versions that are left out."""

    def tasks(self, datasets: Sequence[str]) -> list[SuiteTask]:
        return [task for task in self.suite.tasks if task.dataset in datasets]

    def of_track(self, track: str) -> list[Entrant]:
        return [entrant for entrant in self.entrants if entrant.track == track]

    def complete(self, track: str, datasets: Sequence[str]) -> list[Entrant]:
        tasks = self.tasks(datasets)
        return [one for one in self.of_track(track) if not one.row.ceiling and one.completes(tasks)]


def track_of(suite: Suite, tag: str) -> str | None:
    """The track that a run with this tag claims to be in."""
    return next((track for track in TRACKS if tag == suite.tag(track)), None)


def make_roster(
    suite: Suite, own: Iterable[Result], reference: Iterable[Result], versions: str = "newest"
) -> Roster:
    own, reference = ([run for run in runs if track_of(suite, run.spec.tag)] for runs in (own, reference))
    breaches = {run.id: (run, why) for run in reference + own if (why := breach(suite, run.spec))}
    own, reference = ([run for run in runs if run.id not in breaches] for runs in (own, reference))
    # A user's runs never displace a reference entry.
    (own, older), (reference, _) = newest(own, versions), newest(reference, versions)
    merged = {run.id: run for run in merge_results(reference + own)}
    shipped, local = {run.id for run in reference}, {run.id for run in own}

    entrants = []
    for tag, of_track in group_by(merged.values(), lambda run: run.spec.tag).items():
        methods = group_by(sorted(of_track, key=lambda run: run.spec.method), lambda run: run.spec.method)
        titles = titles_of([runs[0].spec for runs in methods.values()], "method")
        for (method, of_method), title in zip(methods.items(), titles, strict=True):
            found = group_by(of_method, lambda run: run.spec.method_version)
            for version in sorted(found, key=natural):
                runs, label = found[version], f"version {version}" * (len(found) > 1)
                parts = {label: runs}
                theirs, ours = ([run for run in runs if run.id in ids] for ids in (shipped, local))
                if _disagree(suite, theirs, ours):
                    # As when tuning chose differently on another machine. Neither may displace the other.
                    parts = {label: theirs, naming.join(label, "local"): ours}
                for label, runs in parts.items():
                    row = Row(method, label, title, runs[0].spec.display.role == "ceiling")
                    new = any(run.id not in shipped for run in runs)
                    entrants.append(Entrant(row, track_of(suite, tag) or "", version, new, runs))

    # The reference entries say which labels a task has. Without them, the majority does.
    crowds: dict[Slot, str] = {}
    for runs in (own, reference):
        trained = [run for run in runs if run.crowd and run.spec.display.role != "ceiling"]
        for slot, alike in group_by(trained, lambda run: (task_of(suite, run.spec), run.spec.seed)).items():
            crowds[slot] = Counter(run.crowd.fingerprint for run in alike if run.crowd).most_common(1)[0][0]
    for entrant in entrants:
        by_task = group_by(entrant.results, lambda run: task_of(suite, run.spec))
        for task in suite.tasks:
            runs = sorted(by_task.get(task, []), key=lambda run: run.spec.seed)
            if fault := _fault(suite, task, runs, {} if entrant.row.ceiling else crowds):
                entrant.faults[task] = fault
            else:
                entrant.runs[task] = runs
    return Roster(suite, entrants, _times(own, reference), list(breaches.values()), older)


def _times(own: Sequence[Result], reference: Sequence[Result]) -> dict[str, dict[object, float]]:
    """A user's machine never counts as the reference entries', since processors of one name differ in speed."""
    shipped = {(run.id, run.train_seconds, run.ended) for run in reference}
    times: dict[str, dict[object, float]] = {run.id: {} for run in (*reference, *own)}
    for run in sorted((*reference, *own), key=lambda run: run.ended or 0):
        if run.status == "finished" and run.train_seconds > 0 and (machine := Seed((run,)).machine):
            times[run.id][machine, (run.id, run.train_seconds, run.ended) in shipped] = run.train_seconds
    return times


def task_of(suite: Suite, spec: RunSpec) -> SuiteTask:
    place = task_and_track(suite, spec)
    assert place, "a run that is on protocol belongs to a task"
    return place[0]


def _disagree(suite: Suite, first: Sequence[Result], second: Sequence[Result]) -> bool:
    settings = {task_of(suite, run.spec): _settings(run) for run in first}
    return any(settings.get(task_of(suite, run.spec), _settings(run)) != _settings(run) for run in second)


def _settings(run: Result) -> tuple[str, str]:
    return run.spec.column_id, run.spec.variant_id


def _fault(suite: Suite, task: SuiteTask, runs: Sequence[Result], crowds: dict[Slot, str]) -> str:
    if not runs:
        return "no runs"
    if (variants := len(set(map(_settings, runs)))) > 1:
        return f"runs under {variants} different settings, of which only one may stay,"
    if failed := sum(run.status == "failed" for run in runs):
        return counted(failed, "failed run")
    if [run.spec.seed for run in runs] != list(range(suite.seeds)):
        return f"only {len(runs)} of the {suite.seeds} seeds"
    trained_on = {(task, run.spec.seed): run.crowd.fingerprint for run in runs if run.crowd}
    if any(crowds.get(slot, crowd) != crowd for slot, crowd in trained_on.items()):
        return "other crowd labels than the rest"
    return ""
