"""A suite as a grid: one job for each method, variant and task, with its trials and its runs."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Planner, Run, check_size
from crowdbench.benchmark.runs.successive_halving import Trial, TuningIncomplete, halve
from crowdbench.benchmark.runs.tuning import candidates, make_trial, multiples, stored_trials, trial_execution
from crowdbench.benchmark.store.entries import Entry, Tuning
from crowdbench.core.settings.shared import REAL, TrainSettings
from crowdbench.core.settings.suites import TRACKS, Suite, SuiteTask
from crowdbench.core.util.errors import InputError, match_name, plain
from crowdbench.engine.config.dotted import SHARED, scope_of
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.plugins.registry import Method
from crowdbench.engine.training.search import Search


@dataclass(frozen=True, eq=False)
class SuiteJob:
    suite: Suite
    track: str
    task: SuiteTask
    method: Method
    planner: Planner
    crossed: Mapping[str, Any]
    """This variant's values of the crossed settings."""

    @property
    def is_tuned(self) -> bool:
        """A ceiling keeps its defaults in both tracks, since tuning it would need the truth."""
        return self.track == "tuned" and self.method.cls.role == "method"

    def _plan(self, settings: Mapping[str, Any]) -> Run:
        thinning = {"crowd.labels_per_item": self.suite.labels_per_item(self.task)}
        return self.planner.run(
            self.task.dataset, REAL, self.method, {**self.crossed, **settings, **thinning}
        )

    def _space(self, train: TrainSettings) -> dict[str, Search]:
        return {
            f"train.{name}": multiples(getattr(train, name), values)
            if form == "times"
            else getattr(Search, form)(*values)
            for name, forms in self.suite.search.items()
            for form, values in forms.items()
        }

    @cached_property
    def _candidates(self) -> list[dict[str, Any]]:
        return candidates(default := self._plan({}), self._space(default.spec.train), self.suite.trials)

    @cached_property
    def trials(self) -> list[Trial]:
        return [make_trial(settings, self._plan(settings), self.suite.folds) for settings in self._candidates]

    def runs(self, tuning: Tuning | None) -> list[Run]:
        """One for each seed, at the chosen settings or else the defaults."""
        first = self._plan(tuning.trials[tuning.chosen].settings if tuning else {})
        key = f"{self.method.name}.train.epochs"
        if key in self.planner.settings.chosen(self.task.dataset) | dict(self.crossed):
            # Tasks differ in their epochs. This is a variant even on those that have its number anyway.
            spec, epochs = first.spec, first.spec.training.epochs
            display = spec.display.model_copy(update={"changed": spec.display.changed | {key: epochs}})
            first = first.changed(method_train=spec.method_train | {"epochs": epochs}, display=display)
        return [first.changed(seed=seed, tag=self.suite.tag(self.track)) for seed in range(self.suite.seeds)]

    def stored_tuning(self, entries: Iterable[Entry], execution: Execution) -> Tuning | None:
        """The outcome of these very trials, if the results folder has them, or else an entry has it."""
        with suppress(TuningIncomplete):
            if (trial_execution(execution).out / self._plan({}).spec.folder.parent).is_dir() and isinstance(
                outcome := halve(self.trials, stored_trials([self.trials], execution)), Tuning
            ):
                return outcome
        ours = self.suite.name, self.method.name, self.method.version
        for about in (entry.about for entry in entries):
            tuning = about.tuning.get(self.task.name)
            if tuning and (about.suite, about.method, about.method_version) == ours and self.tried(tuning):
                return tuning
        return None

    def tried(self, tuning: Tuning) -> bool:
        """Whether the recorded trials are the ones that the protocol and the method's search space give."""
        return [trial.settings for trial in tuning.trials] == self._candidates


def _check_protocol(suite: Suite, track: str, grid: Grid) -> None:
    own = [*grid.settings, *grid.cross]
    fixed = sorted(grid.model_fields_set - {"methods", "datasets", "seeds", "settings", "cross"})
    if fixed := fixed + [name for name in own if plain(scope_of(name)) in SHARED]:
        raise InputError(
            f"The suite {suite.name} fixes its protocol, so it takes no {' or '.join(fixed)}. "
            f"To try other settings outside the suite, use --preset {suite.name}."
        )
    if own and track != "default":
        raise InputError(
            f"The tuned track chooses a method's settings itself. To vary {own[0]}, use --track default."
        )
    too_many = "seeds" in grid.model_fields_set and grid.seeds > suite.seeds
    if too_many or not all(isinstance(name, str) for name in grid.datasets):
        raise InputError(f"The suite {suite.name} has {suite.seeds} seeds, and data sets of its own.")


def suite_jobs(suite: Suite, track: str, grid: Grid) -> list[SuiteJob]:
    """The grid names the methods, and may narrow the data sets and set or cross the methods' own settings.

    A ceiling has no job on the data sets whose training truth is unknown.
    """
    _check_protocol(suite, track := match_name(track, TRACKS, "track"), grid)
    names = grid.datasets if "datasets" in grid.model_fields_set else suite.datasets
    datasets = [match_name(str(name), suite.datasets, f"data set of {suite.name}") for name in names]
    planner = Planner(grid.replace(datasets=datasets, preset=suite.name))
    check_size(len(suite.tasks) * suite.seeds * sum(map(planner.variants, planner.methods)))
    jobs = [
        SuiteJob(suite, track, task, method, planner, crossed)
        for task in suite.tasks
        for method in planner.methods
        if task.dataset in datasets and (method.cls.role == "method" or suite.members[task.dataset].truth)
        for crossed in planner.combinations(method)
    ]
    if not jobs:
        raise InputError("A ceiling needs the true labels of the training items, which these data sets lack.")
    return jobs
