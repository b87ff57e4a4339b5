"""A plug-in's version: its declared number, and a hash of all the user's own code that it uses."""

import ast
import hashlib
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from crowdbench.core.util.files import hash_json
from crowdbench.engine.plugins.own_code import SourceFile, file_of
from crowdbench.engine.plugins.ownership import is_own, versioned
from crowdbench.engine.plugins.syntax import essence

if TYPE_CHECKING:
    from crowdbench.engine.training.method import CrowdMethod

log = logging.getLogger(__name__)


def _library_versions(cls: "type[CrowdMethod]", files: Sequence[SourceFile]) -> dict[type, int]:
    """What the bases declare whose code is not hashed, such as the built-in methods."""
    hashed = {file.path for file in files}
    homes = {base: file_of(sys.modules.get(base.__module__)) for base in cls.__mro__[1:]}
    return {
        base: vars(base)["version"]
        for base, home in homes.items()
        if vars(base).get("version")
        and base.__module__ != "__main__"
        and home
        and home.resolve() not in hashed
    }


def version_of(cls: "type[CrowdMethod]", files: Sequence[SourceFile], live: str = "") -> str:
    """`live` is the hash of a class without a file. Otherwise its file is the first, whose name does not count."""
    main, others = (live, files) if live else (essence(files[0].content), files[1:])
    helpers = {file.name: essence(file.content) for file in others}
    bases = list(_library_versions(cls, files).values())
    return f"{cls.version}+{hash_json([cls.__name__, main, helpers, bases])[:8]}"


@contextmanager
def watching_imports() -> Iterator[None]:
    """Warns of own code that a method reaches in a way that could not be read from its source."""
    before = set(sys.modules)
    yield
    # torch.distributed writes a module to a temporary folder.
    new = [
        name for name in sys.modules.keys() - before if versioned and not name.startswith("_remote_module")
    ]
    for path in sorted(filter(None, (file_of(sys.modules.get(name)) for name in new))):
        if path.is_file() and is_own(path) and path.resolve() not in versioned:
            log.warning(
                "The method's version does not cover %s, so an edit to it would go unnoticed and its results "
                "be pooled with these. Import it at the top of the method's file.",
                path,
            )


def files_beside(path: Path) -> list[Path]:
    """What release 0.1 hashed for a method file: it, and the modules and packages beside it that it imports."""
    files = [path]
    for file in files:
        try:
            nodes = ast.walk(ast.parse(file.read_bytes()))
        except (SyntaxError, ValueError):
            continue
        for node in (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [n.name for n in node.names]
            for top in {name.partition(".")[0] for name in names} - {"", "crowdbench"}:
                near = [*path.parent.glob(f"{top}.py"), *path.parent.glob(f"{top}/**/*.py")]
                files.extend(found for found in near if found not in files)
    return sorted(files)


def files_of_package(cls: type) -> list[Path]:
    """What release 0.1 hashed for an installed method."""
    top = file_of(sys.modules.get(cls.__module__.partition(".")[0]))
    return [] if top is None else sorted(top.parent.rglob("*.py")) if top.name == "__init__.py" else [top]


def former_version(
    cls: "type[CrowdMethod]", files: Sequence[SourceFile], hashed: Sequence[Path]
) -> str | None:
    """The version that release 0.1 gives these very bytes. None if it overlooked code that the method uses."""
    declaring, bases = (
        next(base for base in cls.__mro__ if "version" in vars(base)),
        _library_versions(cls, files),
    )
    if {file.path for file in files} - {path.resolve() for path in hashed} or (
        bases and declaring not in bases
    ):
        return None
    digest = hashlib.sha256(cls.__name__.encode())
    for path in hashed:
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return f"{cls.version}+{digest.hexdigest()[:8]}"
