"""The results folder: one `result.json` per run, one list of runs per sweep, and packed entries."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from crowdbench.benchmark.store.entries import SUFFIX, About, Entry, read_about, read_entry
from crowdbench.benchmark.store.records import DamagedFile, Result, Stored, Sweep, parse_record
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.records import RESULT, Record
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_json, write_atomically

SWEEPS = "sweeps"
TRIALS = "trials"
NAMED_DISAGREEMENTS = 5

Content = TypeVar("Content")
log = logging.getLogger(__name__)


def _read(kind: type[Stored], path: Path) -> Stored:
    try:
        return parse_record(kind, path.read_bytes(), path)
    except OSError as error:
        raise DamagedFile(f"{path}: {error.strerror}") from error


def _read_all(
    read: Callable[[Path], Content], root: Path, wanted: Callable[[Path], bool]
) -> Iterator[Content]:
    """The wanted files below a folder, without tuning trials. Damaged ones are named and skipped."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the folder that `crowdbench run --out` wrote.")
    paths = list[Path]()
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != TRIALS]
        paths += filter(wanted, (Path(folder, name) for name in names))
    for path in sorted(paths):
        try:
            yield read(path)
        except DamagedFile as error:
            log.warning("Skipped the damaged file %s.", error)


def _write(record: Record, path: Path) -> None:
    with write_atomically(path) as file:
        file.write(record.model_dump_json().encode() + b"\n")


def save_result(root: Path, result: Result) -> None:
    _write(result, root / result.spec.folder / RESULT)


def load_result(root: Path, spec: RunSpec) -> Result | None:
    """The outcome in the run's own folder; None if there is none or it is damaged."""
    try:
        return _read(Result, root / spec.folder / RESULT)
    except DamagedFile:
        return None


def finished_result(root: Path, spec: RunSpec) -> Result | None:
    result = load_result(root, spec)
    return result if result and result.status == "finished" else None


def is_finished(root: Path, spec: RunSpec) -> bool:
    return finished_result(root, spec) is not None


@cache
def _read_once(read: Callable[[Path], Any], path: Path, modified: int) -> Any:
    return read(path)


def _read_if(wanted: Callable[[About], bool], shipped: Path, path: Path) -> Entry | None:
    """A process reads each shipped entry once, even where a results folder holds them, as a clone's does."""
    if path.parent.resolve() != shipped:
        return read_entry(path) if wanted(read_about(path)) else None
    file = shipped / path.name, path.stat().st_mtime_ns
    return _read_once(read_entry, *file) if wanted(_read_once(read_about, *file)) else None


def load_entries(root: Path, wanted: Callable[[About], bool] = lambda _: True) -> list[Entry]:
    """The entry that `root` is, or the wanted ones below it."""
    if not root.is_file():
        read = partial(_read_if, wanted, reference_folder().resolve())
        return [entry for entry in _read_all(read, root, lambda path: path.name.endswith(SUFFIX)) if entry]
    try:
        return [read_entry(root)]
    except DamagedFile as error:
        raise InputError(
            f"Cannot read {error}. Give a results folder, or a file from `crowdbench pack`."
        ) from error


def reference_folder() -> Path:
    """Where the entries are that ship with the package."""
    return Path(str(files("crowdbench_entries")))


def reference_entries(wanted: Callable[[About], bool] = lambda _: True) -> list[Entry]:
    """The wanted ones of the entries that ship with the package."""
    return load_entries(reference_folder(), wanted)


def reference_results(suite: str | None = None, track: str | None = None) -> list[Result]:
    """The runs of the shipped entries, of one suite and track where those are given."""
    entries = reference_entries(lambda about: suite in (None, about.suite) and track in (None, about.track))
    return [result for entry in entries for result in entry.results]


def merge_results(results: Iterable[Result]) -> list[Result]:
    """Each run once. Where finished copies disagree, a notice says so, and no name or score picks among them."""
    copies: dict[str, list[Result]] = {}
    for result in results:
        copies.setdefault(result.id, []).append(result)
    merged, disputed = [], []
    for found in copies.values():
        finished = [copy for copy in found if copy.status == "finished"] or found
        if len(finished) > 1:
            finished.sort(
                key=lambda copy: (copy.predictions is None, hash_json(copy.model_dump(mode="json")))
            )
        if any((copy.curve, copy.crowd) != (finished[0].curve, finished[0].crowd) for copy in finished[1:]):
            disputed.append(finished)
        merged.append(finished[0])
    for finished in disputed[:NAMED_DISAGREEMENTS]:
        log.warning(
            "The copies of %s disagree: %s. The first counts; remove the copy that you do not trust.",
            finished[0].spec.folder.as_posix(),
            " and ".join(dict.fromkeys(map(_describe_copy, finished))),
        )
    if len(disputed) > NAMED_DISAGREEMENTS:
        log.warning("The copies of %d more runs disagree.", len(disputed) - NAMED_DISAGREEMENTS)
    return merged


def _describe_copy(result: Result) -> str:
    score = "accuracy" if "accuracy" in result.curve else "agreement"
    place = f" on {result.environment.hardware}" if result.environment else ""
    return f"last {score} {100 * (result.curve[score][-1] or 0):.2f}{place}"


def load_results(root: str | Path) -> list[Result]:
    """Every run in an entry file or below a folder, once each and without tuning trials.

    Damaged files are named and skipped.
    """
    return [result for result, _ in locate_results(root)]


def locate_results(root: str | Path) -> list[tuple[Result, Path | None]]:
    """As `load_results`, each with the folder that holds it; None for a run that only an entry has."""
    copies = _locate_copies(Path(root))
    folders = {id(result): folder for result, folder in copies}
    return [(result, folders[id(result)]) for result in merge_results(result for result, _ in copies)]


def load_copies(root: str | Path) -> list[Result]:
    """As `load_results`, with every copy of a run, since each has its own training time."""
    return [result for result, _ in _locate_copies(Path(root))]


def loose_results(root: Path) -> list[tuple[Result, Path]]:
    """The runs below a folder that are in no entry, each with its own folder."""

    def read(path: Path) -> tuple[Result, Path]:
        return _read(Result, path), path.parent

    return list(_read_all(read, root, lambda path: path.name == RESULT)) if root.is_dir() else []


def _locate_copies(root: Path) -> list[tuple[Result, Path | None]]:
    loose = loose_results(root)
    return [*loose, *((result, None) for entry in load_entries(root) for result in entry.results)]


def save_sweep(root: Path, sweep: Sweep) -> Path:
    path = root / SWEEPS / f"{sweep.axis}-{hash_json(sweep.model_dump())}.json"
    _write(sweep, path)
    return path


def load_sweeps(root: str | Path) -> list[Sweep]:
    if Path(root).is_file():
        return []
    return list(
        _read_all(
            partial(_read, Sweep),
            Path(root),
            lambda path: (path.parent.name, path.suffix) == (SWEEPS, ".json"),
        )
    )
