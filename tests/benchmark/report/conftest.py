import pytest

from crowdbench.benchmark.report import leaderboard
from crowdbench.benchmark.store import results as store


@pytest.fixture(autouse=True)
def reference(monkeypatch):
    """The entries that ship with the package: none, until a test adds some. The standard suite is real-1."""
    runs = []

    def of_track(suite, track):
        return [run for run in runs if run.spec.tag == f"{suite}/{track}"]

    monkeypatch.setattr(store, "reference_results", of_track)
    monkeypatch.setattr(leaderboard, "STANDARD", "real-1")
    return runs
