"""A suite's leaderboard, as text."""

import logging
from collections.abc import Sequence

from rich.console import Console

from crowdbench.benchmark.report.compare import collection
from crowdbench.benchmark.report.compare.entrants import Roster, make_roster, parse_tag
from crowdbench.benchmark.report.compare.scores import TEST_SCORES
from crowdbench.benchmark.report.compare.standings import VIEWS, Standings
from crowdbench.benchmark.report.tables.leaderboard_notes import advice, warnings_of
from crowdbench.benchmark.report.tables.leaderboard_table import leaderboard_table
from crowdbench.benchmark.report.tables.views_table import views_table
from crowdbench.benchmark.report.text import FORMATS, print_text, write_tables
from crowdbench.benchmark.store import results as store
from crowdbench.benchmark.store.records import Result
from crowdbench.core.settings.suites import STANDARD, TRACKS, load_suite
from crowdbench.core.util.errors import InputError, match_name
from crowdbench.core.util.wording import printable, split_commas
from crowdbench.engine.plugins.lineup import BASELINE

OVERVIEW = "all"

log = logging.getLogger(__name__)


@collection.seldom_collecting()
def make_leaderboard(
    results: collection.Results | None = None,
    *,
    suite: str | None = None,
    track: str = "default",
    datasets: Sequence[str] | None = (),
    view: str | None = None,
    focus: str | None = None,
    top: int | None = None,
    score: str = "accuracy",
    versions: str = "newest",
    format: str = "terminal",
    console: Console | None = None,
) -> str:
    """The ranking of a suite's reference entries, and of your own runs of that suite, as text.

    Args:
        results: A folder, a packed entry or a sequence of results, to rank among the reference entries.
        suite: The suite's name. By default it is the standard one.
        track: `default` or `tuned`.
        datasets: Rank on these of the suite's data sets alone.
        view: Rank on one kind of crowd: `people`, `machines`, `sparse`, `dense`, `many-classes` or
            `rare-class`. With `all`, one table gives each method's gain over the baseline on every kind.
        focus: A method whose lead over each other is given, with its interval and its test.
        top: Show only so many ranks, with the baseline and the focus. All methods still take part.
        score, versions, format, console: As in `make_table`.

    Raises:
        InputError: If an option is unknown, or the track has no runs.
    """
    if top is not None and top < 1:
        raise InputError(f"The top must have at least 1 rank, not {top}.")
    chosen, track = load_suite(suite or STANDARD), match_name(track or "default", TRACKS, "track")
    format = match_name(format, FORMATS, "format")
    view = view and match_name(view, [*VIEWS, OVERVIEW], "view")
    ranked_by = TEST_SCORES[match_name(score, TEST_SCORES, "score")]
    wanted = {match_name(name, chosen.datasets, "data set") for name in split_commas(datasets)}
    names = [name for name in chosen.datasets if name in wanted or not wanted]

    own = collection.read_copies(results or ())
    roster = make_roster(chosen, track, own, store.reference_results(chosen.name, track), versions)
    _check_runs(roster, None if results is None else own)

    focus = focus and collection.match_focus(focus, roster.runs)
    standings = Standings(roster, names, None if view == OVERVIEW else view, ranked_by, focus)
    if not standings.tasks:
        raise InputError(f"--view {view} leaves no task of {', '.join(names) if wanted else chosen.name}.")
    notes = [printable(note) for note in (*warnings_of(standings), *advice(standings))]
    if view == OVERVIEW and not (standings.baseline and len(standings.complete) > 1):
        raise InputError(" ".join([f"--view all needs {BASELINE} and another ranked method.", *notes]))
    if format == "csv" and not standings.complete:
        raise InputError(" ".join(notes))
    for note in notes if format == "csv" else ():
        log.warning("%s", note)
    table = views_table(standings) if view == OVERVIEW else leaderboard_table(standings, top)
    return write_tables([table], format, console)


def _check_runs(roster: Roster, own: Sequence[Result] | None) -> None:
    """Refuse a track without runs, and say so if the user's runs are of other tracks."""
    tag, tags = roster.suite.tag(roster.track), {run.spec.tag for run in own or ()}
    tracks = filter(None, map(parse_tag, sorted(tags)))
    others = " or ".join(f"`--suite {suite.name} --track {track}`" for suite, track in tracks)
    instead = f"For your runs, give {others}." * (bool(others) and tag not in tags)
    if roster.runs.empty:
        command = f"crowdbench run --suite {roster.suite.name} --track {roster.track} --methods ..."
        said = f"There are no runs of {tag} to rank. {instead or f'Make some with `{command}`.'}"
        raise InputError(printable(" ".join([said, *roster.notes])))
    if own is not None and tag not in tags:
        log.warning("Your results hold no run of %s, so this is the reference board. %s", tag, instead)


def print_suite_results(results: Sequence[Result]) -> None:
    """Print the runs of one track among its reference entries, on the data sets that they cover."""
    suite, _, track = results[0].spec.tag.partition("/")
    methods = {run.spec.method for run in results if run.spec.display.role != "ceiling"}
    datasets, focus = [run.spec.dataset for run in results], methods.pop() if len(methods) == 1 else None
    print_text(
        make_leaderboard(results, suite=suite, track=track, datasets=datasets, focus=focus, console=Console())
    )
