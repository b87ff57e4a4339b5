"""The guard that every command passes before it works towards a file. `write_atomically` then writes it."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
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

    def check(self) -> None:
        """Refuse a path whose writing would lose something or fail. Nothing is created."""
        check_output(self.flag, self.path, reads=self.reads)
        path = self.path.expanduser()
        if self.force or is_stream(path) or not path.exists() or not path.stat().st_size:
            return
        if not self._receipt().exists():
            raise InputError(
                f"{self.path} exists, and is not {self.kind} as crowdbench wrote it, so it is left alone. "
                "Choose another name, or replace it with --force (force=True in Python)."
            )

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


def check_output(
    flag: str,
    target: Path | None,
    *,
    reads: Iterable[Path | str | None] = (),
    ours: Callable[[Path], bool] | None = None,
    kind: str = "one of crowdbench's files",
) -> None:
    """Refuse a target whose writing would lose something or fail. Nothing is created.

    Args:
        flag: what messages call the target, such as `--out`.
        reads: the other files that the command uses. A folder stands for all that is, or will be, in it.
        ours: says whether an existing file is of the `kind` that may be replaced. Unset, any may be.
    """
    if target is None:
        return
    path = target.expanduser()
    try:
        if path.is_dir():
            raise InputError(f"{flag} needs a file, and {target} is a folder, which is left alone.")
        if path.is_file() or not path.exists():
            for source in filter(None, reads):
                _check_apart(flag, path, Path(source).expanduser())
        if is_stream(path):
            if not os.access(path, os.W_OK):
                raise InputError(f"{flag} cannot write to {target}. Choose another name.")
            return
        if ours and path.exists() and path.stat().st_size and not _passes(ours, path):
            raise InputError(f"{target} exists and is not {kind}, so it is left alone. Choose another name.")
        _try_writing(real_path(path))
    except OSError as error:
        raise InputError(f"{flag} cannot write {target}: {error.strerror}. Choose another place.") from error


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


def _passes(test: Callable[[Path], bool], path: Path) -> bool:
    with suppress(OSError, ValueError):
        return test(path)
    return False


def _try_writing(path: Path) -> None:
    """Permission bits do not show a read-only disk, so the folder is tried with a file that has no name."""
    with suppress(FileNotFoundError):
        os.close(os.open(path, os.O_WRONLY))
    tempfile.TemporaryFile(dir=next(folder for folder in path.parents if folder.exists())).close()
