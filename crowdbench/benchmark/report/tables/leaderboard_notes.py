"""The words around the leaderboard's numbers."""

from collections.abc import Iterator, Mapping

from crowdbench.benchmark.report.compare.boards import Row, mixed_inputs
from crowdbench.benchmark.report.compare.elo import ANCHOR
from crowdbench.benchmark.report.compare.naming import group_by
from crowdbench.benchmark.report.compare.standings import Standings
from crowdbench.benchmark.report.tables.captions import learner_note, lower, sentences
from crowdbench.benchmark.report.tables.cells import by_index, fixed
from crowdbench.benchmark.report.tables.layout import UNLIKE
from crowdbench.core.util.wording import counted
from crowdbench.engine.plugins.lineup import BASELINE

CHECKED = ("accuracy", "macro-f1")
"""The scores that `verify` recomputes from an entry's predictions."""
UNCHECKED = "unchecked"
NAMED = 3
"""A sentence names so many methods, and counts any more."""


def caption(standings: Standings) -> str:
    """How methods are rated, who is first, and whom the first and the focus are significantly better than."""
    tasks = f"{counted(len(standings.tasks), 'task')} with {standings.roster.suite.seeds} seeds each"
    methods = "Methods, tuned on held-out crowd labels," if standings.roster.track == "tuned" else "Methods"
    said = [f"{methods} are rated by their head-to-head wins in {lower(standings.score.title)} on {tasks}."]
    first = list(standings.ranking.query("rank == 1").index)
    if len(first) > 1:
        said.append(f"{_listed(first)} rank equal first.")
    elif first:
        tested = f", and is {_against_rivals(standings, first[0])}" if standings.testable else ""
        said.append(f"{first[0].name} ranks first{tested}.")
    if standings.testable and standings.focus and first != [standings.focus]:
        said.append(f"{standings.focus.name} is {_against_rivals(standings, standings.focus)}.")
    return sentences(*said)


def _listed(rows: list[Row]) -> str:
    return " and ".join(filter(None, (", ".join(row.name for row in rows[:-1]), rows[-1].name)))


def _against_rivals(standings: Standings, row: Row) -> str:
    lead, parts = standings.lead(row), []
    for side in ("better", "worse"):
        rivals = list(lead.index[lead[side]])
        if len(rivals) > NAMED:
            parts.append(
                f"{side} than {'all' if lead[side].all() else len(rivals)} of its {len(lead)} rivals"
            )
        elif rivals:
            parts.append(f"{side} than {_listed(rivals)}")
    return f"significantly {', and '.join(parts)}" if parts else "not significantly different from any rival"


def warnings_of(standings: Standings) -> Iterator[str]:
    """What a reader must know even in a format without notes: what is not ranked, and what is in doubt."""
    if (rivals := len(standings.complete) - 1) < 1:
        yield "Nothing is ranked, since that takes two methods that have every task."
    elif not standings.testable:
        sets = counted(standings.sets, "data set")
        yield f"With {sets} and {counted(rivals, 'rival')} for each method, no difference can be significant."
    if rivals > 0 and not standings.baseline:
        yield f"{BASELINE} is not ranked here, so there is no cost, and the mean Elo is {ANCHOR}."
    if standings.score.name not in CHECKED:
        yield f"This ranking is {UNCHECKED}, since {standings.score.name} cannot be recomputed from an entry."
    if mixed := mixed_inputs(standings.runs[standings.runs["row"].isin(standings.complete)]):
        yield f"The runs on {', '.join(mixed)} loaded different data files, and may not be comparable."
    faults = by_index(standings.faults)
    for lacks, alike in group_by(
        standings.apart, lambda row: "; ".join(_lacks(standings, faults[row]))
    ).items():
        yield f"Not ranked: {_listed(alike)}, with {lacks}."
    yield from standings.roster.notes


def _lacks(standings: Standings, faults: Mapping[str, str]) -> Iterator[str]:
    """Each fault with its tasks, or with the data set's name where all its tasks have it."""
    for fault, tasks in group_by(standings.tasks, lambda task: faults[task.name]).items():
        partly = {task.dataset for task in standings.tasks if task not in tasks}
        names = list(dict.fromkeys(task.name if task.dataset in partly else task.dataset for task in tasks))
        if fault:
            yield f"{fault} on {', '.join(names) if len(names) <= 2 * NAMED else counted(len(tasks), 'task')}"


def advice(standings: Standings) -> Iterator[str]:
    """The commands that would show older versions, rank an entrant that lacks tasks, or give a true cost."""
    roster, faults = standings.roster, by_index(standings.roster.faults)
    flags = f"--suite {roster.suite.name}" + f" --track {roster.track}" * (roster.track != "default")

    def whole(row: Row) -> str:
        lacking = {task.dataset for task in roster.suite.tasks if faults[row][task.name]}
        return ",".join(name for name in standings.datasets if name not in lacking)

    yield from roster.hints
    for names, alike in group_by(standings.apart, whole).items():
        if names:
            yield f"`leaderboard {flags} --datasets {names}` ranks {_listed(alike)}."
    if (standings.ranking["cost_tasks"] == 0).any():
        only = "" if standings.on_all_datasets else f" --datasets {','.join(standings.datasets)}"
        # It needs --force, since the runs that a reference entry holds count as finished.
        command = f"run {flags} --methods {BASELINE}{only} --force"
        yield f"For a true cost, give `{command}` on the same machine, with the same --out and --threads."


def key(standings: Standings, marks: str) -> Iterator[str]:
    """What the columns mean, and those of the `marks` that the table has."""
    ranking, known = standings.ranking, by_index(standings.means.notna())
    if baseline := standings.baseline:
        yield (
            f"{baseline.name} has an Elo of {ANCHOR} and a cost of 1. Worst loss is a method's largest shortfall "
            f"against {baseline.name} on any task, and Cost is training time."
        )
    if standings.testable:
        yield "Significance is by Wilcoxon's signed-rank test over the data sets, with Holm's correction."
    yield f"{UNCHECKED.title()}: as each entry reports it, since it cannot be recomputed from the predictions."
    yield from learner_note(known)
    if "[" in marks:
        yield "[k/n]: from only k of the n tasks."
    for row in known:
        tasks = [task for task, has in known[row].items() if has]
        if row.ceiling and 0 < len(tasks) < len(standings.tasks) and len(ranking):
            first = ranking.index[0]
            mean = fixed(standings.means[tasks].mean(axis=1)[first], standings.score.digits)
            yield f"On the {len(tasks)} tasks that {row.name} has, {first.name} averages {mean}."
    if UNLIKE in marks:
        yield f"{UNLIKE}: not timed on the baseline's machine and threads, so the cost may be far out."
