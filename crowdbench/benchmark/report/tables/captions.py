"""The words around a board's numbers: its protocol, its gaps and its caveats."""

from collections.abc import Callable, Sequence

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import Board, Column, Row, group_by
from crowdbench.benchmark.report.compare.scores import ACCURACY, Score
from crowdbench.benchmark.store.spec import RunSpec

LISTED_FAILURES = 6


def protocol(board: Board, formal: bool = False) -> str:
    """The preset, backbone, epochs and seeds, once where all columns agree."""

    def of_runs(fact: Callable[[RunSpec], str]) -> Callable[[Column], str]:
        return lambda column: " or ".join(sorted({fact(pool.spec) for pool in column.pools.values()}))

    def changes(spec: RunSpec) -> str:
        return naming.write_settings(naming.shared_changes(spec, board.swept))

    facts = {
        "Preset:": of_runs(lambda spec: spec.display.preset),
        "Backbone:": of_runs(lambda spec: _backbone(spec, formal)),
        "Epochs:": of_runs(lambda spec: str(spec.training.epochs)),
        "Folds:": of_runs(lambda spec: str(spec.fold[1]) if spec.fold else ""),
        "Seeds: n =": lambda column: str(len(column.seeds)),
        "Changed from the preset:": lambda column: "" if board.suite else changes(column.spec),
    }
    if formal:
        backbone, epochs, folds, seeds, changed = (
            _by_column(board.columns, fact) for fact in list(facts.values())[1:]
        )
        return sentences(
            f"The classifier is {backbone}.",
            f"The number of epochs is {epochs}, and the number of seeds is {seeds}.",
            f"The number of cross-validation folds is {folds}." * bool(folds),
            f"The runs have {changed}." * bool(changed),
        )
    stated = {name: _by_column(board.columns, fact) for name, fact in facts.items()}
    return " ".join(f"{name} {text}." for name, text in stated.items() if text)


def _backbone(spec: RunSpec, formal: bool) -> str:
    inputs = {"raw": "", "encoded": f" on {spec.data.encoder} features", "prepared": " on prepared features"}
    name = spec.training.backbone
    return ({"mlp": "an MLP", "cnn": "a small CNN"}.get(name, name) if formal else name) + inputs[
        spec.data.inputs
    ]


def _by_column(columns: Sequence[Column], fact: Callable[[Column], str]) -> str:
    groups = group_by(columns, fact)
    if len(groups) == 1:
        return next(iter(groups))
    return "; ".join(f"{text} ({name_columns(own, columns)})" for text, own in groups.items() if text)


def name_columns(some: Sequence[Column], columns: Sequence[Column]) -> str:
    """Name some of the columns, and a whole group of them by the group's name."""
    partial = {column.group for column in columns if column not in some}
    names = (c.group if c.group and c.group not in partial else c.name for c in some)
    return ", ".join(dict.fromkeys(names))


def epochs(score: Score, metrics: Sequence[str]) -> str:
    """What Best, Last and Selected mean."""
    if score is ACCURACY:
        best = "Best is the highest over epochs, so it peeks at the test set."
    elif not score.sign and score.peak != "accuracy":
        best = "Best is at the epoch of highest agreement with the held-out labels."
    elif score.peak == "accuracy":
        best = "Best is at the epoch of highest test accuracy, so it peeks at the test set."
    else:
        best = "Best is the highest over epochs, so it peeks at the held-out labels."
    meanings = {
        "best": best,
        "last": "Last is the final epoch's.",
        "selected": "Selected is at the epoch chosen on held-out crowd labels.",
    }
    return " ".join(meanings[metric] for metric in metrics)


def spread(columns: Sequence[Column], shown_as: str = "Mean ±") -> str:
    if all(len(column.seeds) == 1 for column in columns):
        return "One seed gives no standard deviation."
    return f"{shown_as} sample standard deviation over seeds."


def caveats(board: Board) -> list[str]:
    """Failed runs, differences that no label shows, and the data sets' own notes."""
    notes = dict.fromkeys(
        f"{pool.spec.display.dataset_title}: {pool.spec.display.dataset_note}"
        for column in board.columns
        for pool in column.pools.values()
        if pool.spec.display.dataset_note
    )
    return [*_failures(board), *board.notes, *notes]


def _failures(board: Board) -> list[str]:
    notes = []
    for column in board.columns:
        for row in board.rows:
            if row in column.pools and (failed := column.pools[row].failures):
                seeds = sorted({result.spec.seed for result in failed})
                which = f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
                error = " ".join((failed[0].error or "no error was recorded").split())
                short = error if len(error) <= 160 else error[:159] + "…"
                notes.append(f"Failed: {row.name} on {column.name}, {which}: {short}")
    if len(notes) > LISTED_FAILURES + 1:
        return [*notes[:LISTED_FAILURES], f"Runs failed in {len(notes) - LISTED_FAILURES} more cells."]
    return notes


class Legend:
    """Moves labels too long for a heading into numbered notes."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def shorten(self, label: str, longest: int) -> str:
        if len(label) <= longest:
            return label
        return f"settings {self._numbers.setdefault(label, len(self._numbers) + 1)}"

    def row(self, row: Row) -> str:
        name = f"{row.title} ({self.shorten(row.label, 24)})" if row.label else row.title
        return f"{name} (ceiling)" if row.ceiling else name

    def column(self, column: Column) -> str:
        return naming.join(self.shorten(column.label, 18), column.detail)

    @property
    def notes(self) -> list[str]:
        return [f"Settings {number}: {label}." for label, number in self._numbers.items()]


def lower(title: str) -> str:
    return title[0].lower() + title[1:]


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)
