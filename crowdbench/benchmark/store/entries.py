"""An entry: one method's runs in one track of a suite, as a single zip file.

It holds `entry.json`, a result per line in `runs.jsonl`, and a plug-in's files under `source/`. Reading one runs
none of its code.
"""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Literal

from crowdbench.benchmark.store.records import DamagedFile, Result, parse_record
from crowdbench.core.records import Record

SUFFIX = ".entry.zip"
MOST_BYTES = 100 * 2**20
_ABOUT, _RUNS, _SOURCE = "entry.json", "runs.jsonl", "source/"


class TrialRecord(Record):
    settings: dict[str, Any]
    scores: dict[str, float] | None
    """Agreement with held-out crowd labels, by criterion and averaged over its folds; None if it diverged."""
    dropped_after: int | None = None
    """How many folds it ran, if successive halving dropped it."""


class Tuning(Record):
    trials: list[TrialRecord]
    chosen: int


class About(Record):
    format: Literal[1] = 1
    suite: str
    track: str
    method: str
    method_version: str
    reference: str
    """The method's registered name, or `file.py:Class` within the entry's source."""
    command: str
    """The command that trains these runs."""
    tuning: dict[str, Tuning] = {}
    """By task, in the tuned track."""

    @property
    def file_name(self) -> str:
        """The entries of the first suite were named before there was another."""
        suite = "" if self.suite == "real-1" else f".{self.suite}"
        return f"{self.method}{suite}.{self.track}{SUFFIX}"


@dataclass(frozen=True)
class Entry:
    about: About
    results: list[Result]
    source: dict[str, bytes]
    """By relative path. Empty for a built-in method."""


def entry_bytes(entry: Entry) -> bytes:
    runs = "".join(result.model_dump_json() + "\n" for result in entry.results)
    members = {_ABOUT: entry.about.model_dump_json(indent=1).encode(), _RUNS: runs.encode()}
    members |= {_SOURCE + name: content for name, content in sorted(entry.source.items())}
    with zipfile.ZipFile(packed := BytesIO(), "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so the same runs give the same file.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)
    return packed.getvalue()


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise DamagedFile(f"{path}: it unpacks to more than the limit of {MOST_BYTES >> 20} MB")
            yield archive
    except (
        OSError,
        KeyError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        raise DamagedFile(f"{path}: it is not a whole entry ({error})") from error


def read_about(path: Path) -> About:
    """Whose entry it is, without the time that reading its runs takes."""
    with _opened(path) as archive:
        return parse_record(About, archive.read(_ABOUT), path)


def read_entry(path: Path) -> Entry:
    with _opened(path) as archive:
        about, runs = archive.read(_ABOUT), archive.read(_RUNS)
        names = [name for name in archive.namelist() if name.startswith(_SOURCE) and not name.endswith("/")]
        source = {name.removeprefix(_SOURCE): archive.read(name) for name in names}
    for name in source:
        if any(form(name).anchor or ".." in form(name).parts for form in (PurePosixPath, PureWindowsPath)):
            raise DamagedFile(f"{path}: the source file {name!r} lies outside the entry")
    return Entry(
        parse_record(About, about, path),
        [parse_record(Result, line, path) for line in runs.splitlines()],
        source,
    )
