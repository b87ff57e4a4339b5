"""Runs commands under an earlier commit of crowdbench and under the installed one. Needs git, pip and setuptools."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

RELEASED = "8212719"


@dataclass(frozen=True)
class Side:
    scratch: Path
    environment: dict[str, str]

    def python(self, *arguments: object) -> tuple[Path, str]:
        """Run Python in a new folder with an empty cache, and give that folder and what was printed."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        environment = os.environ | self.environment | {"CROWDBENCH_CACHE": str(folder / "cache")}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stderr}\n{' '.join(command)} ended with status {done.returncode}.")
        return folder, done.stdout


@contextmanager
def old_and_new(commit: str) -> Iterator[dict[str, Side]]:
    """The commit is installed in a temporary folder, so that it has its own entry points."""
    archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).resolve().parents[2])
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        source, site = scratch / "source", scratch / "site"
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(source, filter="data")
        old, new = Side(scratch, {"PYTHONPATH": str(site)}), Side(scratch, {})
        old.python(
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--no-index",
            "--no-build-isolation",
            "--target",
            site,
            source,
        )
        _, found = old.python("-c", "import crowdbench; print(crowdbench.__file__)")
        assert Path(found.strip()).is_relative_to(site), f"the old side imports {found}"
        yield {"old": old, "new": new}
