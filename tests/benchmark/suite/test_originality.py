"""Entries made of the shipped entries' predictions, and honest ones that are merely like them."""

from dataclasses import replace

import numpy as np
import pytest

from crowdbench.benchmark.store.records import Predictions
from crowdbench.benchmark.store.results import reference_entries
from crowdbench.benchmark.suite.originality import References
from crowdbench.benchmark.suite.rescoring import TrueLabels
from crowdbench.benchmark.suite.verifying import _originality
from crowdbench.core.settings.suites import load_suite

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def references():
    return References()


def shipped(method, track="default"):
    [entry] = reference_entries(lambda a: (a.suite, a.method, a.track) == ("real-1", method, track))
    return entry


def renamed(entry, name="mine", title="Mine", own_clock=True):
    def rename(run):
        fields = run.spec.model_dump() | {"method": name}
        fields["display"]["method_title"] = title
        spec = type(run.spec)(**fields)
        return run.model_copy(
            update={"spec": spec, "id": spec.id, "train_seconds": run.train_seconds + own_clock}
        )

    reference = "mine.py:Mine" if name == "mine" else name
    about = entry.about.model_copy(update={"method": name, "reference": reference})
    return replace(entry, about=about, results=[*map(rename, entry.results)])


def edited(entry, change):
    """`change` gives other answers from a run's answers and the truth, where the references reveal it."""
    labels, runs = TrueLabels(None), []
    for run in entry.results:
        fingerprint, truth = labels.of(load_suite("real-1"), run.spec.dataset)
        made = Predictions.of(change(run.predictions.classes(), truth), truth, 0)
        curve = run.curve | {"accuracy": [made.right().mean()]}
        made = made.model_copy(update={"test_set": fingerprint})
        runs.append(run.model_copy(update={"predictions": made, "curve": curve}))
    return replace(entry, results=runs)


def problems(entry, references):
    return " ".join(_originality(entry, entry.results, references, None)[0])


def test_a_reference_methods_name_goes_only_with_its_results(references):
    assert problems(shipped("ccc"), references) == ""
    assert "reference entry ccc" in problems(renamed(shipped("major-vote"), "ccc", "CCC"), references)
    assert "--retrain" in problems(renamed(shipped("ccc-fast"), "ccc", "CCC"), references)
    assert "reference method ccc" in problems(renamed(shipped("major-vote"), title="CCC"), references)
    from_a_file = replace(shipped("ccc"), source={"mine.py": b""})
    assert "reference method ccc" in problems(from_a_file, references)


def test_copied_records_fail_however_weak_they_are(references):
    assert "records of 'major-vote'" in problems(renamed(shipped("major-vote"), own_clock=False), references)


def test_a_twin_of_a_weak_method_passes_and_is_named(references):
    twin = renamed(shipped("soft-vote"))
    found, extent = _originality(twin, twin.results, references, None)
    assert not found and "soft-vote" in extent


def shuffle_a_few(answers, truth):
    return np.where(np.arange(len(answers)) % 70 == 0, np.roll(answers, 1), answers)


def mend_a_third(answers, truth):
    return np.where((np.arange(len(answers)) % 3 == 0) & (truth >= 0), truth, answers)


@pytest.mark.parametrize("change", [lambda answers, truth: answers, shuffle_a_few, mend_a_third])
def test_near_copies_of_a_strong_method_fail(references, change):
    assert "--retrain" in problems(edited(renamed(shipped("ccc")), change), references)


def test_the_best_runs_of_several_entries_fail(references):
    rivals = [renamed(shipped(name)) for name in ("agg-net", "crowdlab", "madl", "max-mig")]
    alike = zip(*(entry.results for entry in rivals), strict=True)
    best = [max(runs, key=lambda run: run.last_accuracy) for runs in alike]
    assert "--retrain" in problems(replace(rivals[0], results=best), references)


@pytest.mark.parametrize("method", ["agg-net", "max-mig"])
def test_a_strong_method_would_pass_as_a_strangers(monkeypatch, method):
    others = reference_entries(lambda about: about.method != method)
    monkeypatch.setattr("crowdbench.benchmark.suite.originality.reference_entries", lambda: others)
    assert problems(renamed(shipped(method)), References()) == ""
