"""The package as it installs outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

import crowdbench
from support.paths import ROOT


@pytest.mark.slow
def test_a_built_wheel_is_complete_and_runs_elsewhere(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("crowdbench", "methods", "results/crowdbench_entries"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    wanted = {
        path.relative_to(base)
        for base, name in ((source, "crowdbench"), (source / "methods", "."), (source / "results", "."))
        for path in (base / name).rglob("*.*")
    }
    install = [
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        site,
        source,
    ]
    subprocess.run([sys.executable, "-m", *install], check=True)
    assert {path for path in wanted if not (site / path).exists()} == set()

    script = "import sys, crowdbench.cli as cli; print(cli.__file__); cli.main(sys.argv[1:])"
    arguments = ["run", "--methods", "ccc", "--cases", "IND-I", "--seeds", "1", "--epochs", "2"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(site))
    assert "CCC" in done.stdout


def test_every_public_name_loads():
    assert [name for name in crowdbench.__all__ if getattr(crowdbench, name).__name__ != name] == []


def test_help_loads_no_heavy_library():
    script = "import sys, crowdbench.cli; print({'torch', 'numpy', 'pandas', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
