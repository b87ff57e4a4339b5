"""The suite's leaderboard, as text."""

import logging
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from crowdbench.benchmark.report.compare.collection import match_focus, names_in
from crowdbench.benchmark.report.compare.entrants import make_roster, track_of
from crowdbench.benchmark.report.compare.scores import ACCURACY, TEST_SCORES
from crowdbench.benchmark.report.compare.tracks import choose_standings, narrowed, shared_datasets
from crowdbench.benchmark.report.tables.leaderboard_table import leaderboard_table, warnings_of
from crowdbench.benchmark.report.text import FORMATS, print_text, write_tables
from crowdbench.benchmark.store import results as store
from crowdbench.benchmark.store.records import Result
from crowdbench.core.settings.suites import TRACKS, load_suite
from crowdbench.core.util.errors import InputError, match_name
from crowdbench.core.util.wording import printable

log = logging.getLogger(__name__)


def make_leaderboard(
    results: str | Path | Sequence[Result] | None = None,
    *,
    track: str | None = None,
    datasets: Sequence[str] = (),
    focus: str | None = None,
    top: int | None = None,
    score: str = "accuracy",
    versions: str = "newest",
    format: str = "terminal",
    console: Console | None = None,
) -> str:
    """The ranking of the standard suite's reference entries, and of your own runs of the suite, as text.

    Args:
        results: A folder, a packed entry or a sequence of results, to rank among the reference entries.
        track: `default` or `tuned`. Unset, it is the tuned track if that can rank two methods and the focus.
        datasets: Rank on these of the suite's data sets alone.
        focus: A method whose lead over each other is given, with its interval.
        top: Show only so many ranks, with the baseline and the focus. All methods still take part.
        score, versions, format, console: As in `make_table`.

    Raises:
        InputError: If an option is unknown, or the track has no runs.
    """
    if top is not None and top < 1:
        raise InputError(f"The top must have at least 1 rank, not {top}.")
    suite = load_suite()
    format = match_name(format, FORMATS, "format")
    chosen = TEST_SCORES[match_name(score, TEST_SCORES, "score")]
    track = None if track is None else match_name(track, TRACKS, "track")
    wanted = {match_name(name, suite.datasets, "data set") for name in names_in(datasets)}
    own = store.load_copies(results) if isinstance(results, str | Path) else list(results or ())
    if results is not None and not any(track_of(suite, run.spec.tag) for run in own):
        log.warning("Your results hold no run of %s, so these are the reference entries alone.", suite.name)

    roster = make_roster(suite, own, store.reference_results(), versions)
    if focus is not None:
        known = [run for entrant in roster.entrants for run in entrant.results]
        focus = match_focus(focus, known + [run for run, _ in roster.refused])
    names = [name for name in suite.datasets if name in wanted or not wanted]
    found = choose_standings(roster, track, names, chosen, focus)
    if format == "csv":
        # One sorted table, and so no room for a second ranking or for notes.
        found, others = found[:1], found[1:]
        if not found[0].places:
            raise InputError(printable(" ".join(warnings_of(found[0]) + found[0].hints)))
        for note in warnings_of(found[0]) + found[0].hints:
            log.warning("%s", printable(note))
        for other in others:
            log.warning("Not in this CSV: %s.", other.title)
    return write_tables([leaderboard_table(standings, top) for standings in found], format, console)


def print_suite_results(results: Sequence[Result]) -> None:
    """Print the runs of one track among the reference entries, on the data sets where they can be compared."""
    suite = load_suite()
    track = track_of(suite, results[0].spec.tag)
    roster = make_roster(suite, results, store.reference_results())
    datasets = [name for name in suite.datasets if any(run.spec.dataset == name for run in results)]
    methods = {run.spec.method for run in results if run.spec.display.role != "ceiling"}
    focus = methods.pop() if len(methods) == 1 else None
    (standings,) = choose_standings(roster, track, datasets, ACCURACY, focus)
    if len(standings.places) == 1:
        alone = standings.places[0].entrant
        if shared := shared_datasets(roster, alone, datasets):
            standings = narrowed(roster, alone, datasets, shared, ACCURACY, focus)
    print_text(write_tables([leaderboard_table(standings)], "terminal", Console()))
