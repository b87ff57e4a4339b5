"""The words around a board's numbers: its protocol, its gaps and its caveats."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import OWN_LEARNER, Board, Column, Row
from crowdbench.benchmark.report.compare.scores import ACCURACY, Score
from crowdbench.benchmark.report.compare.stats import ALPHA, FEWEST_PAIRS
from crowdbench.benchmark.report.tables.layout import MISSING, Table
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.util.wording import counted

LISTED_FAILURES = 6
NOT_RECORDED, INCOMPLETE, TIED, UNTESTED, TOO_FEW, NO_SPREAD = "n/a", "†", "≈", "?", "too few", "no spread"
KEY = {
    MISSING: "no finished runs, or none that can be compared",
    NOT_RECORDED: "these runs do not have this score",
    "#": "the rank by Last",
    INCOMPLETE: "one of the two means lacks some seeds",
    "(of n)": "the columns have different methods, and this margin is over the best of n others",
    TIED: f"not significantly different from the top score (paired t test with Holm's correction, p ≥ {ALPHA})",
    UNTESTED: "too few shared seeds for a test, or differences that do not vary",
    TOO_FEW: f"too few seeds for an interval or a test, which need {FEWEST_PAIRS}",
    NO_SPREAD: "the differences are all the same, so a t test does not apply",
}


def protocol(board: Board) -> str:
    """The preset, network, epochs and seeds, each once where all columns agree."""
    cells = naming.group_by(board.specs, lambda cell: cell[1])

    def of_runs(fact: Callable[[RunSpec], str]) -> Callable[[Column], str]:
        def stated(column: Column) -> str:
            specs = [board.specs[cell] for cell in cells[column]]
            return " or ".join(sorted({fact(spec) for spec in specs if not spec.display.own_learner}))

        return stated

    facts: list[Callable[[Column], str]] = [
        of_runs(lambda spec: f"the {spec.display.preset} preset"),
        of_runs(_network),
        of_runs(lambda spec: counted(spec.training.epochs, "epoch")),
        lambda column: counted(column.spec.fold[1], "fold") if column.spec.fold else "",
        lambda column: counted(column.seeds, "seed"),
        lambda column: "" if board.suite else board.changes(column),
    ]
    return f"Protocol: {'; '.join(filter(None, (_by_column(board.columns, fact) for fact in facts)))}."


def _network(spec: RunSpec) -> str:
    inputs = {"raw": "", "encoded": f" on {spec.data.encoder} features", "prepared": " on prepared features"}
    name = spec.training.backbone
    return {"mlp": "an MLP", "cnn": "a small CNN"}.get(name, name) + inputs[spec.data.inputs]


def _by_column(columns: Sequence[Column], fact: Callable[[Column], str]) -> str:
    groups = naming.group_by(columns, fact)
    if len(groups) == 1:
        return next(iter(groups))
    return ", ".join(f"{text} ({name_columns(own, columns)})" for text, own in groups.items() if text)


def name_columns(some: Sequence[Column], columns: Sequence[Column]) -> str:
    """Name some of the columns, and a whole group of them by the group's name."""
    partial = {column.group for column in columns if column not in some}
    names = (c.group if c.group and c.group not in partial else c.name for c in some)
    return ", ".join(dict.fromkeys(names))


def epochs(score: Score, metrics: Sequence[str]) -> str:
    """What Best, Last and Selected mean, in one sentence."""
    peak = "test accuracy" if score.peak == ACCURACY.curve else "agreement"
    meanings = {
        "best": f"Best is the epoch with the highest {peak} (an optimistic choice)",
        "last": "Last is the final epoch",
        "selected": "Selected is the epoch chosen on held-out crowd labels",
    }
    return "; ".join(meanings[metric] for metric in metrics) + "."


def spread(columns: Sequence[Column], shown_as: str = "Mean ±") -> str:
    return f"{shown_as} standard deviation over seeds." * any(column.seeds > 1 for column in columns)


def learner_note(rows: Iterable[Row]) -> list[str]:
    note = f"{OWN_LEARNER}: has a learner of its own, in place of the network that the other methods share."
    return [note] * any(row.own_learner for row in rows)


def explained(table: Table, board: Board, unit: str = "seeds") -> Table:
    """Add the key to the table's signs, the protocol, failed runs, the board's notes and the data sets' own."""
    signs, displays = table.signs, [spec.display for spec in board.specs.values()]
    key = [f"[k/n]: from only k of the n {unit}."] * ("[" in signs)
    key += [f"{sign}: {meaning}." for sign, meaning in KEY.items() if sign.removesuffix(" n)") in signs]
    about = dict.fromkeys(f"{own.dataset_title}: {own.dataset_note}" for own in displays if own.dataset_note)
    notes = [
        *key,
        *table.notes,
        *learner_note(board.rows),
        protocol(board),
        *_failures(board),
        *board.notes,
        *about,
    ]
    return replace(table, title=f"{board.title}: {table.title}", notes=notes, hints=list(board.hints))


def _failures(board: Board) -> list[str]:
    notes = []
    for _, failed in board.runs[board.runs["failed"]].groupby(["row", "column"], sort=False):
        first, seeds = failed.iloc[0], list(failed["seed"])
        which = f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
        error = " ".join((first["error"] or "no error was recorded").split())
        short = error if len(error) <= 160 else error[:159] + "…"
        notes.append(f"Failed: {first['row'].name} on {first['column'].name}, {which}: {short}")
    if len(notes) > LISTED_FAILURES + 1:
        return [*notes[:LISTED_FAILURES], f"Runs failed in {len(notes) - LISTED_FAILURES} more cells."]
    return notes


def lower(title: str) -> str:
    return title[0].lower() + title[1:]


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)
