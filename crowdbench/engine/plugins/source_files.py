"""Imports a user's code as it is on disk now, whatever this process has imported before."""

import hashlib
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import cache_from_source, find_spec
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from crowdbench.engine.plugins.own_code import SourceFile, file_of, name_in_package
from crowdbench.engine.plugins.session import departures
from crowdbench.engine.plugins.syntax import has_relative_import

Loaded = tuple[Any, tuple[SourceFile, ...]]
"""A class, and the user's own files that it uses."""
_STARTED = time.time()
_read: dict[Path, bytes] = {}
"""The files that were imported for a method and not by the caller, with their contents at that time."""


def modules_of(paths: Collection[Path]) -> dict[str, ModuleType]:
    """The modules that import statements have made of these files."""
    names = {path.name for path in paths}
    found = {}
    for name, module in list(sys.modules.items()) if paths else ():
        if (file := file_of(module)) and file.name in names and file.resolve() in paths:
            found[name] = module
    return {
        name: module for name, module in found.items() if module.__spec__ and module.__name__ != "__main__"
    }


def _forget(names: Collection[str]) -> None:
    for name in names:
        package, _, last = name.rpartition(".")
        if package not in names and package in sys.modules:
            vars(sys.modules[package]).pop(last, None)  # `from package import module` looks there first.
        sys.modules.pop(name, None)


class _Surroundings:
    """The folders that only the method file loaded last imports from: its own, and those it adds to `sys.path`.

    Left in `sys.path`, they would let one file's `utils` hide another's.
    """

    def __init__(self) -> None:
        self.folders: list[str] = []
        self.added: list[str] = []
        self._found: set[str] = set()

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if spec := None if path else PathFinder.find_spec(name, self.folders):
            self._found.add(name)
        return spec

    def leave(self) -> None:
        for entry in self.added:
            with suppress(ValueError):
                sys.path.remove(entry)
        gone = [Path(entry).resolve() for entry in self.added if entry not in sys.path]
        _forget(modules_of([path for path in _read if any(map(path.is_relative_to, gone))]))
        _forget([name for name in sys.modules if name.partition(".")[0] in self._found])
        self.folders, self.added, self._found = [], [], set()


surroundings = _Surroundings()


def import_file(path: Path) -> tuple[ModuleType, PurePosixPath]:
    """The module, and the file's relative name. A file with relative imports is run as part of its package."""
    source = path.read_bytes()
    name = name_in_package(path) if has_relative_import(source) else PurePosixPath(path.name)
    module = ModuleType(f"_crowdbench_file_{hashlib.sha256(bytes(path)).hexdigest()[:8]}")
    module.__file__, module.__package__ = str(path), ".".join(name.parent.parts)
    surroundings.leave()
    sys.modules[module.__name__] = module
    surroundings.folders = [str(path.parents[len(name.parts) - 1]), str(path.parent)]
    if surroundings not in sys.meta_path:
        sys.meta_path.append(surroundings)
    top = find_spec(name.parts[0]) if module.__package__ else None
    if top and top.origin and not path.is_relative_to(Path(top.origin).parent.resolve()):
        raise ImportError(f"its relative imports would come from another {top.name}, at {top.origin}")
    before = Counter(sys.path)
    try:
        exec(compile(source, path, "exec"), vars(module))
    finally:
        surroundings.added = list((Counter(sys.path) - before).elements())
    return module, name


def _drop_outdated_bytecode(file: SourceFile) -> bool:
    """Python takes cached bytecode for current after an edit within one second that keeps the file's size."""
    cached, loader = Path(cache_from_source(str(file.path))), SourceFileLoader("own", str(file.path))
    with suppress(OSError, SyntaxError, ValueError):
        if cached.exists() and loader.get_code("own") != loader.source_to_code(file.content, file.path):
            cached.unlink()
            return True
    return False


def load_afresh(load: Callable[[], Loaded]) -> Loaded:
    """Call `load`, and again with its modules out of the way if any of them is older than its file."""
    surroundings.leave()
    invalidate_caches()
    if any(not path.is_file() or path.read_bytes() != content for path, content in _read.items()):
        _forget(modules_of(_read))
        _read.clear()
    before = dict(sys.modules)
    cls, files = load()
    paths = [file.path for file in files]
    earlier = {name: module for name, module in modules_of(paths).items() if before.get(name) is module}
    homes = {name: Path(module.__file__ or "").resolve() for name, module in earlier.items()}
    callers = {name: earlier[name] for name, path in homes.items() if path not in _read}
    theirs = {homes[name] for name in callers}
    outdated = [file for file in files if file.is_code and _drop_outdated_bytecode(file)]
    if (
        outdated
        or any(path.stat().st_mtime > _STARTED for path in theirs)
        or any(departures(earlier.values()))
    ):
        _forget(modules_of(paths))
        try:
            cls, files = load()
        finally:
            sys.modules.update(callers)  # The caller's objects must still pickle, and its modules reload.
    _read.update({file.path: file.content for file in files if file.path not in theirs})
    return cls, files
