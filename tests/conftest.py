import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from crowdbench.cli import main

# Tests run side by side, and their models are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROWDBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("CROWDBENCH_DATA", raising=False)
        yield


@pytest.fixture(scope="session")
def real_data():
    """A data folder with the public data sets in their publishers' layouts."""
    if not (given := os.environ.get("CROWDBENCH_TEST_DATA")):
        pytest.skip("needs the real data sets: set CROWDBENCH_TEST_DATA to a folder that holds them")
    return Path(given)


@pytest.fixture
def cli(capsys):
    """Run a command in this process; gives its exit status, output and notices."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=captured.out, err=captured.err)

    return run


@pytest.fixture(autouse=True)
def no_downloads(request, monkeypatch):
    """Only the download tests fetch anything, and they bring their own server."""
    if request.path.name != "test_download.py":
        monkeypatch.setattr(
            "crowdbench.benchmark.datasets.download._download",
            lambda *_: pytest.fail("tried to download"),
        )


@pytest.fixture
def float64():
    import torch

    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)
