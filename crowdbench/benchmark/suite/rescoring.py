"""Recomputes an entry's scores from its predictions, and bounds the figures that cannot be recomputed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from crowdbench.benchmark.store.records import Predictions, Result
from crowdbench.benchmark.store.results import reference_results
from crowdbench.benchmark.store.true_labels import cache_test_labels, cached_test_labels
from crowdbench.core.crowds.annotations import Floats, Ints
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.settings.suites import Suite
from crowdbench.core.util.files import data_folder, hash_arrays
from crowdbench.engine.features.dataset import load_checked
from crowdbench.engine.plugins.registry import load_dataset_source

ROUNDING = 1e-4
HIGHEST_LOG_LOSS = -math.log(1e-12)
MOST_UNCHECKED = 0.005
"""Of an entry's mean accuracy, how much may rest on answers whose truth no reference entry reveals."""

Truth = tuple[str, Ints]
"""A test set's fingerprint and its true classes, with -1 where those are unknown."""


class TrueLabels:
    """The test labels from the cache or a data folder, or else as far as the reference entries reveal them."""

    def __init__(self, data_dir: Path | None) -> None:
        self._data_dir = data_dir
        self._known: dict[tuple[str, str], Truth | None] = {}
        self._references = defaultdict[tuple[str, str], list[Predictions]](list)
        for run in reference_results():
            if run.predictions:
                self._references[run.spec.dataset, run.spec.data_identity].append(run.predictions)

    def of(self, suite: Suite, dataset: str) -> Truth | None:
        if (key := (dataset, suite.members[dataset].identity)) not in self._known:
            self._known[key] = self._find(suite, dataset, self._references[key])
        return self._known[key]

    def _find(self, suite: Suite, dataset: str, references: Sequence[Predictions]) -> Truth | None:
        """Labels that have the reference runs' fingerprint are the published ones, wherever they come from."""
        member, revealed = suite.members[dataset], None
        if references:
            fingerprint = references[0].test_set
            if (cached := cached_test_labels(fingerprint)) is not None:
                return fingerprint, cached
            revealed = fingerprint, _revealed(references, member.classes)
        if not self._data_dir or (revealed and hash_arrays(revealed[1]) == revealed[0]):
            return revealed
        settings = DataSettings(**suite.preset(dataset, member.kind)["data"])
        labels = load_checked(load_dataset_source(dataset), data_folder(self._data_dir), settings).test_labels
        assert labels is not None
        return cache_test_labels(labels), labels


def _revealed(runs: Sequence[Predictions], classes: int) -> Ints:
    """An item's class shows where a run got it right, or where runs got every other class wrong."""
    items = np.arange(runs[0].items)
    truth, possible = np.full(len(items), -1), np.ones((len(items), classes), bool)
    for run in runs:
        answers, right = run.classes(), run.right()
        truth[right], possible[items, answers] = answers[right], right
    deduced = (truth < 0) & (possible.sum(axis=1) == 1)
    return np.where(deduced, possible.argmax(axis=1), truth)


def _macro_f1_range(
    answers: Ints, right: NDArray[np.bool_], truth: Ints, classes: int
) -> tuple[float, float]:
    """The least and the most that it can be, whichever classes the unknown items have. Both are exact if none is."""
    truth = np.where(right, answers, truth)
    hits = np.bincount(answers[right], minlength=classes)
    mentions = np.bincount(np.concatenate([answers, truth[truth >= 0]]), minlength=classes)
    highest = 2 * hits / np.maximum(mentions, 1)
    lowest, padded = highest.copy(), mentions.copy()
    for _ in range(unknown := int((truth < 0).sum())):  # Each goes to the class whose score it lowers most.
        worst = np.argmax(lowest / (padded + 1))
        padded[worst] += 1
        lowest[worst] = 2 * hits[worst] / padded[worst]
    present = np.count_nonzero(mentions)
    return lowest.sum() / min(present + unknown, classes), highest.sum() / present


def _impossible(result: Result) -> Iterator[str]:
    curves = dict[str, Floats]()
    for name in ("accuracy", "macro_f1", "log_loss", "calibration_error"):
        if name not in result.curve:
            yield f"it has no {name}"
            return
        curves[name] = np.array(result.curve[name])
    for name in ("macro_f1", "calibration_error"):
        if not ((curves[name] >= 0) & (curves[name] <= 1)).all():
            yield f"its {name} lies outside 0 to 1"
    # A wrong answer leaves the true class a probability of at most a half.
    least = (1 - curves["accuracy"]) * math.log(2) - ROUNDING
    if not ((curves["log_loss"] >= least) & (curves["log_loss"] <= HIGHEST_LOG_LOSS + ROUNDING)).all():
        yield "no model of its accuracy can have its log_loss"
    if min(result.train_seconds, result.evaluate_seconds, result.baseline_seconds or 0) < 0:
        yield "it took a negative time"


def _contradictions(result: Result, test_set: str, truth: Ints, classes: int) -> Iterator[str]:
    if (made := result.predictions) is None:
        yield "it has no predictions"
    elif (made.test_set, made.items) != (test_set, len(truth)):
        yield "its test set is not the suite's"
    elif (answers := made.classes()).max() >= classes:
        yield f"it predicts a class beyond the data set's {classes}"
    # A result opens only if its accuracy is the share of answers that it marks as right.
    elif wrong := int((made.right() != (answers == truth))[truth >= 0].sum()):
        yield f"{wrong} of its predictions are marked right or wrong against the true labels"
    else:
        low, high = _macro_f1_range(answers, made.right(), truth, classes)
        if not low - ROUNDING <= (result.curve["macro_f1"][-1] or 0) <= high + ROUNDING:
            yield "its macro-F1 is not that of its predictions"


def rescore(suite: Suite, results: Sequence[Result], labels: TrueLabels) -> tuple[list[str], str]:
    """The problems of these finished runs of the suite, and how far the check reached."""
    crowds = {
        (run.spec.dataset, run.spec.crowd, run.spec.seed): run.crowd for run in reference_results(suite.name)
    }
    problems, unchecked, whole = [], [0.0] * len(results), True
    advice = f"give --data-dir, such as {data_folder()}"
    for index, result in enumerate(results):
        spec, theirs = result.spec, result.crowd
        reasons = list(_impossible(result))
        ours = crowds.get((spec.dataset, spec.crowd, spec.seed))
        if ours and theirs and ours.fingerprint != theirs.fingerprint:
            reasons.append("its crowd labels are not the suite's")
        if (truth := labels.of(suite, spec.dataset)) is None:
            problems.append(f"{spec.dataset} has no reference entry; {advice}.")
        elif not reasons:
            whole &= bool((truth[1] >= 0).all())
            reasons += _contradictions(result, *truth, suite.members[spec.dataset].classes)
            if result.predictions and not reasons:
                unchecked[index] = float((result.predictions.right() & (truth[1] < 0)).mean())
        problems += [f"{spec.name}: {reason}." for reason in reasons]
    bounded = "log loss and cost are only bounded"
    problems = list(dict.fromkeys(problems))
    if whole:
        return problems, f"accuracy and macro-F1, against the true test labels; {bounded}"
    doubt = f"{100 * (share := fmean(unchecked or [0])):.2f} points of its accuracy"
    if share > MOST_UNCHECKED:
        problems.append(f"{doubt} rest on items that no reference entry got right; {advice}.")
    return problems, (
        "accuracy and macro-F1, against the test labels that the reference entries reveal"
        + (f" (all but {doubt})" if share else "")
        + f"; {bounded}"
    )
