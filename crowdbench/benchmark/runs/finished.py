"""Which planned runs need no training, because the results folder or an entry holds them."""

import logging
from collections.abc import Iterable, Sequence

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.store.entries import About, Entry
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import load_entries, load_result, loose_results, reference_entries
from crowdbench.core.records import RESULT
from crowdbench.core.util.files import data_folder
from crowdbench.core.util.wording import counted
from crowdbench.engine.features.kinds import KINDS
from crowdbench.engine.features.revisions import PINNED
from crowdbench.engine.plugins.registry import DATASETS, is_built_in

log = logging.getLogger(__name__)


def known_entries(runs: Iterable[Run], execution: Execution) -> list[Entry]:
    """The entries of these runs' methods and tracks: those that ship with the package, then the folder's."""
    claimed = {(run.spec.method, run.spec.tag) for run in runs if "/" in run.spec.tag}

    def wanted(about: About) -> bool:
        return (about.method, f"{about.suite}/{about.track}") in claimed

    if not claimed:
        return []
    return reference_entries(wanted) + (load_entries(execution.out, wanted) if execution.out.is_dir() else [])


def unpinned_revision(run: Run) -> str:
    """Of the run's encoder, if other weights could take its name. The identity holds the name alone."""
    data = run.spec.data
    pinned = data.inputs != "encoded" or data.encoder in PINNED
    return "" if pinned else KINDS[run.source.input_kind].encoder_revision(data)


class _Changes:
    """Finds what has changed under a stored run without a change of its identity."""

    def __init__(self, execution: Execution) -> None:
        self._folder = data_folder(execution.data_dir)
        self._classes: dict[str, int] = {}
        self._encoders: dict[str, str] = {}

    def new_encoder(self, run: Run, result: Result) -> bool:
        if not result.encoder_revision or result.spec.data != run.spec.data:
            return False
        if (name := run.spec.data.encoder) not in self._encoders:
            self._encoders[name] = unpinned_revision(run)
        return result.encoder_revision != self._encoders[name]

    def revised_method(self, run: Run, result: Result) -> bool:
        spec, method = run.spec, run.method.cls
        alike = all(
            getattr(spec, name) == getattr(result.spec, name) for name in ("method_version", "data_identity")
        )
        if result.status == "failed" or not alike:
            return False
        if result.classes is None:
            # When results did not yet count their classes, no built-in data set had over ten.
            if is_built_in(DATASETS, spec.dataset) or not method.many_class_revision:
                return False
            if spec.dataset not in self._classes:
                self._classes[spec.dataset] = len(run.source.load(self._folder, spec.data).class_names)
        return result.revision != method.revision(result.classes or self._classes[spec.dataset])

    def outdated(self, run: Run, result: Result) -> bool:
        return self.new_encoder(run, result) or self.revised_method(run, result)


def stored_results(runs: Iterable[Run], execution: Execution) -> dict[str, Result]:
    """The outcomes in the runs' own folders that still hold, failures too, by identity."""
    outdated, stored = _Changes(execution).outdated, {}
    for run in runs:
        if (result := load_result(execution.out, run.spec)) is None:
            if (path := execution.out / run.spec.folder / RESULT).exists():
                log.warning("%s is damaged, so its run is trained again.", path)
        elif not outdated(run, result):
            stored[result.id] = result
    return stored


def finished_results(runs: Sequence[Run], execution: Execution) -> dict[str, Result]:
    """The results that need not be trained again, by identity. A shipped entry counts before another."""
    if execution.force:
        return {}
    planned, outdated = {run.spec.id: run for run in runs}, _Changes(execution).outdated
    packed = [
        result
        for entry in reversed(known_entries(runs, execution))
        for result in entry.results
        if result.id in planned and not outdated(planned[result.id], result)
    ]
    found = [*packed, *stored_results(runs, execution).values()]
    return {result.id: result for result in found if result.status == "finished"}


def set_aside_outdated(pending: Sequence[Run], execution: Execution) -> None:
    """Rename the outdated results that a table would pool with these runs', so that no command reads them."""
    changes, count = _Changes(execution), 0
    suspects = {}
    for run in pending:
        spec = run.spec
        if run.method.cls.many_class_revision:
            suspects[spec.folder.parent, spec.data_identity] = run, changes.revised_method
        if spec.data.encoder not in PINNED:
            suspects[spec.folder.parents[2], spec.data.model_dump_json()] = run, changes.new_encoder
    for (folder, _), (run, is_outdated) in suspects.items():
        for result, path in loose_results(execution.out / folder):
            if is_outdated(run, result):
                (path / RESULT).replace(path / f"outdated-{result.ended or 0:.0f}.json")
                count += 1
    if count:
        log.info(
            "Set aside %s from before a change of the encoder's weights, or of a method for over ten classes.",
            counted(count, "stored run"),
        )
