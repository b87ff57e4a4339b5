import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import settings

from crowdbench.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"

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
def real_data(tmp_path_factory):
    """A data folder with the public data sets in their publishers' layouts."""
    if given := os.environ.get("CROWDBENCH_TEST_DATA"):
        return Path(given)
    unpack = SHARED / "data" / "unpack.py"
    if not unpack.exists():
        pytest.skip("needs the real data sets: set CROWDBENCH_TEST_DATA to a folder that holds them")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "real-data"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            subprocess.run([sys.executable, unpack, folder], check=True)
    return folder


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
            lambda remote: pytest.fail("tried to download"),
        )


@pytest.fixture
def float64():
    import torch

    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)
