"""Finds the files of the user's own code that a method uses, wherever they lie."""

import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, all_suffixes
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path, PurePosixPath
from types import FunctionType, ModuleType
from typing import Any

from crowdbench.engine.plugins.ownership import is_own
from crowdbench.engine.plugins.side_files import files_read
from crowdbench.engine.plugins.syntax import imported_names


@dataclass(frozen=True)
class SourceFile:
    name: str
    """Relative to the folder that it is imported from, so the same on every machine."""
    path: Path
    content: bytes

    @property
    def is_code(self) -> bool:
        """Otherwise it is a file that the code reads, such as its settings."""
        return self.path.suffix in all_suffixes()


def file_of(module: object) -> Path | None:
    # Not getattr, which makes a lazy module load itself.
    file = vars(module).get("__file__") if issubclass(type(module), ModuleType) else None
    return Path(file).absolute() if isinstance(file, str) else None


def name_in_package(path: Path) -> PurePosixPath:
    root = next(folder for folder in path.parents if not (folder / "__init__.py").is_file())
    return PurePosixPath(*path.relative_to(root).parts)


def namespaces_behind(value: object) -> list[dict[str, Any]]:
    """The globals of a module, of a function's module, or of those of a class and its bases."""
    kind = type(value)
    if issubclass(kind, ModuleType):
        return [vars(value)]
    if isinstance(value, FunctionType):
        return [value.__globals__]
    bases = (value if isinstance(value, type) else kind).__mro__
    homes = [sys.modules.get(str(base.__module__)) for base in bases]
    modules = [vars(home) for home in homes if home]
    # A file that was loaded by its path need not be in sys.modules.
    return modules + [v.__globals__ for base in bases for v in vars(base).values() if type(v) is FunctionType]


class OwnCode:
    """Follows the imports that the sources spell out, lazy ones too, and the objects that their modules hold.

    Nothing is imported to find a file, so the outcome does not depend on what has run so far.
    """

    def __init__(self, also: Collection[Path] = ()) -> None:
        """Files in `also`, or below it, count as own even if they are installed."""
        self._also = also
        self._files: dict[Path, SourceFile] = {}
        self._visited: set[int] = set()

    @property
    def files(self) -> tuple[SourceFile, ...]:
        return tuple(self._files.values())

    def _counts(self, path: Path) -> bool:
        return path.is_file() and (
            any(place in self._also for place in (path, *path.parents)) or is_own(path)
        )

    def _own_files(self, names: Iterable[str]) -> list[tuple[Path, PurePosixPath]]:
        ways = (_files_on_the_way(name.split(".")) for name in names)
        return [found for way in ways for found in takewhile(lambda found: self._counts(found[0]), way)]

    def add_file(self, path: Path, name: PurePosixPath) -> None:
        pending = [(path, name)]
        for path, name in pending:
            if (real := path.resolve()) not in self._files:
                package, content = ".".join(name.parent.parts), real.read_bytes()
                while any(file.name == str(name) for file in self._files.values()):
                    name = "other" / name
                self._files[real] = SourceFile(str(name), real, content)
                if self._files[real].is_code:
                    pending += self._own_files(imported_names(content, package))
                    pending += files_read(content, path, name)

    def add_modules(self, names: Iterable[str]) -> None:
        for path, name in self._own_files(names):
            self.add_file(path, name)

    def add_objects(self, values: Iterable[object]) -> None:
        """This finds what no import statement names, such as a base class from a file loaded by its path."""
        pending = list(values)
        for namespace in (namespace for value in pending for namespace in namespaces_behind(value)):
            if id(namespace) in self._visited or (module := str(namespace.get("__name__"))) == "__main__":
                continue
            self._visited.add(id(namespace))
            if self._counts(path := Path(namespace.get("__file__") or "").absolute()):
                self.add_file(path, dict(self._own_files([module])).get(path) or name_in_package(path))
                # A package also holds whichever of its modules anyone has imported.
                keys = [key for key in namespace if f"{module}.{key}" not in sys.modules]
                pending += [namespace[key] for key in keys if not key.startswith("__")]


def _find_top(name: str) -> ModuleSpec | None:
    try:
        return None if name == "__main__" else find_spec(name)
    except (ImportError, ValueError):
        return None


def _files_on_the_way(parts: list[str]) -> Iterator[tuple[Path, PurePosixPath]]:
    """The files that importing a dotted name would run, each with its relative name."""
    folders: list[str] = []
    for depth, part in enumerate(parts):
        above = PurePosixPath(*parts[:depth])
        if part == "*":
            for folder in map(Path, folders):
                for path in sorted(folder.rglob("*.py"), key=lambda path: path.parts):
                    yield path.absolute(), above.joinpath(*path.relative_to(folder).parts)
            return
        if (spec := PathFinder.find_spec(part, folders) if depth else _find_top(part)) is None:
            return
        folders = list(spec.submodule_search_locations or ())
        if spec.has_location and spec.origin:
            path = Path(spec.origin).absolute()
            yield path, above / part / path.name if folders else above / path.name
