"""Progress on standard error: live bars on a terminal, and a line per run in a log."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from rich.progress import TaskID

from crowdbench.benchmark.runs.job.job import TRACEBACK, Job
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.util.progress import Bars
from crowdbench.core.util.wording import printable

log = logging.getLogger(__name__)


class GridProgress:
    def __init__(self, jobs: Sequence[Job], *, bars: bool = True) -> None:
        specs, self._folders = [job.spec for job in jobs], {job.spec.id: job.folder for job in jobs}
        self._bars = Bars(show=bars and log.isEnabledFor(logging.INFO))
        self._live = not self._bars.disable
        self._count, self._ended = len(specs), 0
        self._overall = self._bars.add_task(
            f"0/{len(specs)} runs", total=sum(spec.training.epochs for spec in specs)
        )
        self._running: dict[str, tuple[TaskID, int]] = {}

    def __enter__(self) -> Self:
        if self._live:
            self._bars.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._bars.stop()

    def epochs_done(self, spec: RunSpec, epochs: int) -> None:
        bar, before = self._running.get(spec.id) or (
            self._bars.add_task(printable(spec.name), total=spec.training.epochs),
            0,
        )
        self._running[spec.id] = bar, epochs
        for task in (bar, self._overall):
            self._bars.advance(task, epochs - before)

    def ended(self, result: Result) -> None:
        spec = result.spec
        self.epochs_done(spec, spec.training.epochs)
        self._bars.remove_task(self._running.pop(spec.id)[0])
        self._ended += 1
        self._bars.update(self._overall, description=f"{self._ended}/{self._count} runs")
        if result.status == "failed":
            traceback = self._folders[spec.id] / TRACEBACK
            more = f"\n  The traceback is in {traceback}" if traceback.is_file() else ""
            log.error("Failed: %s: %s%s", printable(spec.name), result.error, more)
        elif not self._live:
            overall = self._bars.tasks[0]
            seconds = (overall.elapsed or 0) * (overall.remaining or 0) / overall.completed
            left = timedelta(seconds=round(seconds))
            log.info(
                "[%d/%d] %s (%.1f s), about %s left",
                self._ended,
                self._count,
                printable(spec.name),
                result.train_seconds,
                left,
            )
