"""The checks with which the built-in loaders refuse wrong files."""

import csv
import hashlib
import pickle
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_json

PARSE_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    OSError,
    EOFError,
    csv.Error,
    pickle.PickleError,
    zipfile.BadZipFile,
    # Broken XML in a workbook.
    SyntaxError,
    zlib.error,
)


class _WrongFile(InputError):
    """It names its file already, so an enclosing `reading` lets it pass."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name `path` in whatever goes wrong while it is parsed. A missing file stays a FileNotFoundError."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError, _WrongFile):
        raise
    except PermissionError as error:
        raise _WrongFile(f"Cannot read {path}: {error.strerror}.") from error
    except PARSE_ERRORS as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).strip().rstrip(".")
        raise _WrongFile(f"{path} is damaged or is not the published file: {reason}.") from error


def expect(what: str, found: object, published: object) -> None:
    if found != published:
        raise ValueError(f"expected {published} for the {what}, found {found}")


def expect_md5(content: bytes | memoryview, published: str) -> None:
    expect("MD5 of the content", hashlib.md5(content, usedforsecurity=False).hexdigest(), published)


def expect_content(parsed: object, published: str) -> None:
    """Check what was parsed from a file, which other line ends or a byte-order mark do not change."""
    expect("checksum of the content", hash_json(parsed), published)
