"""Expands a grid into validated runs, without touching the data or the results."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from crowdbench.benchmark.store.spec import Display, RunSpec
from crowdbench.core.crowds.simulation.cases import PAPER_CASES, Cases, builtin_cases, parse_cases
from crowdbench.core.settings.shared import REAL
from crowdbench.core.settings.suites import SUITES
from crowdbench.core.util.errors import InputError, match_name, plain
from crowdbench.core.util.files import read_toml
from crowdbench.engine.config.dotted import SHARED, scope_of
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.config.method_names import find_methods
from crowdbench.engine.config.resolve import Resolved, Resolver, canonical_name, canonical_settings, resolve
from crowdbench.engine.features.dataset import DatasetSource
from crowdbench.engine.plugins.registry import Method, dataset_names, load_dataset_source

MOST_RUNS = 300_000
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    spec: RunSpec
    method: Method
    source: DatasetSource

    def changed(self, **fields: Any) -> "Run":
        if fields.get("fold") and (inputs := self.spec.data.inputs) in self.source.repeating_inputs:
            raise InputError(f"The {inputs} inputs repeat each item, so they cannot be cross-validated.")
        return replace(self, spec=RunSpec(**self.spec.model_dump() | fields))


def check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise InputError(
            f"That makes {runs:,} runs, and one command plans at most {MOST_RUNS:,}. Ask for fewer."
        )


def _first_run(
    preset: str,
    dataset: str,
    source: DatasetSource,
    method: Method,
    resolved: Resolved,
    changed: dict[str, Any],
) -> Run:
    spec = RunSpec(
        dataset=dataset,
        data_identity=source.identity(),
        case=REAL,
        method=method.name,
        method_version=method.version,
        unlabelled_identity=source.unlabelled_identity() if method.cls.uses_unlabelled else "",
        seed=0,
        display=Display(
            preset=preset,
            method_title=method.title,
            dataset_title=source.title or dataset,
            role=method.cls.role,
            own_learner=method.cls.own_learner,
            changed=changed,
            dataset_note=source.note,
            method_citation=method.cls.citation,
            dataset_citation=source.citation,
        ),
        **vars(resolved),
    )
    return Run(spec, method, source)


def plan_run(
    preset: str, dataset: str, source: DatasetSource, method: Method, chosen: Mapping[str, Any]
) -> Run:
    """Without a grid: the run on the data set's own crowd at seed 0. `chosen` has canonical names."""
    return _first_run(preset, dataset, source, method, *resolve(preset, dataset, source, method, chosen))


def _sources(datasets: tuple[str | DatasetSource, ...]) -> dict[str, DatasetSource]:
    sources: dict[str, DatasetSource] = {}
    for dataset in datasets:
        source = load_dataset_source(dataset) if isinstance(dataset, str) else dataset
        if isinstance(dataset, str) and ".py" not in dataset:
            name = match_name(dataset, dataset_names(), "data set")
        else:
            name = source.name or type(source).__name__.lower()
        if sources.setdefault(name, source).identity() != source.identity():
            raise InputError(f"Two different data sets are named '{name}'. Give each a name of its own.")
    return sources


def _cases(grid: Grid) -> Cases:
    own = parse_cases(grid.define_cases)
    known, chosen = builtin_cases() | own, Cases()
    for name in grid.cases or own or PAPER_CASES:
        if name.endswith(".toml"):
            chosen |= parse_cases(read_toml(Path(name)))
        elif (name := match_name(name, [*known, REAL], "case")) != REAL:
            chosen[name] = known[name]
    for name, groups in builtin_cases().items():
        if any(plain(mine) == plain(name) and chosen[mine] != groups for mine in chosen):
            raise InputError(f"{name} is a built-in case. Give your own definition another name.")
    return chosen


class Planner:
    """Checks a grid's names once, then expands it under any further settings."""

    def __init__(self, grid: Grid, devices: Sequence[str] = ()) -> None:
        if (suite := grid.tag.partition("/")[0]) in SUITES and "/" in grid.tag:
            raise InputError(
                f"The tag {grid.tag} is kept for the suite's own runs. Use --suite {suite}, or another tag."
            )
        self.grid, self.methods = grid, find_methods(grid.methods)
        self.sources, self.cases = _sources(grid.datasets), _cases(grid)
        for place in grid.settings_for:
            self._check_place(place)
        self.cross = dict(self._crossed(key, values) for key, values in grid.cross.items())
        self.settings = Resolver(grid, self.methods, devices)

    def canonical(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return canonical_settings(settings, self.methods)

    def _crossed(self, key: str, values: Sequence[Any]) -> tuple[str, list[Any]]:
        name = canonical_name(key, self.methods)
        if scope_of(name) not in {*SHARED, *(method.name for method in self.methods)}:
            raise InputError(f"To cross {name}, {scope_of(name)} must be among the methods.")
        return name, [self.canonical({name: value})[name] for value in values]

    def _cross_for(self, method: Method) -> dict[str, list[Any]]:
        return {key: values for key, values in self.cross.items() if scope_of(key) in (*SHARED, method.name)}

    def variants(self, method: Method) -> int:
        return math.prod(map(len, self._cross_for(method).values()))

    def combinations(self, method: Method) -> list[dict[str, Any]]:
        """Of the crossed settings that concern the method. Without any, one that is empty."""
        cross = self._cross_for(method)
        return [dict(zip(cross, values, strict=True)) for values in product(*cross.values())]

    def _check_place(self, place: str) -> None:
        dataset, _, case = place.partition("/")
        match_name(dataset, dict.fromkeys([*self.sources, *dataset_names()]), "data set in settings_for")
        if case:
            match_name(case, {REAL: (), **builtin_cases(), **self.cases}, "case in settings_for")

    @cached_property
    def _methods_for(self) -> dict[str, list[Method]]:
        return {name: list(self._usable(name, source)) for name, source in self.sources.items()}

    def _usable(self, dataset: str, source: DatasetSource) -> Iterator[Method]:
        if not source.real_crowd and not self.cases:
            raise InputError(
                f"{dataset} has no real crowd. Choose from the cases {', '.join(builtin_cases())}."
            )
        if not source.real_crowd and not source.has_true_labels:
            raise InputError(f"{dataset} has neither a crowd nor the true labels to simulate one.")
        for method in self.methods:
            if method.cls.role == "method" or source.has_true_labels:
                yield method
            elif len(self.methods) == 1:
                raise InputError(
                    f"{method.name} needs the true label of every training item, which {dataset} lacks."
                )
            else:
                log.warning("Left out %s: %s lacks true labels for its training items.", method.name, dataset)

    def columns(self) -> Iterator[tuple[str, str, Method]]:
        """Every (data set, case, method) of the grid."""
        for dataset, methods in self._methods_for.items():
            for case in [REAL] if self.sources[dataset].real_crowd else self.cases:
                for method in methods:
                    yield dataset, case, method

    def run(self, dataset: str, case: str, method: Method, extra: Mapping[str, Any]) -> Run:
        """The run at seed 0. `extra` has canonical names and overrides the grid's settings."""
        source, settings = self.sources[dataset], self.settings
        resolved = settings.resolve(dataset, source, method, extra, case)
        run = _first_run(settings.preset, dataset, source, method, *resolved)
        return run.changed(case=case, groups=self.cases.get(case, ()), tag=self.grid.tag)

    def folds(self) -> list[tuple[int, int]]:
        return [(index, self.grid.folds) for index in range(self.grid.folds)]

    def size(self) -> int:
        """How many runs the grid has at most, found without making them."""
        return self.grid.seeds * sum(
            self.variants(method) * (1 if self.sources[dataset].has_test_set else self.grid.folds)
            for dataset, _, method in self.columns()
        )

    def runs(self, extra: Mapping[str, Any] | None = None) -> list[Run]:
        """Seed by seed, so that a grid stopped halfway has whole tables of fewer seeds."""
        check_size(self.size())
        firsts = [
            self.run(dataset, case, method, crossed | dict(extra or {}))
            for dataset, case, method in self.columns()
            for crossed in self.combinations(method)
        ]
        return [
            first.changed(seed=seed, fold=fold)
            for seed in range(self.grid.seeds)
            for first in firsts
            for fold in ([None] if first.source.has_test_set else self.folds())
        ]
