"""Progress bars on standard error. Only a terminal gets them, and they are wiped at the end."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Timer
from time import monotonic

from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

QUIET_SECONDS = 0.5

Report = Callable[[float, float | None], None]
"""Takes how much is done, and the most that there is to do, if that is known."""


def unreported(done: float, total: float | None) -> None:
    """The `Report` for when nobody is watching."""


class Bars(Progress):
    """Rich's display as all commands use it. Where `disable` is true it draws nothing, but still counts."""

    def __init__(self, *, forecast: bool = True, show: bool = True) -> None:
        console = Console(stderr=True, soft_wrap=True)  # A path that is broken into lines cannot be copied.
        super().__init__(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn() if forecast else TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            # One step can outlast rich's usual window for the speed, which would leave no forecast.
            speed_estimate_period=3600,
            disable=not (show and console.is_terminal),
        )

    def get_renderables(self) -> Iterable[RenderableType]:
        yield from super().get_renderables()
        yield ""  # The terminal's echo of Ctrl-C would wrap a full last line, and one bar would stay behind.


@contextmanager
def progress(title: str, *, forecast: bool = False) -> Iterator[Report]:
    """One bar, which appears at the first report after `QUIET_SECONDS`.

    Ask for a forecast only if the work always runs to its total; an iteration may converge much earlier.
    """
    bar, start = Bars(forecast=forecast), monotonic()
    task = bar.add_task(title, total=None)

    def report(done: float, total: float | None) -> None:
        bar.update(task, completed=done, total=total)
        if not bar.live.is_started and monotonic() - start >= QUIET_SECONDS:
            shown.enter_context(bar)

    with ExitStack() as shown:
        yield unreported if bar.disable else report


@contextmanager
def waiting(title: str) -> Iterator[None]:
    """For work that cannot say how far it has come: the bar only pulses, and shows the time."""
    with progress(title) as report:
        timer = Timer(QUIET_SECONDS * 1.1, report, (0, None))
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
