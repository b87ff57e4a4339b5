"""Encoder features, cached in pieces that are named by their inputs and by the encoder's weights."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.util.wording import counted
from crowdbench.engine.features.cache import cache_entry, ensure_cached, is_cached, read_cached
from crowdbench.engine.features.encoder import Encoder
from crowdbench.engine.features.progress import encoding_progress

FORMAT = 2
ITEMS_PER_PIECE = 256
log = logging.getLogger(__name__)

Features = NDArray[np.float32]


def fresh_features(raw: NDArray[Any], encoder: Encoder) -> Features:
    """(items, features), without reading or writing the cache."""
    encode = encoder.start()
    with encoding_progress(len(raw), encoder) as advance:
        features = []
        for piece in _pieces(raw):
            features.append(encode(piece))
            advance(len(piece))
    return np.concatenate(features)


def cached_features(parts: Sequence[NDArray[Any]], encoder: Encoder) -> list[Features]:
    """(items, features) for each part. Only the pieces that are absent or damaged are encoded."""
    named = [[(_entry(piece, encoder), piece) for piece in _pieces(part)] for part in parts]
    pieces = {entry: piece for part in named for entry, piece in part}
    missing = {entry: len(piece) for entry, piece in pieces.items() if not is_cached(entry)}

    def make(piece: NDArray[Any]) -> dict[str, Features]:
        return {"features": encoder.start()(piece)}

    with ExitStack() as stack:
        if missing:
            done = sum(map(len, pieces.values())) - sum(missing.values())
            log.info(
                "Features are kept in %s, so an interrupted encoding resumes.%s",
                next(iter(missing)).parent,
                f" It has those of {counted(done, encoder.noun)} already." if done else "",
            )
            encoder.start()
            advance = stack.enter_context(encoding_progress(sum(missing.values()), encoder))
        for entry, piece in pieces.items():
            ensure_cached(entry, partial(make, piece))
            if entry in missing:
                advance(len(piece))
    # Copied one by one, because every mapped array holds a file open.
    return [np.concatenate([read_cached(entry)["features"].copy() for entry, _ in part]) for part in named]


def _pieces(raw: NDArray[Any]) -> list[NDArray[Any]]:
    return np.split(raw, range(ITEMS_PER_PIECE, len(raw), ITEMS_PER_PIECE))


def _entry(piece: NDArray[Any], encoder: Encoder) -> Path:
    """The device is no part of the key, so features that were made on a GPU serve on a CPU."""
    return cache_entry("features", [FORMAT, encoder.name, encoder.revision, *encoder.content(piece)])
