"""Tells a user's own code, which they may edit at any time, from Python and the installed libraries."""

import json
import os
import sys
from functools import cache
from importlib.metadata import PathDistribution, distribution
from importlib.util import find_spec
from pathlib import Path

# Libraries even when they are built from a checkout, like crowdbench and its built-in methods.
_LIBRARIES = ("numpy", "pandas", "scipy", "sklearn", "timm", "torch", "torchvision", "transformers")
_PYTHON = (Path(os.__file__).parent, Path(sys.base_prefix, "DLLs"))
versioned: set[Path] = set()
"""The files that are in the version of some method that this process has loaded."""


@cache
def _library_folders() -> list[Path]:
    ours = {point.module.partition(".")[0] for point in distribution("crowdbench").entry_points}
    specs = [find_spec(name) for name in {*ours, *_LIBRARIES}]
    return [Path(spec.origin).parent for spec in specs if spec and spec.origin and spec.parent]


def _is_from_source(package: PathDistribution) -> bool:
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    # conda's packages keep a note of the folder in which they were built.
    conda = (package.read_text("INSTALLER") or "").strip() == "conda"
    return not conda and ("dir_info" in origin or "vcs_info" in origin)


@cache
def _installed(folder: Path, marker: str, modified: int) -> dict[str, bool]:
    """Of each file or folder that pip put here: did it come from a source folder or a repository?"""
    packages = [PathDistribution(path.parent) for path in folder.glob(f"*.dist-info/{marker}")]
    return {
        line.partition(",")[0].partition("/")[0]: from_source
        for package in packages
        for from_source in [_is_from_source(package)]
        for line in (package.read_text("RECORD") or "").splitlines()
    }


def is_own(path: Path) -> bool:
    """`pip install .` and `pip install -e .` both leave code the user's own, so that machines agree."""
    if any(path.is_relative_to(folder) for folder in _library_folders()):
        return False
    for folder in path.parents:
        site = folder.name in ("site-packages", "dist-packages")
        if (site or str(folder) in sys.path) and folder.is_dir():
            installed = _installed(folder, "direct_url.json" if site else "RECORD", folder.stat().st_mtime_ns)
            if (top := path.relative_to(folder).parts[0]) in installed or site:
                return installed.get(top, False)
    return not any(path.is_relative_to(folder) for folder in _PYTHON)
