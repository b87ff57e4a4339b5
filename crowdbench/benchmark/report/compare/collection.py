"""Reads results into the boards that tables and figures are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from crowdbench.benchmark.report.compare.boards import Board
from crowdbench.benchmark.report.compare.entrants import track_of
from crowdbench.benchmark.report.compare.sweep_boards import only_in_sweeps, sweep_boards
from crowdbench.benchmark.report.compare.task_boards import split_boards
from crowdbench.benchmark.report.compare.versions import choose_variants, newest
from crowdbench.benchmark.store import results as store
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import load_copies, load_sweeps, merge_results
from crowdbench.core.settings.suites import load_suite
from crowdbench.core.util.errors import InputError, match_name, plain
from crowdbench.engine.plugins.lineup import FOCUS, PAPER_METHODS


@dataclass(frozen=True)
class Collection:
    results: Sequence[Result]
    main: list[Board]
    suite: list[Board]
    """A board of tasks for each of the suite's tracks."""
    sweeps: list[Board]
    own: Sequence[Result]
    reference: Sequence[Result]
    """The results, by where they came from. Older versions and all copies of a run are among them."""
    hints: list[str]
    """Of the older versions that the boards leave out."""

    def focus(self, name: str | None) -> str:
        return FOCUS if name is None else match_focus(name, self.results)

    def sweeps_of(self, axis: str) -> list[Board]:
        if not self.sweeps:
            raise InputError(f"These runs are in no sweep, of {axis} or of any other axis.")
        axis = match_name(axis, sorted({board.axis for board in self.sweeps}), "axis")
        return [board for board in self.sweeps if board.axis == axis]


def match_focus(name: str, results: Sequence[Result]) -> str:
    """The method that a name or a title stands for."""
    method = _match(name, results, "method")
    if any(r.spec.method == method and r.spec.display.role == "ceiling" for r in results):
        raise InputError(f"{method} is the ceiling, which is never ranked. Choose another focus.")
    return method


def names_in(given: Sequence[str]) -> list[str]:
    """A list of names, which may also be written as one string with commas."""
    return [name for name in (given.split(",") if isinstance(given, str) else given) if name.strip()]


def collect(
    results: str | Path | Sequence[Result],
    methods: Sequence[str] = (),
    datasets: Sequence[str] = (),
    cases: Sequence[str] = (),
    tag: str | None = None,
    versions: str = "newest",
    where: Sequence[str] | None = None,
    with_reference: bool = False,
) -> Collection:
    """From a results folder, with its sweeps; or from results in hand, which have none.

    The suite's reference entries join them if `tag` is a track's, or `with_reference` where they have its runs.
    """
    stored = isinstance(results, str | Path)
    copies = load_copies(results) if isinstance(results, str | Path) else list(results)
    own = merge_results(copies) if stored else copies
    sweeps = load_sweeps(results) if isinstance(results, str | Path) else []
    tags = {run.spec.tag for run in own} if with_reference else {tag or ""}
    reference = store.reference_results() if any(track_of(load_suite(), t) for t in tags) else []
    found = [*reference, *own]
    if not found:
        advice = f"{results} holds no results. Make some with `crowdbench run --out {results}`."
        raise InputError(advice if stored else "There are no results to show.")

    kept, methods, datasets = found, names_in(methods), names_in(datasets)
    if datasets:
        wanted = {_match(name, found, "dataset") for name in datasets}
        kept = [result for result in kept if result.spec.dataset in wanted]
    if methods and "all" not in map(plain, methods):
        wanted = {_match(name, found, "method") for name in methods if plain(name) != "paper"}
        wanted.update(PAPER_METHODS if "paper" in map(plain, methods) else ())
        kept = [result for result in kept if result.spec.method in wanted]
    if not kept:
        raise InputError("No run has both one of these methods and one of these data sets.")
    if cases := names_in(cases):
        known = sorted({result.spec.case for result in kept})
        wanted = {name if name in known else match_name(name, known, "case") for name in cases}
        kept = [result for result in kept if result.spec.case in wanted]
    if tag is not None:
        tag = match_name(tag or "none", sorted({result.spec.tag or "none" for result in kept}), "tag")
        kept = [result for result in kept if (result.spec.tag or "none") == tag]

    kept = choose_variants(kept, where)
    ids, apart = {result.id for result in kept}, only_in_sweeps(sweeps)
    kept, older = newest(merge_results(kept) if reference else kept, versions)
    main, suite = split_boards(result for result in kept if result.id not in apart)
    swept = sweep_boards(sweeps, kept, (result.id for result in found))
    for board in main + suite + swept:
        board.hints += [
            hint
            for (tag, method), hint in older.items()
            if tag == board.columns[0].spec.tag and any(row.method == method for row in board.rows)
        ]
    own, reference = ([result for result in runs if result.id in ids] for runs in (copies, reference))
    return Collection(kept, main, suite, swept, own, reference, list(older.values()))


def _match(name: str, results: Sequence[Result], kind: Literal["method", "dataset"]) -> str:
    """The method or data set among the results that a name or a title stands for."""
    titles = {getattr(r.spec, kind): getattr(r.spec.display, f"{kind}_title") for r in results}
    known: dict[str, str] = {plain(title): own for own, title in titles.items()}
    known.update({plain(own): own for own in titles})
    noun = "method" if kind == "method" else "data set"
    return name if name in titles else known.get(plain(name)) or match_name(name, sorted(titles), noun)
