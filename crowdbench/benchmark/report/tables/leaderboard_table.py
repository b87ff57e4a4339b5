"""The leaderboard as a table: the ranked, then the marks to read them by, then those that lack tasks."""

from collections.abc import Mapping
from statistics import fmean

from crowdbench.benchmark.report.compare.boards import group_by
from crowdbench.benchmark.report.compare.elo import ANCHOR
from crowdbench.benchmark.report.compare.entrants import Entrant, track_of
from crowdbench.benchmark.report.compare.scores import ACCURACY
from crowdbench.benchmark.report.compare.standings import Interval, Place, Standings
from crowdbench.benchmark.report.compare.tracks import DEFAULT, datasets_flag
from crowdbench.benchmark.report.tables.captions import lower, sentences
from crowdbench.benchmark.report.tables.cells import fixed
from crowdbench.benchmark.report.tables.layout import MISSING, UNLIKE, Cell, Head, Line, Record, Table
from crowdbench.core.settings.suites import SuiteTask
from crowdbench.core.util.wording import counted
from crowdbench.engine.plugins.lineup import BASELINE

# With fewer, resampling them says too little to call any gap beyond chance.
FEW_DATASETS = 5


def leaderboard_table(standings: Standings, top: int | None = None) -> Table:
    """With `top`, the lower ranks are left out, but for the baseline and the focus."""
    shown = [
        place
        for place in standings.places
        if top is None or (place.rank or 0) <= top or place is standings.baseline or place is standings.focus
    ]
    hidden = len(standings.places) - len(shown)
    tasks, focus = len(standings.tasks), standings.focus if len(standings.places) > 1 else None
    heads = [Head("", name) for name in ("Elo", "95% interval", "Mean", "Worst loss", "Cost")]
    if focus:
        group = f"Lead of {focus.entrant.row.name}"
        heads += [Head(group, name) for name in ("Elo", "95% interval", "Games won")]

    def unranked(name: str, have: int, mean: str = MISSING) -> Line:
        cells = [Cell(), Cell(), Cell(mean, mark=f"[{have}/{tasks}]" * (have < tasks))]
        return Line(("", name), cells + [Cell()] * (len(heads) - len(cells)))

    ranked = [
        Line(
            (str(place.rank or ""), place.entrant.row.name),
            _cells(standings, place) + (_lead_cells(standings, place) if focus else []),
        )
        for place in shown
    ]
    marks = [
        unranked(name, len(scores), fixed(fmean(scores.values()), standings.score.digits))
        for name, scores in marks_of(standings).items()
    ]
    apart = [
        unranked(f"{one.row.name} (not ranked)", sum(task in one.runs for task in standings.tasks))
        for one in standings.apart
    ]
    return Table(
        standings.title,
        sentences(verdict(standings), _caption(standings)),
        ("Rank", "Method"),
        heads,
        [section for section in (ranked, marks, apart) if section],
        [f"Not shown: {counted(hidden, 'method')} below rank {top}."] * bool(hidden)
        + warnings_of(standings)
        + _key(standings),
        [_record(standings, place) for place in shown],
        "a lead whose interval, which is not corrected for the number of methods, leaves out 0",
        standings.hints + _timing_advice(standings),
    )


def _timing_advice(standings: Standings) -> list[str]:
    """The command needs --force, since the runs that a reference entry holds count as finished."""
    if all(place.cost.tasks for place in standings.places if place.cost):
        return []
    suite, only = standings.roster.suite, datasets_flag(standings.roster, standings.datasets)
    return [
        f"For a true cost, give `run --suite {suite.name} --track {standings.track} --methods {BASELINE}{only} "
        "--force` on the same machine, with the same --out and --threads."
    ]


def marks_of(standings: Standings) -> dict[str, Mapping[SuiteTask, float]]:
    """The scores by task of the ceiling and of the commonest class, by name."""
    marks = {f"{one.row.name} (ceiling)": scores for one, scores in standings.ceilings.items()}
    marks["Commonest class"] = standings.commonest if standings.score is ACCURACY else {}
    return {name: scores for name, scores in marks.items() if scores}


def _span(interval: Interval | None, sign: str = "") -> str:
    return " to ".join(fixed(end, 0, sign) for end in interval) if interval else MISSING


def _cells(standings: Standings, place: Place) -> list[Cell]:
    tasks, digits, cost = len(standings.tasks), standings.score.digits, Cell(MISSING)
    if place.cost:
        partial = f"[{place.cost.tasks}/{tasks}]" if place.cost.tasks < tasks else ""
        cost = Cell(f"{place.cost.ratio:.1f}×", mark=partial if place.cost.tasks else UNLIKE)
    return [
        Cell(MISSING if place.elo is None else fixed(place.elo, 0)),
        Cell("fixed" if place is standings.baseline and place.interval else _span(place.interval)),
        Cell(fixed(place.mean, digits)),
        Cell(fixed(place.worst_loss, digits)),
        cost,
    ]


def _lead_cells(standings: Standings, place: Place) -> list[Cell]:
    if not (lead := place.lead):
        return [Cell()] * 3
    clear = lead.interval is not None and (lead.interval[0] > 0 or lead.interval[1] < 0)
    clear &= len(standings.datasets) >= FEW_DATASETS
    return [
        Cell(fixed(lead.elo, 0, "+"), bold=clear),
        Cell(_span(lead.interval, "+")),
        Cell(f"{lead.wins:.0f}%"),
    ]


def verdict(standings: Standings) -> str:
    """Who is first, and how sure that is."""
    if len(places := standings.places) < 2:
        return ""
    first = [place.entrant.row.name for place in places if place.rank == 1]
    near = [place.entrant.row.name for place in places if place.near_top and place.rank != 1]
    top = f"{', '.join(first)} {'ranks' if len(first) == 1 else 'rank equal'} first of {len(places)}."
    if len(standings.datasets) < FEW_DATASETS or len(first) == len(places):
        return top
    if near:
        return f"{top} Within chance of that: {', '.join(near)}."
    return f"{top} The gap to every other method is beyond chance."


def _caption(standings: Standings) -> str:
    baseline = standings.baseline.entrant.row.name if standings.baseline else ""
    return sentences(
        "Every method has its own defaults."
        if standings.track == DEFAULT
        else "Every method is tuned on crowd labels.",
        f"Methods play each other on {len(standings.tasks)} tasks with {standings.roster.suite.seeds} seeds each,",
        f"and the {'higher' if standings.score.sign > 0 else 'lower'} {lower(standings.score.title)}",
        f"after the last epoch wins. Elo sums up those games, with {baseline or 'the mean'} at {ANCHOR},",
        "and its interval resamples the data sets. Mean is that score over the tasks, and Worst loss is the",
        "widest gap to a task's winner.",
        f"Cost is training time relative to {baseline}'s{'' if standings.track == DEFAULT else ', without the tuning'}."
        * bool(baseline),
    )


def warnings_of(standings: Standings) -> list[str]:
    """What a reader must know even in a format without notes: what is not ranked, and what is in doubt."""
    notes, sets = [], len(standings.datasets)
    if len(standings.places) < 2:
        notes.append("Nothing is ranked, since that takes two methods that have every task.")
    elif sets == 1:
        notes.append("One data set gives no interval, and its ranking may not carry over to others.")
    elif sets < FEW_DATASETS:
        notes.append(f"Intervals from only {sets} data sets are too narrow.")
    if len(standings.places) > 1 and not standings.baseline:
        notes.append(f"{BASELINE} is not ranked here, so there is no cost, and the mean Elo is {ANCHOR}.")
    for lacks, alike in group_by(standings.apart, lambda one: _lacks(standings, one)).items():
        notes.append(f"Not ranked: {', '.join(one.row.name for one in alike)}, with {lacks}.")

    suite = standings.roster.suite
    refused = [
        (run, why)
        for run, why in standings.roster.refused
        if track_of(suite, run.spec.tag) == standings.track
    ]
    for method, own in group_by(refused, lambda pair: pair[0].spec.display.method_title).items():
        run, why = own[0]
        runs = f"{counted(len(own), 'run')} of {method}"
        notes.append(f"Left out as off protocol: {runs}. For {run.spec.name}, {why}.")
    mixed = {
        task.dataset: None
        for task in standings.tasks
        if len({run.inputs_fingerprint for p in standings.places for run in p.entrant.runs[task]} - {None})
        > 1
    }
    if mixed:
        notes.append(
            f"The runs on {', '.join(mixed)} loaded different data files, and may not be comparable."
        )
    return notes


def _lacks(standings: Standings, entrant: Entrant) -> str:
    """Each fault with its tasks, or with the data set's name where all its tasks have it."""
    parts = []
    for fault, tasks in group_by(
        (t for t in standings.tasks if t in entrant.faults), entrant.faults.get
    ).items():
        partly = {task.dataset for task in standings.tasks if task not in tasks}
        names = (task.name if task.dataset in partly else task.dataset for task in tasks)
        parts.append(f"{fault} on {', '.join(dict.fromkeys(names))}")
    return "; ".join(parts)


def _key(standings: Standings) -> list[str]:
    notes, tasks = [], len(standings.tasks)
    for name, scores in marks_of(standings).items():
        if len(scores) < tasks and standings.places:
            top = standings.places[0]
            mean = fixed(fmean(top.by_task[task] for task in scores), standings.score.digits)
            notes.append(
                f"{name} has {len(scores)} of the tasks. On those, {top.entrant.row.name} has {mean}."
            )
    if notes or standings.apart:
        notes.insert(0, "[k/n] in Mean: only k of the n tasks are complete.")
    timed = {place.cost.tasks for place in standings.places if place.cost}
    if any(0 < count < tasks for count in timed):
        notes.append("[k/n] in Cost: from the k tasks that were timed on the same machine and threads.")
    if 0 in timed:
        notes.append(
            f"{UNLIKE}: not timed on the baseline's machine and threads, so the cost may be far out."
        )
    return notes


def _record(standings: Standings, place: Place) -> Record:
    low, high = place.interval or (None, None)
    record: Record = {
        "method": place.entrant.row.method,
        "rank": place.rank,
        "elo": place.elo,
        "low": low,
        "high": high,
        "mean": place.mean,
        "tasks": len(place.by_task),
        "worst_loss": place.worst_loss,
        "cost": place.cost.ratio if place.cost else None,
        "cost_tasks": place.cost.tasks if place.cost else None,
        "version": place.entrant.version,
        "variant": place.entrant.row.label,
        "score": standings.score.name,
        "suite": standings.roster.suite.name,
        "track": standings.track,
        "datasets": " ".join(standings.datasets),
    }
    if standings.focus:
        lead = place.lead
        low, high = lead.interval if lead and lead.interval else (None, None)
        record |= {"lead": lead.elo if lead else None, "lead_low": low, "lead_high": high}
        record["lead_wins"] = lead.wins if lead else None
    return record
