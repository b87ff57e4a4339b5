"""Puts a method's finished runs on a suite into one file."""

import logging
import shlex
from pathlib import Path

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.runner import finished_results, known_entries
from crowdbench.benchmark.store.entries import SUFFIX, About, Entry, is_entry, write_entry
from crowdbench.benchmark.store.results import load_results
from crowdbench.benchmark.suite.suite_job import contests
from crowdbench.core.settings.suites import STANDARD, TRACKS, Suite, load_suite
from crowdbench.core.util.errors import InputError, match_name
from crowdbench.core.util.outputs import check_output
from crowdbench.engine.plugins.registry import Method, load_method, method_sources

log = logging.getLogger(__name__)


def portable_source(method: Method) -> tuple[str, dict[str, bytes]]:
    source = method_sources(method)
    if method.reference == method.name:
        return method.reference, source
    return f"{next(iter(source))}:{method.reference.rpartition(':')[2]}", source


def _gather(suite: Suite, track: str, method: Method, execution: Execution) -> tuple[Entry, int]:
    """The entry of what is finished, and how many runs a complete one has."""
    entries, tunings, runs = known_entries(execution), {}, []
    for contest in (planned := contests(suite, track, [method])):
        if not contest.is_tuned:
            runs += contest.runs(None)
        elif tuning := contest.stored_tuning(entries, execution):
            tunings[contest.task.name] = tuning
            runs += contest.runs(tuning)
    finished = finished_results(runs, execution)
    reference, source = portable_source(method)
    about = About(
        suite=suite.name,
        track=track,
        method=method.name,
        method_version=method.version,
        reference=reference,
        command=shlex.join(
            ["crowdbench", "run", "--suite", suite.name, "--methods", reference, "--track", track]
        ),
        tuning=tunings,
    )
    results = [finished[run.spec.id] for run in runs if run.spec.id in finished]
    return Entry(about, results, source), len(planned) * suite.seeds


def pack_entry(
    method: str,
    results: str | Path = "results",
    out: str | Path | None = None,
    *,
    suite: str = STANDARD,
    track: str | None = None,
) -> Path:
    """Write a method's runs, chosen settings, command and source as one file, and return its path.

    Args:
        method: a registered name or `path.py:Class`, as it was given to `run`.
        results: the folder that the runs were written to.
        out: the file; unset, `METHOD.TRACK.entry.zip`.
        track: unset, the only one in which the method has runs.
    """
    protocol, found, execution = load_suite(suite), load_method(method), Execution(out=Path(results))
    if not execution.out.is_dir():
        raise InputError(f"{results} is not a folder. Give the folder that `crowdbench run --out` wrote.")
    tracks = [match_name(track, TRACKS, "track")] if track else TRACKS
    gathered = [
        (entry, whole)
        for name in tracks
        for entry, whole in [_gather(protocol, name, found, execution)]
        if entry.results
    ]
    if not gathered:
        raise InputError(
            f"{results} holds no finished run of {found.name}, as it is now, in the {' or '.join(tracks)} track of "
            f"{protocol.name}. Train it with: crowdbench run --suite {protocol.name} --methods {method}"
        )
    if len(gathered) > 1:  # One of them may be a reference entry, which the folder does not hold.
        own = {result.id for result in load_results(execution.out)}
        gathered = [one for one in gathered if own & {result.id for result in one[0].results}] or gathered
    if len(gathered) > 1:
        raise InputError(
            f"{found.name} has runs in both tracks, and an entry holds one. Choose with --track."
        )
    [(entry, whole)] = gathered
    path = Path(out or f"{found.name}.{entry.about.track}{SUFFIX}").expanduser()
    check_output("--out", path, ours=is_entry, kind="an entry")
    if not path.name.endswith(SUFFIX):
        log.warning("In a folder, only files whose names end in %s are read as entries.", SUFFIX)
    if len(entry.results) < whole:
        log.warning("The entry has %d of its %d runs, so it will not be ranked.", len(entry.results), whole)
    write_entry(entry, path)
    return path
