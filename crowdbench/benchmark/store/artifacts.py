"""The files in which a run keeps what it learnt. None is part of its identity or its result."""

import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import write_atomically

Kind = Literal["model", "probabilities", "confusions"]
FILES: dict[Kind, str] = {
    "model": "model.safetensors",
    "probabilities": "probabilities.npz",
    "confusions": "confusions.npz",
}
RETRAINED = "retrained.json"
"""The result of the training that made the kept files, where it differs from the run's stored result."""
FORMAT = 1
"""Of the two `.npz` files."""


def kept_in(folder: Path) -> set[Kind]:
    return {kind for kind, name in FILES.items() if (folder / name).is_file()}


def write_arrays(path: Path, **arrays: Any) -> None:
    with write_atomically(path) as file:
        np.savez_compressed(file, format=FORMAT, **arrays)


def read_arrays(path: Path, names: tuple[str, ...]) -> list[NDArray[Any]]:
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            if (written := int(file["format"])) <= FORMAT:
                return [file[name] for name in names]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or was not written by --keep ({error}).") from error
    raise InputError(
        f"{path} has format {written}, and this release reads up to {FORMAT}. Upgrade crowdbench."
    )
