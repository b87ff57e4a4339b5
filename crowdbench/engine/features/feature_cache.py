"""Encoder features, kept in pieces that are named by their inputs and checked whenever they are read."""

import hashlib
import io
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.util.files import cache_folder, hash_json, write_atomically
from crowdbench.core.util.wording import counted
from crowdbench.engine.features.encoder import Encoder
from crowdbench.engine.features.progress import encoding_progress

FORMAT = 1
ITEMS_PER_PIECE = 256
CHECKSUM_BYTES = 32
log = logging.getLogger(__name__)

Features = NDArray[np.float32]


def fresh_features(raw: NDArray[Any], encoder: Encoder) -> Features:
    """(items, features), without reading or writing the cache."""
    return np.concatenate(list(_encode(_pieces(raw), encoder)))


def cached_features(parts: Sequence[NDArray[Any]], encoder: Encoder) -> list[Features]:
    """(items, features) for each part. Only the pieces that are absent or damaged are encoded."""
    named = [[(_path(piece, encoder), piece) for piece in _pieces(part)] for part in parts]
    pieces = {path: piece for part in named for path, piece in part}
    found = {path: features for path in pieces if (features := _read(path)) is not None}
    if missing := {path: piece for path, piece in pieces.items() if path not in found}:
        done = sum(map(len, found.values()))
        log.info(
            "Features are kept in %s, so an interrupted encoding resumes.%s",
            cache_folder() / "features",
            f" It has those of {counted(done, encoder.noun)} already." if done else "",
        )
        for features, path in zip(_encode(list(missing.values()), encoder), missing, strict=True):
            _write(path, features)
            found[path] = features
    return [np.concatenate([found[path] for path, _ in part]) for part in named]


def _pieces(raw: NDArray[Any]) -> list[NDArray[Any]]:
    return np.split(raw, range(ITEMS_PER_PIECE, len(raw), ITEMS_PER_PIECE))


def _encode(pieces: Sequence[NDArray[Any]], encoder: Encoder) -> Iterator[Features]:
    import torch

    total = sum(map(len, pieces))
    log.info("Encoding %s with %s on %s.", counted(total, encoder.noun), encoder.name, encoder.device)
    # Building a model draws random numbers, and a run must not depend on whether its features were cached.
    with torch.random.fork_rng(devices=[]):
        encode = encoder.load()
    with encoding_progress(total, encoder.noun) as advance:
        for piece in pieces:
            yield encode(piece)
            advance(len(piece))


def _path(piece: NDArray[Any], encoder: Encoder) -> Path:
    """The device is no part of the name, so features that were made on a GPU serve on a CPU."""
    return cache_folder() / "features" / f"{hash_json([FORMAT, encoder.name, *encoder.content(piece)])}.piece"


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _write(path: Path, features: Features) -> None:
    """A piece is the SHA-256 of its name and content, and then the content, an array in NumPy's format."""
    np.save(content := io.BytesIO(), features)
    with write_atomically(path) as file:
        file.write(_checksum(path, content.getvalue()) + content.getvalue())


def _read(path: Path) -> Features | None:
    if not path.exists():
        return None
    stored = path.read_bytes()
    checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    if checksum != _checksum(path, content):
        log.warning("The cached features in %s are damaged, so they are made again.", path)
        return None
    features: Features = np.load(io.BytesIO(content))
    return features
