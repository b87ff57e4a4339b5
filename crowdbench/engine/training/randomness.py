"""Keeps training's seeding of the global generators from the caller."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_TURN = threading.RLock()


@contextmanager
def own_randomness() -> Iterator[None]:
    """The generators serve the whole process, so threads take turns."""
    with _TURN, _restored():
        yield


@contextmanager
def _restored() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()
    # torch.manual_seed reaches every GPU, whichever device trains. torch also counts those that it cannot use.
    gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    apple = torch.mps.get_rng_state() if torch.backends.mps.is_available() else None
    try:
        with torch.random.fork_rng(devices=gpus):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        if apple is not None:
            torch.mps.set_rng_state(apple)
