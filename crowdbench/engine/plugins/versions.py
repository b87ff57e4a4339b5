"""A plug-in's version: its declared number, and a hash of all the user's own code that it uses."""

import hashlib
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crowdbench.core.util.files import hash_json
from crowdbench.engine.plugins.own_code import SourceFile, file_of
from crowdbench.engine.plugins.ownership import is_own, versioned
from crowdbench.engine.plugins.syntax import essence

if TYPE_CHECKING:
    from crowdbench.engine.training.method import CrowdMethod

log = logging.getLogger(__name__)


def _library_versions(cls: type, files: Sequence[SourceFile]) -> dict[type, int]:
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


def _digest(file: SourceFile) -> str:
    if file.is_code:
        return essence(file.content)
    return hashlib.sha256(file.content.replace(b"\r\n", b"\n")).hexdigest()


def hash_code(cls: type, files: Sequence[SourceFile], live: str = "") -> str:
    """`live` is the hash of a class without a file. Otherwise its file is the first, whose name does not count."""
    main, others = (live, files) if live else (_digest(files[0]), files[1:])
    helpers = {file.name: _digest(file) for file in others}
    return hash_json([cls.__name__, main, helpers, list(_library_versions(cls, files).values())])[:8]


def version_of(cls: "type[CrowdMethod]", files: Sequence[SourceFile], live: str = "") -> str:
    return f"{cls.version}+{hash_code(cls, files, live)}"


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
