import pytest

from crowdbench.benchmark.store import results as store


@pytest.fixture(autouse=True)
def reference(monkeypatch):
    """The entries that ship with the package: none, until a test adds some."""
    runs = []
    monkeypatch.setattr(store, "reference_results", lambda: list(runs))
    return runs
