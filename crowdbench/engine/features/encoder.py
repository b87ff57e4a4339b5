"""What the frozen encoders of images and texts have in common."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.util.errors import InputError

Encode = Callable[[NDArray[Any]], NDArray[np.float32]]
"""From raw inputs to (items, features)."""


@dataclass(frozen=True)
class Encoder:
    """A model that is loaded only if some features are not in the cache."""

    name: str
    revision: str
    """Identifies the weights: a commit on the hub, or a checksum of a folder."""
    noun: str
    """What it encodes, in the singular."""
    device: str
    load: Callable[[], Encode]
    content: Callable[[NDArray[Any]], list[object]]
    """All but the model that decides the features of some inputs, as JSON values."""

    @cached_property
    def _loaded(self) -> Encode:
        import torch

        # Building a model draws random numbers, and a run must not depend on whether its features were cached.
        with torch.random.fork_rng(devices=[]):
            return self.load()

    def start(self) -> Encode:
        return self._loaded


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Name the model in whatever goes wrong while it is fetched, and hide transformers' own bars."""
    library: Any = sys.modules.get("transformers")
    if had_bars := library and library.logging.is_progress_bar_enabled():
        library.logging.disable_progress_bar()
    try:
        yield
    # The hub's clients raise unrelated types for a wrong name, no network and a damaged file.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"Cannot load the encoder '{name}' ({type(error).__name__}: {reason}). "
            "Check the name and the network, or copy the hub's cache (HF_HOME) from a machine that has it."
        ) from error
    finally:
        if had_bars:
            library.logging.enable_progress_bar()
