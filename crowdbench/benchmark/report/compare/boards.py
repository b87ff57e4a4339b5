"""Sorts runs into boards. A board gives each run the row and the column that it has in one table."""

import logging
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from crowdbench.benchmark.report.compare import naming, stats
from crowdbench.benchmark.report.compare.frame import merge_folds, time_ratios
from crowdbench.benchmark.report.compare.naming import group_by, natural
from crowdbench.benchmark.report.compare.published import paper_datasets
from crowdbench.benchmark.report.compare.scores import ACCURACY, CROSS_VALIDATED, HELD_OUT, Score
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.settings.shared import REAL
from crowdbench.core.util.wording import printable
from crowdbench.engine.plugins.lineup import BASELINE, PAPER_METHODS

Value = bool | int | float | str | None
OWN_LEARNER = "‡"
LOCAL = "local"
"""Labels the runs that take a reference entry's name and version, and are not its runs."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Row:
    method: str
    label: str
    """What tells this row from the method's other rows."""
    title: str = field(compare=False)
    ceiling: bool = field(default=False, compare=False)
    own_learner: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, spec: RunSpec, label: str, title: str) -> "Row":
        return cls(spec.method, label, title, spec.display.role == "ceiling", spec.display.own_learner)

    @property
    def name(self) -> str:
        return f"{self.title} ({self.label})" if self.label else self.title

    @property
    def heading(self) -> str:
        """The name with its marks, as tables and figures show it."""
        return self.name + " (ceiling)" * self.ceiling + f" {OWN_LEARNER}" * self.own_learner


@dataclass(eq=False)
class Column:
    """Runs with one `column_id`."""

    spec: RunSpec
    """Of any one of them."""
    seeds: int
    """How many seeds any method has tried here, and so every method is expected to have."""
    group: str
    heading: str
    label: str = ""
    """What tells this column from others with its heading."""
    value: Value = None
    """In a sweep, the axis's value."""
    detail: str = ""

    @property
    def name(self) -> str:
        name = f"{self.group} {self.heading}".strip()
        return f"{name} ({self.label})" if self.label else name


def in_column(runs: pd.DataFrame, group: str, heading: str, **details: Any) -> pd.DataFrame:
    column = Column(runs["spec"].iloc[0], runs["seed"].nunique(), group, heading, **details)
    return runs.assign(column=pd.Series(column, runs.index, object))


@dataclass
class Board:
    title: str
    score: Score
    """Accuracy, or an agreement where there is no test set."""
    runs: pd.DataFrame
    """A line for each seed, with its `row` and `column`. The lines of one cell differ only in the seed."""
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
    """Whether its columns are the tasks of one of a suite's tracks."""
    marked: str | None = None
    """The method that figures pick out."""

    @property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if not row.ceiling]

    @property
    def baseline_title(self) -> str:
        return next((row.title for row in self.rows if row.method == BASELINE), BASELINE)

    @cached_property
    def specs(self) -> dict[tuple[Row, Column], RunSpec]:
        """One run's settings for each cell that has runs."""
        first = self.runs.drop_duplicates(["row", "column"])
        return dict(zip(zip(first["row"], first["column"], strict=True), first["spec"], strict=True))

    def changes(self, column: Column) -> str:
        """The shared settings in which the column differs from its preset."""
        return naming.write_settings(naming.shared_changes(column.spec, self.swept))

    def only(self, rows: Sequence[Row] = (), columns: Sequence[Column] = ()) -> "Board":
        """The part that has runs in these rows and columns. Either may be left out, for all."""
        runs = self.runs
        runs = runs[runs["row"].isin(rows or self.rows) & runs["column"].isin(columns or self.columns)]
        present = {*runs["row"], *runs["column"]}
        kept = [row for row in self.rows if row in present]
        return replace(self, runs=runs, rows=kept, columns=[one for one in self.columns if one in present])

    def scored(self, score: Score, metric: str) -> pd.DataFrame:
        """The seeds that have this score, which is their `value`."""
        return self.runs.assign(value=score.of(self.runs, metric)).dropna(subset="value")

    def summary(self, score: Score, metric: str = "last") -> pd.DataFrame:
        """A line for each cell that has runs. A score without a curve is a column of the runs.

        Beside `mean`, `std` and `n`, it counts the `seeds` of the column, and the cell's `finished` and `failed`
        ones. `merit` is the mean as printed, with higher better, so that ties and margins agree with the page.
        """
        values = score.of(self.runs, metric) if score.curve else self.runs[score.name]
        cells = stats.summarise(self.runs.assign(value=values), totals=["finished", "failed"])
        cells["seeds"] = [column.seeds for _, column in cells.index]
        means = zip(cells.index, cells["mean"], strict=True)
        cells["merit"] = [
            math.nan if row.ceiling else score.sign * round(mean, score.digits) for (row, _), mean in means
        ]
        rivals = cells.groupby(level="column", sort=False)["merit"]
        contested = (rivals.transform("count") > 1) & bool(score.sign)
        return cells.assign(rank=rivals.rank("min", ascending=False).where(contested))

    def costs(self, same_machine: bool = True) -> "pd.Series[float]":
        """By row and column, training time over the baseline's."""
        baseline = self.runs[self.runs["method"] == BASELINE]
        # Where it has variants, the first counts.
        order = baseline["row"].map(self.rows.index)
        first = order == order.groupby(baseline["column"], sort=False).transform("min")
        return time_ratios(self.runs, baseline[first], same_machine)


def score_of(runs: pd.DataFrame) -> Score:
    """What the runs of one column are compared by."""
    if runs["spec"].iloc[0].fold:
        return CROSS_VALIDATED
    tested = ["accuracy" in curves for curves in runs["curves"] if curves]
    return HELD_OUT if tested and not any(tested) else ACCURACY


def paper_order(spec: RunSpec) -> tuple[object, ...]:
    """A sort key for data sets and cases: the paper's first, and in its order."""
    known = [*paper_datasets(), spec.dataset].index(spec.dataset)
    return known, spec.dataset, not spec.case.startswith("IND-"), natural(spec.case)


def main_boards(runs: pd.DataFrame) -> list[Board]:
    """One board for each tag, kind of crowd and kind of score."""
    by_column = [own for _, own in runs.groupby("column_id", sort=False)]
    by_column.sort(key=lambda own: paper_order(own["spec"].iloc[0]))
    kinds = group_by(by_column, lambda own: (own["tag"].iloc[0], own["case"].iloc[0] == REAL, score_of(own)))
    boards = []
    for tag, real, score in sorted(kinds, key=lambda kind: (kind[0], kind[2].name, kind[1])):
        titles, columns = naming.titles(pd.concat(kinds[tag, real, score]), "dataset"), []
        for own in kinds[tag, real, score]:
            title, case = titles[own["dataset"].iloc[0]], own["case"].iloc[0]
            columns.append(in_column(own, "", title) if real else in_column(own, title, case))
        title = naming.join("Real crowds" if real else "Simulated crowds", tag)
        boards.append(make_board(title, score, columns))
    return boards


def make_board(
    title: str,
    score: Score,
    columns: Sequence[pd.DataFrame],
    swept_own: Callable[[str], Collection[str]] | None = None,
) -> Board:
    """From the runs of each column. In a sweep, `swept_own` gives a method's settings that follow the axis."""
    board = Board(title, score, merge_folds(pd.concat(columns, ignore_index=True)), [], [])
    for alike in group_by(
        (own["column"].iloc[0] for own in columns), lambda c: (c.group, c.heading)
    ).values():
        for column, label in zip(alike, naming.label_columns([c.spec for c in alike]), strict=True):
            column.label = label
        board.columns += sorted(alike, key=lambda c: (bool(naming.shared_changes(c.spec)), natural(c.label)))

    cells = board.runs.drop_duplicates(["column", "variant_id"])
    cells = cells.sort_values("column", key=lambda own: own.map(board.columns.index), kind="stable")
    titles = naming.titles(cells, "method")
    rows: dict[tuple[Column, str], Row] = {}
    for method, own in cells.groupby("method", sort=False):
        name, taken = titles[str(method)], set()
        labels = _label_curves(list(own["spec"]), swept_own(str(method))) if swept_own else _label_rows(own)
        for column, spec, label in zip(own["column"], own["spec"], labels, strict=True):
            # Two variants may have settings that print the same, such as 1 and "1".
            unique = naming.join(label, spec.variant_id * ((column, label) in taken))
            rows[column, spec.variant_id] = Row.of(spec, unique, name)
            taken.add((column, label))
        board.notes += [] if swept_own else _unlabelled_differences(name, own, labels)
    keys = zip(board.runs["column"], board.runs["variant_id"], strict=True)
    board.runs["row"] = pd.Series([rows[key] for key in keys], board.runs.index, object)
    board.rows = sorted(set(rows.values()), key=_row_order)

    for column in mixed_inputs(board.runs):
        board.notes.append(
            f"{column.name} mixes runs whose data files differ, so they may not be comparable."
        )
        log.warning("%s", printable(board.notes[-1]))
    return board


def mixed_inputs(runs: pd.DataFrame) -> list[Any]:
    """The columns whose runs loaded different data files."""
    kinds = runs[runs["inputs"] != ""].groupby("column", sort=False)["inputs"].nunique()
    return list(kinds.index[kinds > 1])


def split_gaps(board: Board, focus: str) -> tuple[Board, Board | None]:
    """The board without the methods that lack most columns; and all methods on the columns that those have."""
    have = board.runs.groupby("row", sort=False)["column"].nunique().to_dict()
    scarce = [row for row in board.ranked if row.method != focus and 2 * have[row] < len(board.columns)]
    if board.axis or not scarce or len(board.ranked) - len(scarce) < 2:
        return board, None
    main = board.only(rows=[row for row in board.rows if row not in scarce])
    note = f"Bold and M.I. leave out {', '.join(row.name for row in scarce)}, for lack of most columns."
    hint = "Such methods have a table further down, and `--methods all` puts them here."
    wider = board.only(columns=board.only(rows=scarce).columns)
    wider.title += ", with the methods that lack most columns"
    return replace(main, notes=[*board.notes, note], hints=[hint, *board.hints]), wider


def _row_order(row: Row) -> tuple[object, ...]:
    return row.ceiling, [*PAPER_METHODS, row.method].index(row.method), row.method, natural(row.label)


def _label_rows(cells: pd.DataFrame) -> list[str]:
    """A method is one row, unless some column holds two of its variants."""
    specs = list(cells["spec"])
    labels = [naming.own_changes(spec) for spec in specs]
    if cells["column"].is_unique:
        return labels if len(set(labels)) == 1 else [""] * len(cells)
    if cells["version"].nunique() > 1:
        labels = [naming.join(own, f"version {v}") for own, v in zip(labels, cells["version"], strict=True)]
    elif cells["reference"].any():
        labels = [
            own or LOCAL * (not shipped) for own, shipped in zip(labels, cells["reference"], strict=True)
        ]
    for indices in group_by(range(len(cells)), list(cells["column"]).__getitem__).values():
        settings = [naming.variant_settings(specs[index]) for index in indices]
        apart = naming.tell_apart([labels[index] for index in indices], settings)
        for index, label in zip(indices, apart, strict=True):
            labels[index] = label
    return labels


def _label_curves(specs: Sequence[RunSpec], swept: Collection[str]) -> list[str]:
    """In a sweep, a row is a curve: along it nothing may change but the axis."""
    settings = [naming.without(naming.variant_settings(spec), swept) for spec in specs]
    curves = [naming.write_settings(own) for own in settings]
    first = [curves.index(curve) for curve in dict.fromkeys(curves)]
    typed = [naming.own_changes(specs[index], swept) for index in first]
    labels = naming.tell_apart(typed, [settings[index] for index in first])
    return [labels[first.index(curves.index(curve))] for curve in curves]


def _unlabelled_differences(title: str, cells: pd.DataFrame, labels: list[str]) -> list[str]:
    """Notes on a single row whose cells differ by more than the preset makes them."""
    if not cells["column"].is_unique:
        return []
    versions = cells["version"].nunique() > 1

    def difference(cell: tuple[Column, RunSpec]) -> str:
        typed = "" if labels[0] else naming.own_changes(cell[1])
        return naming.join(typed, f"version {cell[1].method_version}" * versions)

    return [
        f"{title} has {text} on {', '.join(column.name for column, _ in members)}."
        for text, members in group_by(zip(cells["column"], cells["spec"], strict=True), difference).items()
        if text
    ]
