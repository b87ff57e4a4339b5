"""Recomputes an entry's scores from its predictions."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from crowdbench.benchmark.runs.job.metrics import macro_f1
from crowdbench.benchmark.store.entries import Entry
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import reference_results
from crowdbench.benchmark.store.suite_rules import task_and_track
from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.settings.suites import Suite, load_suite
from crowdbench.core.util.files import data_folder, hash_arrays
from crowdbench.engine.plugins.registry import load_dataset_source

TruthReader = Callable[[str, str], tuple[str, Ints]]
"""From the names of a suite and a data set to its test set's fingerprint and true classes."""


@cache
def _references() -> list[Result]:
    return reference_results()


@cache
def _revealed_truth(dataset: str, identity: str) -> tuple[str, Ints] | None:
    """The test set's fingerprint, and the class of each item that a reference run got right; -1 elsewhere."""
    runs = [
        r.predictions for r in _references() if (r.spec.dataset, r.spec.data_identity) == (dataset, identity)
    ]
    if not (made := [predictions for predictions in runs if predictions]):
        return None
    return made[0].test_set, np.max([np.where(one.right(), one.classes(), -1) for one in made], axis=0)


def published_truth(data_dir: Path) -> TruthReader:
    """It reads each data set once, however many entries ask for it."""

    @cache
    def read(suite_name: str, dataset: str) -> tuple[str, Ints]:
        suite = load_suite(suite_name)
        settings = DataSettings(**suite.preset(dataset, suite.members[dataset].kind)["data"])
        truth = load_dataset_source(dataset).load(data_folder(data_dir), settings).test_labels
        assert truth is not None
        return hash_arrays(truth.astype(np.int64)), truth

    return read


def _contradictions(result: Result, test_set: str, truth: Ints) -> Iterator[str]:
    if (made := result.predictions) is None:
        yield "it has no predictions"
    elif (made.test_set, made.items) != (test_set, len(truth)):
        yield "its test set is not the suite's"
    else:
        # A result opens only if its accuracy is the share of answers that it marks as right.
        known, classes = truth >= 0, made.classes()
        if wrong := int((made.right() != (classes == truth))[known].sum()):
            yield f"{wrong} of its predictions are marked right or wrong against the true labels"
        elif known.all() and abs(macro_f1(classes, truth) - (result.curve["macro_f1"][-1] or 0)) > 1e-4:
            yield "its macro-F1 is not that of its predictions"


def rescore(suite: Suite, entry: Entry, published: TruthReader | None) -> tuple[list[str], str]:
    """The problems, and how far the check reached. Without `published`, the reference entries tell the truth."""
    results = [
        result
        for result in entry.results
        if result.status == "finished" and task_and_track(suite, result.spec)
    ]
    truths = {
        name: published(suite.name, name)
        if published
        else _revealed_truth(name, suite.members[name].identity)
        for name in dict.fromkeys(result.spec.dataset for result in results)
    }
    crowds = {
        (r.spec.dataset, r.spec.crowd, r.spec.seed): r.crowd
        for r in _references()
        if task_and_track(suite, r.spec)
    }
    problems = [
        f"{name} has no reference entry; give --data-dir." for name, truth in truths.items() if not truth
    ]
    unchecked = 0
    for result in results:
        spec, theirs = result.spec, result.crowd
        ours = crowds.get((spec.dataset, spec.crowd, spec.seed))
        if ours and theirs and ours.fingerprint != theirs.fingerprint:
            problems.append(f"{spec.name}: its crowd labels are not the suite's.")
        if truth := truths[spec.dataset]:
            problems += (found := [f"{spec.name}: {reason}." for reason in _contradictions(result, *truth)])
            if result.predictions and not found:
                unchecked += int(result.predictions.right()[truth[1] < 0].sum())
    if published:
        return problems, "accuracy and macro-F1, against the true test labels"
    return problems, (
        "accuracy, against the test labels that the reference entries reveal"
        + (f"; {unchecked:,} answers marked right could not be checked" if unchecked else "")
        + "; --data-dir checks everything"
    )
