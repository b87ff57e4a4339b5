"""Find a data set's files on this machine, or fetch, verify and keep them."""

import logging
import os
import re
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar, cast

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
    read: Callable[[Path], Content],
    home: Path,
    remotes: Sequence[Remote],
    elsewhere: Sequence[Path] = (),
    mirror: Sequence[Remote] = (),
) -> Content:
    """`read` the first of `home` and `elsewhere` that has the files; or else fill `home` from `remotes`.

    `read` raises FileNotFoundError for a file that is absent and InputError for one that is wrong. New
    files reach `home` only after it has accepted them, and a user's files are never changed or removed.
    `mirror` is a second source of the same data, for when `remotes` fail.
    """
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
                pass
            try:
                return _install(read, home, remotes)
            except InputError as error:
                if not mirror:
                    raise
                logger.info("%s Trying a copy at another address.", error)
                return _install(read, home, mirror)
    except InputError as error:
        absent = [remote for remote in remotes if not (home / remote.name).exists()] or remotes
        files = " and ".join(f"{r.url} as {r.saved_as}" if r.saved_as else r.url for r in absent)
        raise DataUnavailable(f"{error} Download {files} into {home}, and run again.") from error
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
            problem = str(error).replace(f"{staging}{os.sep}", "").replace(str(staging), home.name)
            source = origins[0] if len(origins) == 1 else f"{len(origins)} files"
            raise InputError(f"The data from {source} is not right: {problem}") from error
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
    file = local or staging / remote.name

    def suffices(start: Path) -> bool:
        with suppress(InputError), tempfile.TemporaryDirectory(dir=staging) as trial:
            _unpack(start, remote, Path(trial), origin)
            return True
        return False

    if not local:
        _download(remote.url, file, suffices)
    with file.open("rb") as stream:
        start = stream.read(64).lstrip().lower()
    if not start:
        raise InputError(f"{origin} is empty.")
    if start.startswith((b"<!doctype", b"<html", b"<head", b"<?xml")):
        raise InputError(f"{origin} is a web page, not the data.")
    if remote.members:
        logger.info("Unpacking %s into %s", origin, home)
        _unpack(file, remote, staging, origin)
        if not local:
            file.unlink()
    elif local:
        (staging / remote.name).parent.mkdir(exist_ok=True)
        shutil.copyfile(local, staging / remote.name)
    return origin


def _unpack(file: Path, remote: Remote, staging: Path, origin: str) -> None:
    """Write the wanted regular files. Names come from the pattern's match, so none leaves `staging`."""
    pattern = re.compile(rf"(?:^|/)({remote.members})\Z", re.ASCII)
    found = set()
    try:
        with tarfile.open(file, mode="r|*") as archive:
            for member in archive:
                match = pattern.search(member.name)
                if not match or not match[1] or not member.isfile():
                    continue
                target = staging / match[1]
                target.parent.mkdir(parents=True, exist_ok=True)
                found.add(match[1])
                with target.open("wb") as copy:
                    shutil.copyfileobj(cast(IO[bytes], archive.extractfile(member)), copy)
                # MUSIC's archive is reported to end in a damaged member, so nothing further is read.
                if len(found) == remote.count:
                    return
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{origin} is cut off or is not a tar archive ({error}).") from error
    raise InputError(f"{origin} holds only {len(found)} of the {remote.count} files needed.")


def _download(url: str, target: Path, suffices: Callable[[Path], bool]) -> None:
    # Most commands download nothing, and need not import pooch.
    from crowdbench.benchmark.datasets.transfer import fetch

    fetch(url, target, suffices)
