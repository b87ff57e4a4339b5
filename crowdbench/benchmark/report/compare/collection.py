"""Reads and filters results, and sorts them into the boards that tables and figures are made from."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import pandas as pd

from crowdbench.benchmark.report.compare.boards import Board, in_column, main_boards, make_board
from crowdbench.benchmark.report.compare.entrants import parse_tag, with_tasks
from crowdbench.benchmark.report.compare.frame import tabulate
from crowdbench.benchmark.report.compare.scores import ACCURACY
from crowdbench.benchmark.report.compare.sweep_boards import only_in_sweeps, sweep_boards
from crowdbench.benchmark.report.compare.versions import choose_variants, newest
from crowdbench.benchmark.store import results as store
from crowdbench.benchmark.store.records import Result, Sweep
from crowdbench.core.settings.suites import load_suite
from crowdbench.core.util.errors import InputError, match_name, plain
from crowdbench.core.util.wording import split_commas
from crowdbench.engine.plugins.lineup import FOCUS, PAPER_METHODS

Results = str | Path | Sequence[Result]


@dataclass
class Collection:
    runs: pd.DataFrame
    """Each chosen run once. Those of a suite have their `task`, and a `breach` if they are off protocol."""
    copies: Sequence[Result]
    """The chosen runs as the user gave them, with older versions and every copy of a run."""
    sweep_files: Sequence[Sweep]
    hidden: Iterable[str]
    """The runs that were found, whether chosen or not."""
    hints: dict[tuple[str, str], str]
    """By tag and method, of the older versions that are left out."""

    @property
    def on_protocol(self) -> "pd.Series[bool]":
        return self.runs["task"].notna() & (self.runs["breach"] == "")

    @property
    def tracks(self) -> list[str]:
        """The tags of the suites' tracks that have runs."""
        return sorted(set(self.runs["tag"][self.on_protocol]))

    @cached_property
    def main(self) -> list[Board]:
        boards = main_boards(
            self.runs[~self.on_protocol & ~self.runs["run"].isin(only_in_sweeps(self.sweep_files))]
        )
        for board in boards:
            board.title += ", off protocol" * bool(parse_tag(board.columns[0].spec.tag))
        return self._with_hints(boards)

    @cached_property
    def suite(self) -> list[Board]:
        """A board for each track, with a column for each task."""
        boards = []
        for tag, runs in self.runs[self.on_protocol].groupby("tag"):
            by_task = dict(list(runs.groupby("task")))
            columns = [
                in_column(
                    own, own["spec"].iloc[0].display.dataset_title, "sparse" if task.sparse else "all labels"
                )
                for task in load_suite(str(tag).partition("/")[0]).tasks
                if (own := by_task.get(task.name)) is not None
            ]
            boards.append(replace(make_board(f"Tasks of {tag}", ACCURACY, columns), suite=True))
        return self._with_hints(boards)

    @cached_property
    def sweeps(self) -> list[Board]:
        return self._with_hints(sweep_boards(self.sweep_files, self.runs, self.hidden))

    def _with_hints(self, boards: list[Board]) -> list[Board]:
        for board in boards:
            shown = {(board.columns[0].spec.tag, row.method) for row in board.rows}
            board.hints += [hint for key, hint in self.hints.items() if key in shown]
        return boards

    def focus(self, name: str | None) -> str:
        return FOCUS if name is None else match_focus(name, self.runs)

    def sweeps_of(self, axis: str) -> list[Board]:
        if not self.sweeps:
            raise InputError(f"These runs are in no sweep, of {axis} or of any other axis.")
        axis = match_name(axis, sorted({board.axis for board in self.sweeps}), "axis")
        return [board for board in self.sweeps if board.axis == axis]


def match_focus(name: str, runs: pd.DataFrame) -> str:
    """The method that a name or a title stands for."""
    method = _match(name, runs, "method")
    if runs["ceiling"][runs["method"] == method].all():
        raise InputError(f"{method} is the ceiling, which is never ranked. Choose another focus.")
    return method


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Thousands of loaded runs are millions of objects, which the garbage collector would search again and again."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def read_copies(results: Results) -> list[Result]:
    return store.load_copies(results) if isinstance(results, str | Path) else list(results)


def collect(
    results: Results,
    methods: Sequence[str] | None = (),
    datasets: Sequence[str] | None = (),
    cases: Sequence[str] | None = (),
    tag: str | None = None,
    versions: str = "newest",
    where: Sequence[str] | None = None,
    with_reference: bool = False,
) -> Collection:
    """From a results folder, with its sweeps; or from results in hand, which have none.

    A track's reference entries join them if `tag` is that track's, or `with_reference` where they have its runs.
    """
    copies = read_copies(results)
    tags = {run.spec.tag for run in copies} if with_reference else {tag or ""}
    tracks = filter(None, map(parse_tag, sorted(tags)))
    reference = [run for suite, track in tracks for run in store.reference_results(suite.name, track)]
    shipped = {run.id for run in reference}
    own = store.merge_results(run for run in copies if run.id not in shipped)
    runs = found = pd.concat([tabulate(reference, reference=True), tabulate(own)], ignore_index=True)
    if found.empty:
        advice = f"{results} holds no results. Make some with `crowdbench run --out {results}`."
        raise InputError(advice if isinstance(results, str | Path) else "There are no results to show.")

    if datasets := split_commas(datasets):
        runs = runs[runs["dataset"].isin([_match(name, found, "dataset") for name in datasets])]
    if (methods := split_commas(methods)) and "all" not in map(plain, methods):
        wanted = [_match(name, found, "method") for name in methods if plain(name) != "paper"]
        runs = runs[
            runs["method"].isin([*wanted, *(PAPER_METHODS if "paper" in map(plain, methods) else ())])
        ]
    if runs.empty:
        raise InputError("No run has both one of these methods and one of these data sets.")
    if cases := split_commas(cases):
        known = sorted(set(runs["case"]))
        runs = runs[runs["case"].isin([n if n in known else match_name(n, known, "case") for n in cases])]
    if tag is not None:
        written = runs["tag"].replace("", "none")
        runs = runs[written == match_name(tag or "none", sorted(set(written)), "tag")]

    runs = choose_variants(runs, where)
    chosen = set(runs["run"])
    runs, older = newest(runs, versions)
    sweeps = store.load_sweeps(results) if isinstance(results, str | Path) else []
    return Collection(
        with_tasks(runs), [run for run in copies if run.id in chosen], sweeps, found["run"], older
    )


def _match(name: str, runs: pd.DataFrame, kind: Literal["method", "dataset"]) -> str:
    """The method or data set among the runs that a name or a title stands for."""
    specs = runs.drop_duplicates(kind)["spec"].iloc[::-1]  # The reference entries come first, and so win.
    titles: dict[str, str] = {getattr(spec, kind): getattr(spec.display, f"{kind}_title") for spec in specs}
    known = {plain(title): own for own, title in titles.items()} | {plain(own): own for own in titles}
    noun = "method" if kind == "method" else "data set"
    return name if name in titles else known.get(plain(name)) or match_name(name, sorted(titles), noun)
