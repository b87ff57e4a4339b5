"""The one writer of files, content hashes and the default folders."""

import hashlib
import json
import os
import shutil
import sys
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from crowdbench.core.util.errors import InputError


def real_path(path: Path) -> Path:
    """Where the path's links lead. Unlike `Path.resolve`, it lets a loop fail when the file is opened."""
    return Path(os.path.realpath(path))


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as `/dev/stdout` or `/dev/fd/3` stands for."""
    while path.exists():
        if real_path(path.parent) == real_path(Path("/dev/fd")):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def is_stream(path: Path) -> bool:
    """Pipes, devices and open files are written into, never replaced."""
    return (path.exists() and not path.is_file()) or _descriptor(path) is not None


@contextmanager
def write_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that appears at `path` whole or not at all, with the mode of the one it replaces.

    A link stays, and its target is written. A pipe or a device is written into as it is.
    """
    path = path.expanduser()
    if is_stream(path):
        sys.stdout.flush()
        # Opening /dev/stdout anew would empty a file that the shell appends to.
        descriptor = _descriptor(path)
        with path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream:
            yield stream
        return
    path = real_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            # Before the content, which may be private. Some file systems have no modes.
            with suppress(OSError):
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def read_array(file: IO[bytes], name: object) -> NDArray[Any]:
    """A user's `.npy` file. Pickled objects are refused, since loading them runs code."""
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise InputError(
            f"{name} is damaged, or not one array as numpy.save writes it, without pickle ({error})."
        ) from error


def hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def hash_arrays(*arrays: NDArray[Any] | None) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(b"none" if array is None else f"{array.dtype.str}{array.shape}".encode())
        if array is not None:
            digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:12]


def cache_folder() -> Path:
    """Where prepared inputs and encoder features are kept. It is safe to delete."""
    return Path(os.environ.get("CROWDBENCH_CACHE") or platformdirs.user_cache_dir("crowdbench"))


def data_folder(chosen: str | Path | None = None) -> Path:
    """Where data sets are looked for and downloaded to."""
    return Path(chosen or os.environ.get("CROWDBENCH_DATA") or cache_folder() / "data").expanduser()
