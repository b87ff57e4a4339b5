"""How far an encoding has come: a forecast, then a bar on a terminal and occasional lines elsewhere."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from crowdbench.core.util.wording import counted

SECONDS_BETWEEN_LINES = 60
log = logging.getLogger(__name__)


@contextmanager
def encoding_progress(total: int, noun: str) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of items that have just been finished."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    start = last_line = monotonic()
    done = 0

    def advance(items: int) -> None:
        nonlocal done, last_line
        first, now = not done, monotonic()
        done += items
        bar.advance(task, items)
        if done < total and (first or (bar.disable and now - last_line >= SECONDS_BETWEEN_LINES)):
            last_line, left = now, (now - start) * (total - done) / done
            log.info("Encoded %s of %s; %s to go.", f"{done:,}", counted(total, noun), _roughly(left))

    # One piece can outlast rich's usual window for the speed, which would leave the bar without a forecast.
    with Progress(
        *columns,
        console=console,
        disable=not console.is_terminal,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=3600,
    ) as bar:
        task = bar.add_task("Encoding", total=total)
        yield advance


def _roughly(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    minutes = round(seconds / 60)
    return f"about {counted(minutes, 'minute')}" if minutes < 120 else f"about {minutes / 60:.1f} hours"
