"""One method on one task of a suite: its trials and its runs."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Run, plan_run
from crowdbench.benchmark.runs.successive_halving import Trial, TuningIncomplete, race
from crowdbench.benchmark.runs.tuning import make_trials, multiples, stored_trials
from crowdbench.benchmark.store.entries import Entry, Tuning
from crowdbench.core.settings.shared import TrainSettings
from crowdbench.core.settings.suites import Suite, SuiteTask
from crowdbench.core.util.errors import InputError, match_name
from crowdbench.engine.plugins.registry import Method, load_dataset_source
from crowdbench.engine.training.search import Search


@dataclass(frozen=True, eq=False)
class SuiteJob:
    suite: Suite
    track: str
    task: SuiteTask
    method: Method

    @property
    def is_tuned(self) -> bool:
        """A ceiling keeps its defaults in both tracks, since tuning it would need the truth."""
        return self.track == "tuned" and self.method.cls.role == "method"

    def _plan(self, settings: Mapping[str, Any]) -> Run:
        dataset, thinning = self.task.dataset, self.suite.sparse_labels if self.task.sparse else None
        chosen = {**settings, "crowd.labels_per_item": thinning}
        return plan_run(self.suite.name, dataset, load_dataset_source(dataset), self.method, chosen)

    def _space(self, train: TrainSettings) -> dict[str, Search]:
        return {
            f"train.{name}": multiples(getattr(train, name), values)
            if form == "times"
            else getattr(Search, form)(*values)
            for name, forms in self.suite.search.items()
            for form, values in forms.items()
        }

    @cached_property
    def trials(self) -> list[Trial]:
        return make_trials(self._plan, self._space, self.suite.trials, self.suite.folds)

    def runs(self, tuning: Tuning | None) -> list[Run]:
        """One for each seed, at the chosen settings or else the defaults."""
        first = self._plan(tuning.trials[tuning.chosen].settings if tuning else {})
        return [first.changed(seed=seed, tag=self.suite.tag(self.track)) for seed in range(self.suite.seeds)]

    def stored_tuning(self, entries: Iterable[Entry], execution: Execution) -> Tuning | None:
        """The outcome of these very trials, if the results folder has their race, or else an entry has it."""
        with suppress(TuningIncomplete):
            if isinstance(outcome := race(self.trials, stored_trials([self.trials], execution)), Tuning):
                return outcome
        ours = self.suite.name, self.method.name, self.method.version
        for about in (entry.about for entry in entries):
            tuning = about.tuning.get(self.task.name)
            if tuning and (about.suite, about.method, about.method_version) == ours and self.tried(tuning):
                return tuning
        return None

    def tried(self, tuning: Tuning) -> bool:
        """Whether the recorded trials are the ones that the protocol and the method's search space give."""
        return [trial.settings for trial in tuning.trials] == [trial.settings for trial in self.trials]


def contests(
    suite: Suite, track: str, methods: Sequence[Method], datasets: Sequence[str] = ()
) -> list[SuiteJob]:
    """Without a ceiling on the data sets whose training truth is unknown."""
    wanted = {
        match_name(name, suite.datasets, f"data set of {suite.name}") for name in datasets or suite.datasets
    }
    found = [
        SuiteJob(suite, track, task, method)
        for task in suite.tasks
        for method in methods
        if task.dataset in wanted and (method.cls.role == "method" or suite.members[task.dataset].truth)
    ]
    if not found:
        raise InputError("A ceiling needs the true labels of the training items, which these data sets lack.")
    return found
