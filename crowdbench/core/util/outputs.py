"""The one rule for which files a command may replace."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import cache_folder, is_stream, real_path, write_atomically


@dataclass(frozen=True)
class Output:
    """A file that the user named. Call `check` before the work that leads to it, and then `write` it.

    It replaces an empty file, or an unedited output of the same kind. Anything else needs `force`, and an
    input is never replaced. Outputs are recognised by their checksums, which are kept in the cache folder.
    """

    flag: str
    """What messages call it, such as `--out`."""
    path: Path
    kind: str
    """Such as `a model`. The file of one kind is never taken for an earlier version of another."""
    reads: Sequence[Path | str | None] = ()
    """The other files that the command uses. A folder stands for all that is, or will be, in it."""
    force: bool = False
    force_also: str = ""
    """What else the command's `--force` does, such as `trains the finished runs again`."""

    def check(self) -> None:
        """Refuse a path whose writing would lose something or fail. Nothing is created."""
        path = self.path.expanduser()
        try:
            self._check_place(path)
        except OSError as error:
            raise InputError(
                f"{self.flag} cannot write {self.path}: {error.strerror}. Choose another place."
            ) from error
        if self.force or is_stream(path) or not path.exists() or not path.stat().st_size:
            return
        if not self._receipt().exists():
            advice = (
                f"Move it away, and give the same command again. --force would replace it, but also {self.force_also}."
                if self.force_also
                else "Choose another name, or replace it with --force (force=True in Python)."
            )
            raise InputError(
                f"{self.path} exists, and is not {self.kind} as crowdbench wrote it, so it is left alone. {advice}"
            )

    def _check_place(self, path: Path) -> None:
        if path.is_dir():
            raise InputError(f"{self.flag} needs a file, and {self.path} is a folder, which is left alone.")
        if path.is_file() or not path.exists():
            for source in filter(None, self.reads):
                _check_apart(self.flag, path, Path(source).expanduser())
        if not is_stream(path):
            _try_writing(real_path(path))
        elif not os.access(path, os.W_OK):
            raise InputError(f"{self.flag} cannot write to {self.path}. Choose another name.")

    @contextmanager
    def write(self) -> Iterator[IO[bytes]]:
        """The file appears whole or not at all."""
        self.check()
        with write_atomically(self.path) as file:
            yield file
        if not is_stream(self.path.expanduser()):
            # Without a cache folder the output is still written. Replacing it then needs `force`.
            with suppress(OSError):
                (receipt := self._receipt()).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                receipt.touch()

    def _receipt(self) -> Path:
        """An empty file that exists if crowdbench has written this content as this kind of output."""
        with self.path.expanduser().open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha256(self.kind.encode()))
        return cache_folder() / "outputs" / digest.hexdigest()


def _check_apart(flag: str, target: Path, source: Path) -> None:
    if source.is_dir():
        if real_path(source) in real_path(target).parents or (
            target.exists() and any(_is_same(target, file) for file in source.rglob("*"))
        ):
            raise InputError(
                f"{flag} would put {target} among the files in {source}, which this command reads. "
                "Choose another place."
            )
    elif _is_same(target, source):
        alias = "" if source == target else f" as {source}"
        raise InputError(
            f"{flag} would overwrite {target}, which this command also uses{alias}. Choose another name."
        )


def _is_same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:  # two outputs may share a name that does not exist yet
        return real_path(first) == real_path(second)


def _try_writing(path: Path) -> None:
    """Permission bits do not show a read-only disk, so the folder is tried with a file that has no name."""
    with suppress(FileNotFoundError):
        os.close(os.open(path, os.O_WRONLY))
    tempfile.TemporaryFile(dir=next(folder for folder in path.parents if folder.exists())).close()
