"""The leaderboard as a table: the ranked, then the marks to read them by, then those that lack tasks."""

import math
from collections.abc import Sequence

from crowdbench.benchmark.report.compare.boards import Row
from crowdbench.benchmark.report.compare.scores import TEST_SCORES, Score
from crowdbench.benchmark.report.compare.standings import Standings
from crowdbench.benchmark.report.compare.stats import ALPHA
from crowdbench.benchmark.report.tables import leaderboard_notes as notes
from crowdbench.benchmark.report.tables.cells import Numbers, by_index, fixed, p_value, share
from crowdbench.benchmark.report.tables.layout import MISSING, UNLIKE, Cell, Head, Line, Record, Table
from crowdbench.benchmark.report.tables.leaderboard_notes import CHECKED, UNCHECKED
from crowdbench.core.util.wording import counted

HEADINGS = {"accuracy": "Accuracy", "macro-f1": "Macro-F1", "log-loss": "Log loss"}
"""The scores that every leaderboard shows, whichever it ranks by."""


def leaderboard_table(standings: Standings, top: int | None = None) -> Table:
    """With `top`, the lower ranks are left out, but for the baseline and the focus."""
    ranking, focus, tasks = by_index(standings.ranking), standings.focus, len(standings.tasks)
    shown = [
        row
        for row, own in ranking.items()
        if not own["rank"] > (top or math.inf) or row in (standings.baseline, focus)
    ]
    scores = [TEST_SCORES[name] for name in dict.fromkeys((*HEADINGS, standings.score.name))]
    means, have = by_index(standings.averages(scores)), standings.means.count(axis=1).to_dict()
    leads = by_index(standings.lead(focus)) if focus else {}

    heads = [Head("", "Elo", "95% interval")]
    heads += [Head("", HEADINGS.get(s.name, s.title), UNCHECKED * (s.name not in CHECKED)) for s in scores]
    heads += [Head("", "Worst loss"), Head("", "Cost", UNCHECKED)]
    heads += [Head(f"Lead of {focus.name}", name) for name in ("Elo", "Won", "Test") if focus]

    def averages(row: Row) -> list[Cell]:
        return [Cell(fixed(means[row][score.curve], score.digits, absent=MISSING)) for score in scores]

    def line(rank: str, name: str, cells: Sequence[Cell]) -> Line:
        return Line((rank, name), [*cells, *[Cell()] * (len(heads) - len(cells))])

    def unranked(name: str, count: int, figures: Sequence[Cell] = ()) -> Line:
        return line("", name, [Cell(mark=share(count, tasks)), *figures])

    ranked = []
    for row in shown:
        own = ranking[row]
        rating = Cell(
            fixed(own["elo"], 0, absent=MISSING), fixed(own["margin"], 0) * (row != standings.baseline)
        )
        loss = Cell(fixed(own["worst_loss_to_baseline"], standings.score.digits, absent=MISSING))
        cells = [rating, *averages(row), loss, _cost(own, tasks), *_lead(leads.get(row))]
        ranked.append(line(fixed(own["rank"], 0), row.heading, cells))
    marks = [unranked(row.heading, have[row], averages(row)) for row in means if row.ceiling and have[row]]
    if known := standings.commonest.count():
        marks.append(unranked("Commonest class", known, [Cell(fixed(standings.commonest.mean(), 2))]))
    apart = [unranked(f"{row.heading} (not ranked)", have[row]) for row in standings.apart]

    sections = [section for section in (ranked, marks, apart) if section]
    table = Table(
        standings.title,
        notes.caption(standings),
        ("Rank", "Method"),
        heads,
        sections,
        paper_columns=len(heads),
    )
    if hidden := len(ranking) - len(shown):
        table.notes.append(f"Not shown: {counted(hidden, 'method')} below rank {top}.")
    table.notes += [*notes.warnings_of(standings), *notes.key(standings, table.signs)]
    table.hints, table.bold_means = list(notes.advice(standings)), f"significant, at p < {ALPHA}"
    table.records = [
        _record(standings, row, {**ranking[row], **means[row]}, scores, leads.get(row, {})) for row in shown
    ]
    return table


def _cost(own: Numbers, tasks: int) -> Cell:
    if math.isnan(cost := own["cost"]):
        return Cell(MISSING)
    return Cell(
        f"{cost:.{1 + (cost < 0.095)}f}×",
        mark=share(own["cost_tasks"], tasks) if own["cost_tasks"] else UNLIKE,
    )


def _lead(lead: Numbers | None) -> list[Cell]:
    if not lead:
        return []
    gap = Cell(fixed(lead["elo"], 0, "+"), fixed(lead["margin"], 0))
    return [gap, Cell(f"{lead['wins']:.0f}%"), Cell(p_value(lead["p_holm"]), bold=lead["p_holm"] < ALPHA)]


def _record(standings: Standings, row: Row, own: Numbers, scores: Sequence[Score], lead: Numbers) -> Record:
    run = standings.entrants[row]
    record: Record = {
        "method": row.method,
        "rank": own["rank"],
        "elo": own["elo"],
        "low": own["elo"] - own["margin"],
        "high": own["elo"] + own["margin"],
        "mean": own["mean"],
        "tasks": len(standings.tasks),
        **{name: own[name] for name in ("worst_loss", "cost", "cost_tasks")},
        "version": run["version"],
        "variant": row.label,
        "score": standings.score.name,
        "suite": standings.roster.suite.name,
        "track": standings.roster.track,
        "datasets": " ".join(dict.fromkeys(task.dataset for task in standings.tasks)),
        "view": standings.view,
        **{name: own[name] for name in (*(score.curve for score in scores), "worst_loss_to_baseline")},
        "own_learner": row.own_learner,
        "reference": run["reference"],
        UNCHECKED: " ".join([*(score.curve for score in scores if score.name not in CHECKED), "cost"]),
    }
    if standings.focus:
        gap, margin = lead.get("elo", math.nan), lead.get("margin", math.nan)
        record |= {"lead": gap, "lead_low": gap - margin, "lead_high": gap + margin}
        record |= {"lead_wins": lead.get("wins"), "lead_p_holm": lead.get("p_holm")}
    return record
