"""Sorts runs into boards: the columns, rows and pools behind one table."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.published import paper_datasets
from crowdbench.benchmark.report.compare.scores import ACCURACY, CROSS_VALIDATED, HELD_OUT, Pool, Score, Seed
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.settings.shared import REAL
from crowdbench.core.util.wording import printable
from crowdbench.engine.plugins.lineup import BASELINE, PAPER_METHODS

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Value = bool | int | float | str | None

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Row:
    method: str
    label: str
    """What tells this row from the method's other rows."""
    title: str = field(compare=False)
    ceiling: bool = field(compare=False)

    @property
    def name(self) -> str:
        return f"{self.title} ({self.label})" if self.label else self.title


@dataclass(eq=False)
class Column:
    results: Sequence[Result]
    """All with one `column_id`."""
    group: str
    heading: str
    label: str = ""
    """What tells this column from others with its heading."""
    value: Value = None
    """In a sweep, the axis's value."""
    detail: str = ""
    pools: dict[Row, Pool] = field(default_factory=dict)

    @property
    def spec(self) -> RunSpec:
        return self.results[0].spec

    @property
    def name(self) -> str:
        name = f"{self.group} {self.heading}".strip()
        return f"{name} ({self.label})" if self.label else name

    @cached_property
    def seeds(self) -> set[int]:
        """The seeds that any method has tried here, and so every method is expected to have."""
        return {result.spec.seed for result in self.results}

    @cached_property
    def mixes_inputs(self) -> bool:
        return len({result.inputs_fingerprint for result in self.results} - {None}) > 1

    def values(self, row: Row, score: Score, metric: str) -> dict[tuple[object, ...], float]:
        """Each of the row's finished seeds' scores, by the crowd that it was trained on."""
        values = {seed.crowd: seed.value(score, metric) for seed in self.seeds_of(row)}
        return {crowd: value for crowd, value in values.items() if value is not None}

    def seeds_of(self, row: Row) -> list[Seed]:
        return self.pools[row].seeds if row in self.pools else []

    def relative_cost(self, row: Row, any_machine: bool = False) -> float | None:
        """Training time over the baseline's, on the seeds with the same crowd, hardware and threads."""
        baselines = sorted((other for other in self.pools if other.method == BASELINE), key=lambda r: r.label)
        pairs = [
            (own.seconds, theirs.seconds)
            for theirs in (self.seeds_of(baselines[0]) if baselines else ())
            for own in self.seeds_of(row)
            if own.crowd == theirs.crowd and own.seconds > 0 and theirs.seconds > 0
            if any_machine or (own.machine and own.machine == theirs.machine)
        ]
        return sum(own for own, _ in pairs) / sum(theirs for _, theirs in pairs) if pairs else None


@dataclass
class Board:
    title: str
    score: Score
    """Accuracy, or an agreement where there is no test set."""
    columns: list[Column]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    """Advice on commands, which has no place in a paper."""
    axis: str = ""
    swept: Collection[str] = ()
    """In a sweep, the setting that the axis names, which captions do not list as changed."""
    subject: str = ""
    """In a sweep, the crowd and settings that it was run on."""
    suite: bool = False
    """Whether its columns are the tasks of one of the suite's tracks."""

    @property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if not row.ceiling]

    @property
    def baseline_title(self) -> str:
        return next((row.title for row in self.rows if row.method == BASELINE), BASELINE)


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def natural(text: str) -> list[tuple[float, str]]:
    """A sort key that puts `groups=5` before `groups=30`."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", text)
    return [(float(part), "") if index % 2 else (0, part) for index, part in enumerate(parts)]


def distinct(results: Iterable[Result]) -> list[Result]:
    """Each run once, finished if it ever was, in an order that does not depend on the order given."""
    ordered = sorted(results, key=lambda result: (result.spec.seed, result.id, result.status == "finished"))
    return list({result.id: result for result in ordered}.values())


def score_of(results: Sequence[Result]) -> Score:
    """What the runs of one column are compared by."""
    if results[0].spec.fold:
        return CROSS_VALIDATED
    finished = [result for result in results if result.status == "finished"]
    return HELD_OUT if finished and not any("accuracy" in run.curve for run in finished) else ACCURACY


def place(spec: RunSpec) -> tuple[object, ...]:
    """A sort key for data sets and cases: the paper's first, and in its order."""
    known = [*paper_datasets(), spec.dataset].index(spec.dataset)
    return known, spec.dataset, not spec.case.startswith("IND-"), natural(spec.case)


def main_boards(results: Iterable[Result]) -> list[Board]:
    """One board for each tag, kind of crowd and kind of score."""
    by_column = group_by(distinct(results), lambda result: result.spec.column_id).values()
    kinds = group_by(by_column, lambda runs: (runs[0].spec.tag, runs[0].spec.case == REAL, score_of(runs)))
    boards = []
    for tag, real, score in sorted(kinds, key=lambda kind: (kind[0], kind[2].name, kind[1])):
        members = sorted(kinds[tag, real, score], key=lambda runs: place(runs[0].spec))
        titles = titles_of([runs[0].spec for runs in members], "dataset")
        columns = [
            Column(runs, *(("", title) if real else (title, runs[0].spec.case)))
            for runs, title in zip(members, titles, strict=True)
        ]
        title = naming.join("Real crowds" if real else "Simulated crowds", tag)
        boards.append(make_board(title, score, columns))
    return boards


def make_board(
    title: str,
    score: Score,
    columns: Sequence[Column],
    axis: str = "",
    swept: Collection[str] = (),
    swept_own: Callable[[str], Collection[str]] = lambda method: (),
) -> Board:
    """Label the columns and fill them. `swept_own` gives a method's settings that change along the axis."""
    board = Board(title, score, [], [], axis=axis, swept=swept)
    for alike in group_by(columns, lambda column: (column.group, column.heading)).values():
        for column, label in zip(alike, naming.label_columns([c.spec for c in alike]), strict=True):
            column.label = label
        board.columns += sorted(alike, key=lambda c: (bool(naming.shared_changes(c.spec)), natural(c.label)))

    cells = [
        (column, Pool(runs))
        for column in board.columns
        for runs in group_by(column.results, lambda result: result.spec.variant_id).values()
    ]
    methods = group_by(cells, lambda cell: cell[1].spec.method)
    titles = titles_of([own[0][1].spec for own in methods.values()], "method")
    for (method, own), method_title in zip(methods.items(), titles, strict=True):
        labels = _label_curves(own, swept_own(method)) if axis else _label_rows(own)
        for (column, pool), label in zip(own, labels, strict=True):
            row = Row(method, label, method_title, pool.spec.display.role == "ceiling")
            if row in column.pools:
                # Two variants that no setting's value tells apart, such as 1 and "1".
                row = Row(method, naming.join(label, pool.spec.variant_id), row.title, row.ceiling)
            column.pools[row] = pool
        board.notes += [] if axis else _unlabelled_differences(method_title, own, labels)
    board.rows = sorted({row for column in board.columns for row in column.pools}, key=_row_order)

    for column in board.columns:
        if column.mixes_inputs:
            warning = (
                f"{column.name} mixes runs whose data files differ, so its scores may not be comparable."
            )
            board.notes.append(warning)
            log.warning("%s", printable(warning))
    return board


def titles_of(specs: Sequence[RunSpec], kind: str) -> list[str]:
    """One title for each name, extended by the name where two names share it."""
    titles = {getattr(spec, kind): getattr(spec.display, f"{kind}_title") for spec in reversed(specs)}
    shared = {title for title in titles.values() if list(titles.values()).count(title) > 1}
    names = [getattr(spec, kind) for spec in specs]
    return [f"{titles[name]} [{name}]" if titles[name] in shared else titles[name] for name in names]


def _row_order(row: Row) -> tuple[object, ...]:
    return row.ceiling, [*PAPER_METHODS, row.method].index(row.method), row.method, natural(row.label)


def _typed(spec: RunSpec, ignore: Collection[str] = ()) -> str:
    # Tuned settings differ on every data set by design; the tag in the title already says so.
    return "" if spec.tag else naming.write_settings(naming.own_changes(spec, ignore))


def _label_rows(cells: Sequence[tuple[Column, Pool]]) -> list[str]:
    """A method is one row, unless some column holds two of its variants."""
    specs = [pool.spec for _, pool in cells]
    labels = [_typed(spec) for spec in specs]
    rivals = group_by(range(len(cells)), lambda index: cells[index][0]).values()
    if len(rivals) == len(cells):
        return labels if len(set(labels)) == 1 else [""] * len(cells)
    if len({spec.method_version for spec in specs}) > 1:
        labels = [naming.join(_typed(spec), f"version {spec.method_version}") for spec in specs]
    for indices in rivals:
        settings = [naming.variant_settings(specs[index]) for index in indices]
        for index, label in zip(
            indices, naming.tell_apart([labels[i] for i in indices], settings), strict=True
        ):
            labels[index] = label
    return labels


def _label_curves(cells: Sequence[tuple[Column, Pool]], swept: Collection[str]) -> list[str]:
    """In a sweep, a row is a curve: along it nothing may change but the axis."""
    settings = [naming.without(naming.variant_settings(pool.spec), swept) for _, pool in cells]
    curves = list(group_by(range(len(cells)), lambda index: naming.write_settings(settings[index])).values())
    typed = [_typed(cells[indices[0]][1].spec, swept) for indices in curves]
    labels = naming.tell_apart(typed, [settings[indices[0]] for indices in curves])
    by_cell = {index: label for indices, label in zip(curves, labels, strict=True) for index in indices}
    return [by_cell[index] for index in range(len(cells))]


def _unlabelled_differences(title: str, cells: Sequence[tuple[Column, Pool]], labels: list[str]) -> list[str]:
    """Notes on a single row whose cells differ by more than the preset makes them."""
    if len({column for column, _ in cells}) < len(cells):
        return []
    versions = len({pool.spec.method_version for _, pool in cells}) > 1

    def difference(cell: tuple[Column, Pool]) -> str:
        spec = cell[1].spec
        return naming.join("" if labels[0] else _typed(spec), f"version {spec.method_version}" * versions)

    return [
        f"{title} has {text} on {', '.join(column.name for column, _ in members)}."
        for text, members in group_by(cells, difference).items()
        if text
    ]
