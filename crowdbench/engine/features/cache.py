"""The cache of arrays. An entry is a folder that is named by all that decides its content, and is checksummed."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from crowdbench.core.util.files import cache_folder, hash_json, write_atomically

CHECKSUMS = "checksums.json"
log = logging.getLogger(__name__)

Arrays = Mapping[str, NDArray[Any]]


def cache_entry(section: str, key: object) -> Path:
    """The folder for `key`, a JSON value. Only the user may enter a section, since it holds their inputs."""
    folder = cache_folder() / section
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Earlier releases left the folder open. Some file systems have no modes.
    with suppress(OSError):
        folder.chmod(0o700)
    return folder / hash_json(key)


def is_cached(entry: Path) -> bool:
    """Whether the entry was finished. `ensure_cached` also checks that it is undamaged."""
    return (entry / CHECKSUMS).exists()


def ensure_cached(entry: Path, make: Callable[[], Arrays]) -> None:
    """Call `make` unless the entry is whole. Of several processes, one makes it and the others wait."""
    entry.mkdir(exist_ok=True)
    with FileLock(entry / ".lock"):
        if is_cached(entry):
            if (entry / CHECKSUMS).read_bytes() == _checksums(entry, entry.glob("*.npy")):
                return
            log.warning("The cached data in %s is damaged, so it is made again.", entry)
        for stale in (entry / CHECKSUMS, *entry.glob("*.npy")):
            stale.unlink(missing_ok=True)
        for name, array in make().items():
            with write_atomically(entry / f"{name}.npy") as file:
                np.save(file, array)
        with write_atomically(entry / CHECKSUMS) as file:
            file.write(_checksums(entry, entry.glob("*.npy")))


def read_cached(entry: Path) -> dict[str, NDArray[Any]]:
    """Mapped copy-on-write: torch wants writable arrays, and the pages are still shared between processes."""
    names = json.loads((entry / CHECKSUMS).read_bytes())["arrays"]
    return {name: np.asarray(np.load(entry / f"{name}.npy", mmap_mode="c")) for name in names}


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksums(entry: Path, files: Iterable[Path]) -> bytes:
    arrays = {path.stem: file_checksum(path) for path in sorted(files)}
    return json.dumps({"entry": entry.name, "arrays": arrays}).encode()
