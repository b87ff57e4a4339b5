"""Puts a method's finished runs on a suite into one file."""

import logging
import shlex
from contextlib import suppress
from pathlib import Path

from crowdbench.benchmark.runs.finished import finished_results
from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.store.entries import MOST_BYTES, SUFFIX, About, Entry, entry_bytes, read_entry
from crowdbench.benchmark.store.records import DamagedFile, Result
from crowdbench.benchmark.store.results import load_copies, loose_results
from crowdbench.benchmark.suite.running import SuitePlan
from crowdbench.core.records import RESULT
from crowdbench.core.settings.suites import STANDARD, SUITES, TRACKS, load_suite
from crowdbench.core.util.errors import InputError, match_name
from crowdbench.core.util.outputs import Output
from crowdbench.core.util.wording import counted
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.plugins.lineup import BASELINE
from crowdbench.engine.plugins.registry import Method, load_method, method_sources

log = logging.getLogger(__name__)


def portable_source(method: Method) -> tuple[str, dict[str, bytes]]:
    source = method_sources(method)
    if method.reference == method.name:
        return method.reference, source
    return f"{next(iter(source))}:{method.reference.rpartition(':')[2]}", source


def _conditions(run: Result) -> object:
    """Equal for runs whose training times compare."""
    machine = run.environment and (run.environment.hardware, run.environment.threads)
    return run.spec.tag, run.spec.column_id, run.spec.seed, machine


def _with_baseline_times(results: list[Result], folder: Path) -> list[Result]:
    """Give the runs that were trained into this folder the baseline's times there, so that their cost travels."""
    here = [run for run, _ in loose_results(folder) if run.status == "finished" and run.environment]
    times = {_conditions(run): run.train_seconds for run in here if run.spec.method == BASELINE}
    timed = {run.id: times.get(_conditions(run)) for run in here if run.spec.method != BASELINE}
    return [
        run.model_copy(update={"baseline_seconds": timed[run.id]}) if run.id in timed else run
        for run in results
    ]


def _gather(suite: str, track: str, method: Method, execution: Execution) -> tuple[Entry, int]:
    """The entry of what is finished, and how many runs a complete one has."""
    reference, source = portable_source(method)
    plan = SuitePlan(Grid(methods=(method.reference,)), suite, track, execution)
    runs = [run for job in plan.jobs if job not in plan.untuned for run in job.runs(plan.tunings.get(job))]
    finished = finished_results(runs, execution)
    about = About(
        suite=suite,
        track=track,
        method=method.name,
        method_version=method.version,
        reference=reference,
        command=shlex.join(["crowdbench", "run", "--suite", suite, "--methods", reference, "--track", track]),
        tuning={job.task.name: tuning for job, tuning in plan.tunings.items()},
    )
    results = [finished[run.spec.id] for run in runs if run.spec.id in finished]
    results = _with_baseline_times(results, execution.out)
    return Entry(about, results, source), len(plan.jobs) * load_suite(suite).seeds


def _only_suite(method: Method, folder: Path, track: str) -> str:
    tags = {result.spec.tag for result in load_copies(folder) if result.spec.method == method.name}
    suites = [name for name in SUITES if load_suite(name).tag(track) in tags]
    if len(suites) > 1:
        raise InputError(f"{method.name} has runs in {' and '.join(suites)}. Choose one with --suite.")
    return suites[0] if suites else STANDARD


def _check_nothing_is_lost(entry: Entry, path: Path) -> None:
    with suppress(DamagedFile):
        held = read_entry(path).results if path.is_file() else []
        if lost := {result.id for result in held} - {result.id for result in entry.results}:
            raise InputError(
                f"{path} holds {counted(len(lost), 'run')} that the new entry lacks, so it is left alone. "
                "Choose another name with --out, or replace it with --force (force=True in Python)."
            )


def pack_entry(
    method: str,
    results: str | Path = "results",
    out: str | Path | None = None,
    *,
    suite: str | None = None,
    track: str = "default",
    force: bool = False,
) -> Path:
    """Write a method's runs, chosen settings, command and source as one file, and return its path.

    Args:
        method: a registered name or `path.py:Class`, as it was given to `run`.
        results: the folder that the runs were written to.
        out: the file; unset, `METHOD.SUITE.TRACK.entry.zip`, or `METHOD.TRACK.entry.zip` for real-1.
        suite: unset, the only one in which the folder has runs of the method.
        force: replace a file that is not an unedited entry, or an entry with runs that this one lacks.
    """
    found, execution = load_method(method), Execution(out=Path(results).expanduser())
    track = match_name(track, TRACKS, "track")
    suite = load_suite(suite).name if suite else _only_suite(found, execution.out, track)
    entry, whole = _gather(suite, track, found, execution)
    if not entry.results or not execution.out.is_dir():
        [other] = set(TRACKS) - {track}
        raise InputError(
            f"{results} holds no finished run of {found.name}, as it is now, in the {track} track of {suite}. "
            f"Pack the other track with --track {other}, or train this one with: "
            f"crowdbench run --suite {suite} --methods {shlex.quote(method)} --track {track}"
        )
    if sum(map(len, entry.source.values())) > MOST_BYTES // 2:
        raise InputError(f"The files of {found.name} exceed an entry's limit of {MOST_BYTES >> 21} MB.")
    path = Path(out or entry.about.file_name).expanduser()
    reads = [file.path for file in found.files] + [
        execution.out / r.spec.folder / RESULT for r in entry.results
    ]
    if not force:
        _check_nothing_is_lost(entry, path)
    with Output("--out", path, "an entry", reads, force).write() as file:
        file.write(entry_bytes(entry))
    if entry.source:
        log.info("It takes along these files of yours:\n  %s", "\n  ".join(str(f.path) for f in found.files))
    if not path.name.endswith(SUFFIX):
        log.warning("In a folder, only files whose names end in %s are read as entries.", SUFFIX)
    if len(entry.results) < whole:
        log.warning("The entry has %d of its %d runs, so it will not be ranked.", len(entry.results), whole)
    return path
