"""Chooses the track and the data sets to rank on. The choice rests on which runs exist, never on their scores."""

from collections.abc import Sequence

from crowdbench.benchmark.report.compare.boards import group_by
from crowdbench.benchmark.report.compare.entrants import Entrant, Roster
from crowdbench.benchmark.report.compare.scores import Score
from crowdbench.benchmark.report.compare.standings import Standings, make_standings
from crowdbench.core.settings.suites import TRACKS
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted

DEFAULT, TUNED = TRACKS


def choose_standings(
    roster: Roster, track: str | None, datasets: Sequence[str], score: Score, focus: str | None
) -> list[Standings]:
    """One ranking; and, with no track asked for, the other track's if only that can rank the user's method."""
    chosen, reason = (track, "") if track else _choose_track(roster, datasets, focus)
    if not roster.of_track(chosen):
        refused = (
            f" {roster.refused[0][0].spec.name} is off protocol: {roster.refused[0][1]}"
            if roster.refused
            else ""
        )
        raise InputError(
            f"There are no runs to rank in the {chosen} track. Make some with "
            f"`crowdbench run --suite {roster.suite.name} --track {chosen} --methods ...`.{refused}"
        )
    main = make_standings(roster, chosen, datasets, score, focus)
    ranked = {(place.entrant.row.method, place.entrant.version) for place in main.places if place.rank}
    waiting = [
        one
        for one in roster.entrants
        if not one.row.ceiling and (one.own or one.row.method == focus)
        if (one.row.method, one.version) not in ranked
    ]
    main.hints = [reason] * bool(reason)
    main.hints += [hint for (tag, _), hint in roster.older.items() if tag == roster.suite.tag(chosen)]

    found = [main]
    elsewhere = [one for one in waiting if one.track != chosen and one.completes(main.tasks)]
    elsewhere.sort(key=lambda one: one.row.method != focus)
    if not track and elsewhere and (shared := shared_datasets(roster, elsewhere[0], datasets)):
        other = narrowed(roster, elsewhere[0], datasets, shared, score, focus)
        waiting = [one for one in waiting if all(one is not place.entrant for place in other.places)]
        main.hints.append(f"{elsewhere[0].row.name} is ranked in the {other.track} track's table instead.")
        found = [other, main] if other.focus and not main.focus else [main, other]
    if not ranked:
        waiting = [place.entrant for place in main.places] + main.apart
    main.hints += _advice(roster, waiting, datasets)
    return found


def shared_datasets(roster: Roster, entrant: Entrant, datasets: Sequence[str]) -> list[str]:
    """The data sets, among those given, on which an entrant has the most games against complete rivals."""
    rivals = [one for one in roster.of_track(entrant.track) if one is not entrant and not one.row.ceiling]
    own = [name for name in datasets if entrant.completes(roster.tasks([name]))]
    shared = [[name for name in own if rival.completes(roster.tasks([name]))] for rival in rivals]
    return max(shared, key=lambda some: len(some) * sum({*some} <= {*one} for one in shared), default=[])


def narrowed(
    roster: Roster,
    entrant: Entrant,
    datasets: Sequence[str],
    shared: Sequence[str],
    score: Score,
    focus: str | None,
) -> Standings:
    standings = make_standings(roster, entrant.track, shared, score, focus)
    if len(shared) < len(datasets):
        advice = f" For a rank on all, run it with `--track {DEFAULT}`." * (entrant.track != DEFAULT)
        standings.hints.append(
            f"{entrant.row.name} is ranked on {len(shared)} of the {len(datasets)} data sets, since the other "
            f"{entrant.track} entries lack the rest.{advice}"
        )
    return standings


def _choose_track(roster: Roster, datasets: Sequence[str], focus: str | None) -> tuple[str, str]:
    tuned = [entrant.row.method for entrant in roster.complete(TUNED, datasets)]
    untuned = [entrant.row.method for entrant in roster.of_track(DEFAULT)]
    if roster.of_track(TUNED) and not untuned:
        return TUNED, ""
    if len(tuned) < 2:
        why = f"{'only one method is' if tuned else 'no method is'} complete in the {TUNED} track"
    elif focus in untuned and focus not in tuned:
        why = f"{focus} is not complete in the {TUNED} track"
    else:
        others = {entrant.row.method for entrant in roster.complete(DEFAULT, datasets)} - {*tuned}
        more = f", including {len(others)} that this track lacks" * bool(others)
        return TUNED, f"`leaderboard --track {DEFAULT}` ranks the methods with their own defaults{more}."
    return DEFAULT, f"This is the {DEFAULT} track, because {why}."


def datasets_flag(roster: Roster, datasets: Sequence[str]) -> str:
    """What to add to an advised command to narrow it to these; nothing for the whole suite."""
    return f" --datasets {','.join(datasets)}" * (len(datasets) < len(roster.suite.datasets))


def _advice(roster: Roster, waiting: Sequence[Entrant], datasets: Sequence[str]) -> list[str]:
    """How to get a rank for entrants that have none here."""
    notes = []
    ways = group_by(waiting, lambda one: (one.track, tuple(shared_datasets(roster, one, datasets))))
    for (track, shared), alike in ways.items():
        names = ", ".join(one.row.name for one in alike)
        if shared:
            only = datasets_flag(roster, shared)
            among = counted(len(roster.complete(track, shared)), "method")
            notes.append(f"`leaderboard --track {track}{only}` ranks {names} among {among}.")
        elif track != DEFAULT:
            notes.append(
                f"No other method shares a complete data set with {names} in the {track} track. "
                f"For a rank, run the suite with `--track {DEFAULT}`."
            )
    return notes
