"""The words around a board's numbers: its protocol, its gaps and its caveats."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import OWN_LEARNER, Board, Column, Row
from crowdbench.benchmark.report.compare.scores import ACCURACY, Score
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.util.wording import counted

LISTED_FAILURES = 6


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
        lambda column: (
            "" if board.suite else naming.write_settings(naming.shared_changes(column.spec, board.swept))
        ),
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


def key(notes: Mapping[str, object]) -> list[str]:
    """Of the notes that explain signs, those whose sign is in use."""
    return [note for note, used in notes.items() if used]


def learner_note(rows: Iterable[Row]) -> list[str]:
    note = f"{OWN_LEARNER}: has a learner of its own, in place of the network that the other methods share."
    return key({note: any(row.own_learner for row in rows)})


def caveats(board: Board) -> list[str]:
    """The protocol, failed runs, differences that no label shows, and the data sets' own notes."""
    displays = [spec.display for spec in board.specs.values()]
    notes = dict.fromkeys(f"{own.dataset_title}: {own.dataset_note}" for own in displays if own.dataset_note)
    return [*learner_note(board.rows), protocol(board), *_failures(board), *board.notes, *notes]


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
