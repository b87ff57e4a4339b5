"""A bar on standard error for a computation that turns out to be slow. Only a terminal gets it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Timer
from time import monotonic

QUIET_SECONDS = 0.5

Report = Callable[[float, float], None]
"""Takes how much is done, and the most that there is to do."""


def unreported(done: float, total: float) -> None:
    """The `Report` for when nobody is watching."""


@contextmanager
def progress(title: str) -> Iterator[Report]:
    """The bar appears at the first report after `QUIET_SECONDS`, and is wiped at the end."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console, start = Console(stderr=True), monotonic()
    # No forecast: most fits converge well before their last round.
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, TimeElapsedColumn(), console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(title, total=None)

    def report(done: float, total: float) -> None:
        bar.update(task, completed=done, total=total)
        if not bar.live.is_started and monotonic() - start >= QUIET_SECONDS:
            shown.enter_context(bar)

    with ExitStack() as shown:
        yield report if console.is_terminal else unreported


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
