"""Checks an entry: it is complete, on protocol and no copy, and its scores follow from its predictions."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.runs.successive_halving import best_trial
from crowdbench.benchmark.store.entries import SUFFIX, Entry
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import load_entries
from crowdbench.benchmark.store.suite_rules import breach, suite_defaults, task_and_track, variant_of
from crowdbench.benchmark.suite.originality import (
    References,
    copied_records,
    describe,
    is_reproduced,
    likenesses,
    taken_names,
    would_gain,
)
from crowdbench.benchmark.suite.rescoring import TrueLabels, rescore
from crowdbench.benchmark.suite.retraining import retrain_sample
from crowdbench.benchmark.suite.suite_job import suite_jobs
from crowdbench.core.settings.suites import TRACKS, Suite, load_suite
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.plugins.registry import Method, load_method, method_names

Retrain = Callable[[Collection[str]], tuple[list[Result], list[str], str]]
"""Trains a sample of the runs with these identities again."""


@dataclass(frozen=True)
class Finding:
    """What one check made of an entry."""

    entry: str
    check: str
    problems: list[str]
    """Empty if it passed."""
    extent: str
    """What was checked, and what could not be."""


def _missing(suite: Suite, entry: Entry) -> Iterator[str]:
    ceiling = all(result.spec.display.role == "ceiling" for result in entry.results)
    found = Counter(
        (place[0], result.spec.seed)
        for result in entry.results
        if result.status == "finished" and (place := task_and_track(suite, result.spec))
    )
    for task in suite.tasks:
        if ceiling and not suite.members[task.dataset].truth:
            continue
        if seeds := [seed for seed in range(suite.seeds) if found[task, seed] != 1]:
            yield f"{task.name} lacks its one finished run for {counted(len(seeds), 'seed')}: {listed(seeds)}."


def _off_protocol(suite: Suite, entry: Entry) -> Iterator[str]:
    about, variants = entry.about, dict[object, set[str]]()
    for spec in (result.spec for result in entry.results):
        if reason := breach(suite, spec):
            yield f"{spec.name}: {reason}."
        elif changed := variant_of(spec):
            yield f"{spec.name} is a variant: it changes {', '.join(changed)}."
        elif (spec.method, spec.method_version, spec.tag) != (
            about.method,
            about.method_version,
            suite.tag(about.track),
        ):
            yield f"{spec.name} is not a run of this entry's method, version and track."
        else:
            variants.setdefault(task_and_track(suite, spec) if about.track == "tuned" else None, set()).add(
                spec.variant_id
            )
    if any(len(found) > 1 for found in variants.values()):
        yield "Its settings differ between runs that must share them."


def _badly_tuned(suite: Suite, entry: Entry) -> Iterator[str]:
    for result in entry.results:
        spec = result.spec
        if (
            entry.about.track != "tuned"
            or spec.display.role == "ceiling"
            or not (place := task_and_track(suite, spec))
        ):
            continue
        name = place[0].name
        if (tuning := entry.about.tuning.get(name)) is None or len(tuning.trials) != suite.trials:
            yield f"{name} lacks the record of its {suite.trials} trials."
        elif best_trial(tuning.trials) != tuning.chosen:
            yield f"{name}: the chosen trial is not the one that agrees best with the crowd."
        else:
            column = {f"{spec.method}.train.{key}": value for key, value in spec.train}
            expected = column | suite_defaults(suite, spec) | tuning.trials[tuning.chosen].settings
            used = spec.flat_settings()
            if any(used.get(key, value) != value for key, value in expected.items()):
                yield f"{name} was not trained with the settings of its chosen trial."


def _replan(suite: Suite, entry: Entry, method: Method) -> tuple[list[Run], list[str]]:
    """The entry's runs as the method's own defaults and search space give them, and where it has others."""
    about = entry.about
    if (method.name, method.version) != (about.method, about.method_version):
        return [], [
            f"It claims version {about.method_version} of {about.method}, and the code is version {method.version}."
        ]
    runs, problems = list[Run](), []
    for job in suite_jobs(suite, about.track, Grid(methods=(method.reference,))):
        tuning = about.tuning.get(job.task.name) if job.is_tuned else None
        if tuning and not (job.tried(tuning) and 0 <= tuning.chosen < suite.trials):
            problems.append(f"{job.task.name}: its trials are not those of the method's search space.")
        else:
            runs += job.runs(tuning)
    planned = {run.spec.id for run in runs}
    strange: list[Result] = [
        result
        for result in entry.results
        if result.id not in planned or result.spec.display.role != method.cls.role
    ]
    return runs, problems + [
        f"{result.spec.name} has settings that the method does not give." for result in strange
    ]


def _own_method(entry: Entry, folder: Path) -> Method:
    """This runs the entry's source, unless it names an installed method."""
    for name, content in entry.source.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    file, _, class_name = entry.about.reference.rpartition(":")
    if file in entry.source:
        return load_method(f"{folder / file}:{class_name}")
    if entry.about.reference not in method_names():
        raise InputError(f"Retraining needs the method {entry.about.reference}, which is not installed.")
    return load_method(entry.about.reference)


def _originality(
    entry: Entry, finished: list[Result], references: References, retrain: Retrain | None
) -> tuple[list[str], str]:
    problems = [*taken_names(entry, finished, references), *copied_records(finished, references)]
    if not (alike := likenesses(finished, references)):
        return problems, "its name, records and predictions, against those of the reference entries"
    if retrain:
        suspects = {like.run.id: like for like in alike}
        again, failures, summary = retrain(suspects.keys())
        failures += [
            f"{run.spec.name}: trained again, it is more like another entry's run than like the one it claims."
            for run in again
            if not failures and not is_reproduced(suspects[run.id], run, references)
        ]
        return problems + failures, f"{describe(alike)}; of those, trained again: {summary}"
    if would_gain(entry, finished, references):
        problems.append("If the method really gives these predictions, --retrain N shows it.")
        return problems, describe(alike)
    return (
        problems,
        f"{describe(alike)}, which gains it no high rank; only --retrain tells a twin from a copy",
    )


def _findings(
    entry: Entry, count: int, execution: Execution, labels: TrueLabels, references: References
) -> Iterator[tuple[str, list[str], str]]:
    suite, about = load_suite(entry.about.suite), entry.about
    if about.track not in TRACKS:
        raise InputError(f"An entry of {about.method} names the unknown track {about.track!r}.")
    finished = [run for run in entry.results if run.status == "finished" and task_and_track(suite, run.spec)]
    yield "complete", list(_missing(suite, entry)), counted(len(entry.results), "run")
    problems = [*_off_protocol(suite, entry), *dict.fromkeys(_badly_tuned(suite, entry))]
    with TemporaryDirectory(prefix="crowdbench-verify-") as scratch:
        runs, extent = list[Run](), "from its records alone; --retrain also plans them again from its source"
        if count or about.reference in method_names():
            method = _own_method(entry, Path(scratch, "source")) if count else load_method(about.reference)
            runs, departures = _replan(suite, entry, method)
            problems, extent = problems + departures, "planned again from the method's code"
        afresh = execution.model_copy(update={"out": Path(scratch, "results"), "force": True})

        def retrain(among: Collection[str]) -> tuple[list[Result], list[str], str]:
            return retrain_sample(entry, [run for run in runs if run.spec.id in among], count, afresh)

        yield "on protocol", problems, extent
        yield "scores", *rescore(suite, finished, labels)
        scored = [run for run in finished if run.predictions]
        yield "original", *_originality(entry, scored, references, retrain if count else None)
        if count:
            yield "retrained", *retrain({run.id for run in finished})[1:]


def verify_entries(
    path: str | Path, *, retrain: int = 0, execution: Execution | None = None
) -> list[Finding]:
    """Check the entry at `path`, or each one below it. No plug-in's source is run unless `retrain` is given.

    Args:
        retrain: how many of each entry's runs to train again, with the entry's own source.
        execution: its `data_dir`, if set, is where the true test labels come from. Its devices retrain.
    """
    path = Path(path).expanduser()
    if not path.exists() or retrain < 0:
        raise InputError(f"There is no entry {path}." if retrain >= 0 else "retrain cannot be negative.")
    # One by one, since a damaged entry in a folder would otherwise be skipped.
    files = sorted(path.rglob(f"*{SUFFIX}")) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} holds no file that ends in {SUFFIX}. `crowdbench pack` writes one.")
    execution = execution or Execution()
    labels, references = TrueLabels(execution.data_dir), References()
    return [
        Finding(str(file), *finding)
        for file in files
        for entry in load_entries(file)
        for finding in _findings(entry, retrain, execution, labels, references)
    ]
