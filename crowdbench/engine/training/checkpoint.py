"""A run's state at the end of an epoch, kept until its result is written."""

import logging
import math
import time
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crowdbench.core.util.files import write_atomically
from crowdbench.engine.training.loop import Training

FORMAT = 2
NAME = "checkpoint.pt"
TIME_SHARE = 0.02
log = logging.getLogger(__name__)


@dataclass
class History:
    """What a run has to show for its epochs so far."""

    epochs: int = 0
    curve: dict[str, list[float | None]] = field(default_factory=dict)
    train_seconds: float = 0.0
    evaluate_seconds: float = 0.0

    def add_epoch(self, values: dict[str, float | None]) -> None:
        """A curve has None for the epochs that gave it no value."""
        for name in self.curve | values:
            self.curve.setdefault(name, [None] * self.epochs).append(values.get(name))
        self.epochs += 1


def _read(path: Path) -> Any:
    # torch stores a checksum with each tensor but never checks it, and would train on from garbled weights.
    with zipfile.ZipFile(path) as archive:
        if garbled := archive.testzip():
            raise zipfile.BadZipFile(garbled)
    # A scheduler whose function uses NumPy leaves NumPy's floats among the rates.
    with torch.serialization.safe_globals([np.float64().__reduce__()[0], np.dtype, np.dtypes.Float64DType]):  # type: ignore[list-item]
        return torch.load(path, map_location="cpu", weights_only=True)


def _revision(training: Training) -> int:
    return training.method.revision(training.task.num_classes)


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__context__) if error.__context__ else error


class Checkpoints:
    def __init__(self, folder: Path, run_id: str, every: float) -> None:
        """Saves at most once in `every` seconds, and spends at most 2% of the time. 0 saves every epoch."""
        self.path = folder / NAME
        self._run_id, self._every = run_id, every
        self._due = time.monotonic() + every

    def restore(self, training: Training) -> History:
        """Load the saved state into `training`. A damaged checkpoint is named, and the run starts over."""
        if not self.path.exists():
            return History()
        try:
            saved = _read(self.path)
            written, run_id, history = saved["format"], saved["id"], History(**saved["history"])
        except Exception as error:
            log.warning(
                "The checkpoint %s is damaged (%s); the run starts over.", self.path, type(error).__name__
            )
            return History()
        if written > FORMAT:
            raise ValueError(
                f"{self.path} has format {written}; upgrade crowdbench, or remove it to start this run over"
            )
        if run_id != self._run_id or saved.get("revision", 0) != _revision(training):
            log.warning(
                "The checkpoint %s is of another run or an older revision; this run starts over.", self.path
            )
            return History()
        training.load_state_dict(saved["training"])
        place = f"after epoch {history.epochs}" if history.epochs else "in its first stages"
        log.info("Resuming %s %s.", self.path.parent, place)
        return history

    def save_if_due(self, training: Training, history: History) -> None:
        if (start := time.monotonic()) < self._due:
            return
        state = {
            "format": FORMAT,
            "id": self._run_id,
            "revision": _revision(training),
            "history": asdict(history),
            "training": training.state_dict(),
        }
        try:
            with write_atomically(self.path) as file:
                torch.save(state, file)
        except (OSError, RuntimeError) as error:  # torch wraps a failed write in a RuntimeError.
            log.warning("Cannot write %s (%s); the run goes on without.", self.path, _first_cause(error))
            self._due = math.inf
            return
        end = time.monotonic()
        self._due = end + (self._every and max(self._every, (end - start) / TIME_SHARE))
