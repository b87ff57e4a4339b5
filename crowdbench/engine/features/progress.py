"""How far an encoding has come: a forecast, then a bar on a terminal and occasional lines elsewhere."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from crowdbench.core.util.progress import progress, unreported
from crowdbench.core.util.wording import counted
from crowdbench.engine.features.encoder import Encoder

SECONDS_BETWEEN_LINES = 60
log = logging.getLogger(__name__)


@contextmanager
def encoding_progress(total: int, encoder: Encoder) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of items that have just been finished."""
    log.info("Encoding %s with %s on %s.", counted(total, encoder.noun), encoder.name, encoder.device)
    start = last_line = monotonic()
    done = 0

    def advance(items: int) -> None:
        nonlocal done, last_line
        first, now = not done, monotonic()
        done += items
        report(done, total)
        if done < total and (first or (report is unreported and now - last_line >= SECONDS_BETWEEN_LINES)):
            last_line, left = now, (now - start) * (total - done) / done
            log.info("Encoded %s of %s; %s to go.", f"{done:,}", counted(total, encoder.noun), _roughly(left))

    with progress("Encoding", forecast=True) as report:
        yield advance


def _roughly(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    minutes = round(seconds / 60)
    return f"about {counted(minutes, 'minute')}" if minutes < 120 else f"about {minutes / 60:.1f} hours"
