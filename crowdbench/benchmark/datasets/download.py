"""Find a data set's files on this machine, or fetch, verify and keep them."""

import logging
import os
import re
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from crowdbench.core.util.errors import InputError

logger = logging.getLogger(__name__)

GITHUB = "https://raw.githubusercontent.com"
Content = TypeVar("Content")


class DataUnavailable(InputError):
    """A data set is not here, and could not be fetched."""


@dataclass(frozen=True)
class Remote:
    """A published file. With `members` it is a tar archive, of which only `count` members are needed."""

    url: str
    members: str = ""
    """A pattern for the end of a member's name. The text that it matches is the file's path here."""
    count: int = 0
    other_names: tuple[str, ...] = ()
    """Other editions of the archive that a user may hold."""
    saved_as: str = ""
    """The file's name here, if it is not the published one."""

    @property
    def name(self) -> str:
        return self.saved_as or self.url.rpartition("/")[2]


def on_github(folder: str, *files: str) -> tuple[Remote, ...]:
    """`folder` is owner/repository/commit/path."""
    return tuple(Remote(f"{GITHUB}/{folder}/{file}") for file in files)


def obtain(
    read: Callable[[Path], Content], home: Path, remotes: Sequence[Remote], elsewhere: Sequence[Path] = ()
) -> Content:
    """`read` the first of `home` and `elsewhere` that has the files; or else fill `home` from `remotes`.

    `read` raises FileNotFoundError for a file that is absent and InputError for one that is wrong. New
    files reach `home` only after it has accepted them, and a user's files are never changed or removed.
    """
    advice = f"Download {' and '.join(remote.url for remote in remotes)} into {home}, and run again."
    try:
        for place in (home, *elsewhere):
            try:
                return read(place)
            except (FileNotFoundError, NotADirectoryError):
                continue
    except InputError as error:
        raise InputError(f"{error} Replace it, or delete it to have it fetched again.") from error
    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".lock"):
            try:
                # Another process may have filled the folder while this one waited.
                return read(home)
            except FileNotFoundError:
                return _install(read, home, remotes)
    except InputError as error:
        raise DataUnavailable(f"{error} {advice}") from error
    except OSError as error:
        raise InputError(
            f"Cannot write to {home}: {error.strerror or error}. Choose another data folder with --data-dir."
        ) from error


def _install(read: Callable[[Path], Content], home: Path, remotes: Sequence[Remote]) -> Content:
    # Under the lock, these can only be what a killed process left.
    for abandoned in home.glob(".incoming-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=".incoming-", dir=home) as name:
        staging = Path(name)
        origins = [_stage(remote, home, staging) for remote in remotes]
        try:
            content = read(staging)
        except (InputError, FileNotFoundError) as error:
            problem = str(error).replace(f"{staging}{os.sep}", "")
            raise InputError(f"The data from {' and '.join(origins)} is not right: {problem}") from error
        for file in [path for path in staging.rglob("*") if path.is_file()]:
            target = home / file.relative_to(staging)
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)
    return content


def _stage(remote: Remote, home: Path, staging: Path) -> str:
    """Copy or unpack one remote into `staging`, and say where it came from."""
    # Plain files have names that other data sets use too, so only archives are sought one level up.
    places = (home, home.parent) if remote.members else (home,)
    candidates = (place / name for place in places for name in (remote.name, *remote.other_names))
    local = next((path for path in candidates if path.is_file()), None)
    origin = str(local or remote.url)
    found: set[str] = set()

    def consume(stream: BufferedReader) -> None:
        start = stream.peek(64).lstrip().lower()
        if not start:
            raise InputError(f"{origin} is empty.")
        if start.startswith((b"<!doctype", b"<html", b"<head", b"<?xml")):
            raise InputError(f"{origin} is a web page, not the data.")
        if remote.members:
            logger.info("Unpacking %s into %s", origin, home)
            _unpack(stream, remote, staging, origin, found)
        else:
            with (staging / remote.name).open("wb") as file:
                shutil.copyfileobj(stream, file)

    if local:
        with local.open("rb") as stream:
            consume(stream)
    else:
        _download(remote)(home, consume)
    return origin


def _unpack(stream: BufferedReader, remote: Remote, staging: Path, origin: str, found: set[str]) -> None:
    """Write the wanted regular files. Names come from the pattern's match, so none leaves `staging`."""
    pattern = re.compile(rf"(?:^|/)({remote.members})\Z", re.ASCII)
    # A download that starts over may be of another edition, which must not inherit members of the last.
    while found:
        (staging / found.pop()).unlink()
    try:
        with tarfile.open(fileobj=stream, mode="r|*") as archive:
            for member in archive:
                match = pattern.search(member.name)
                if not match or not member.isfile() or not (source := archive.extractfile(member)):
                    continue
                target = staging / match[1]
                target.parent.mkdir(parents=True, exist_ok=True)
                found.add(match[1])
                with target.open("wb") as file:
                    shutil.copyfileobj(source, file)
                # MUSIC's archive is reported to end in a damaged member, so nothing further is read.
                if len(found) == remote.count:
                    return
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{origin} is cut off or is not a tar archive ({error}).") from error
    raise InputError(f"{origin} holds only {len(found)} of the {remote.count} files needed.")


def _download(remote: Remote) -> Callable[[Path, Callable[[BufferedReader], None]], None]:
    from crowdbench.benchmark.datasets.transfer import (
        fetch,  # Most commands download nothing, and need not import requests.
    )

    return partial(fetch, remote.url)
