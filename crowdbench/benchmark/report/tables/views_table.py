"""Each method's mean gain over the baseline, by kind of crowd."""

from dataclasses import replace

import pandas as pd

from crowdbench.benchmark.report.compare.standings import VIEWS, Standings
from crowdbench.benchmark.report.tables.captions import learner_note, lower
from crowdbench.benchmark.report.tables.cells import by_index, fixed
from crowdbench.benchmark.report.tables.layout import Cell, Head, Line, Table
from crowdbench.benchmark.report.tables.leaderboard_notes import warnings_of
from crowdbench.core.util.wording import counted


def views_table(standings: Standings) -> Table:
    """A kind has a column if some of the tasks, and not all, are of it."""
    assert standings.baseline
    gains, score, digits = standings.gains(), standings.score, standings.score.digits - 1
    views = {view: [task.name for task in replace(standings, view=view).tasks] for view in VIEWS}
    views = {view: tasks for view, tasks in views.items() if 0 < len(tasks) < len(standings.tasks)}
    kinds = {"all": list(gains.columns), **views}
    means = pd.DataFrame({view: gains[tasks].mean(axis=1) for view, tasks in kinds.items()})
    merit = (score.sign * means).round(digits)
    top = by_index((merit == merit.max()) & (len(merit) > 1))

    names = {view: view.replace("-", " ").capitalize() for view in kinds}
    heads = [Head("", names[view], counted(len(tasks), "task")) for view, tasks in kinds.items()]
    caption = f"Each method's mean {lower(score.title)} minus {standings.baseline.name}'s."
    table = Table(
        f"{standings.title}, by kind of crowd",
        caption,
        ("Method",),
        heads,
        [[]],
        bold_means="the largest gain",
    )
    for row, own in by_index(means).items():
        cells = [Cell(fixed(own[view], digits, "+"), bold=top[row][view]) for view in kinds]
        table.sections[0].append(Line((row.heading,), cells))
        about = {"method": row.method, "variant": row.label, "score": score.name}
        table.records += [
            {**about, "view": view, "tasks": len(kinds[view]), "gain": own[view]} for view in kinds
        ]
    key = " ".join(f"{names[view]}: {VIEWS[view][0]}." for view in views)
    table.notes = [*[key] * bool(key), *learner_note(gains.index), *warnings_of(standings)]
    return table
