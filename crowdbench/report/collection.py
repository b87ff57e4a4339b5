"""Reads results into the boards that tables and figures are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crowdbench.errors import InputError, match_name, plain
from crowdbench.report.boards import Board, main_boards
from crowdbench.report.sweep_boards import only_in_sweeps, sweep_boards
from crowdbench.store import Result, load_results, load_sweeps

DEFAULT_FOCUS = "ccc"


@dataclass(frozen=True)
class Collection:
    results: Sequence[Result]
    main: list[Board]
    sweeps: list[Board]

    def focus(self, name: str | None) -> str:
        """The method that a name or a title stands for."""
        if name is None:
            return DEFAULT_FOCUS
        specs = {result.spec.method: result.spec for result in self.results}
        titled = {plain(spec.display.method_title): method for method, spec in specs.items()}
        known = {**titled, **{plain(method): method for method in specs}}
        method = known.get(plain(name)) or match_name(name, sorted(specs), "method in these results")
        if specs[method].display.role == "ceiling":
            raise InputError(f"{method} is the ceiling, which is never ranked. Choose another focus.")
        return method


def collect(results: str | Path | Sequence[Result]) -> Collection:
    """From a results folder, with its sweeps; or from results in hand, which have none."""
    if isinstance(results, str | Path):
        found, sweeps = load_results(results), load_sweeps(results)
        if not found:
            raise InputError(f"{results} holds no results. Make some with `crowdbench run --out {results}`.")
    else:
        found, sweeps = list(results), []
        if not found:
            raise InputError("There are no results to show.")
    apart = only_in_sweeps(sweeps)
    main = main_boards(result for result in found if result.id not in apart)
    return Collection(found, main, sweep_boards(sweeps, found))
