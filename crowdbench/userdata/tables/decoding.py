"""From a path to bytes, and from bytes in any common encoding to UTF-8."""

import gzip
import logging
import re
import zlib
from pathlib import Path

import chardet

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.tables import limits
from crowdbench.userdata.tables.options import OpeningError

log = logging.getLogger(__name__)

# In a short file these Latin alphabets cannot be told from Windows-1252, which is far more common.
_LOOK_ALIKES = ("cp1250", "cp1254", "cp1257", "cp1258")
_CERTAIN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    try:
        limits.check_bytes(str(path), path.stat().st_size)
        with path.open("rb") as file:
            # The bound on the read also holds for pipes and for what a small archive unpacks to.
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            content = bytearray()
            while len(content) <= limits.MAX_BYTES and (piece := stream.read(2**20)):
                content += piece
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or incomplete gzip file: {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    limits.check_bytes(str(path), len(content))
    return bytes(content)


def to_utf8(content: bytes, name: str, encoding: str | None) -> bytes:
    """The same text in UTF-8, without byte-order marks."""
    if encoding is None:
        encoding = chardet.detect(
            content,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            exclude_encodings=_LOOK_ALIKES,
            max_bytes=limits.MAX_BYTES,
        )["encoding"]
        if encoding is None:
            raise OpeningError(
                f"{name} is not a text, Excel (.xlsx), Parquet or NumPy file. If it is text, give its "
                "--encoding, such as utf-8.",
                "--encoding",
            )
        if encoding.lower() not in _CERTAIN:
            log.warning(f"{name} is not UTF-8: read it as {encoding}. If names look wrong, give --encoding.")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(f"Unknown encoding '{encoding}'. Examples: utf-8, cp1252, shift-jis.") from None
    except UnicodeError as error:
        message = f"{name} is not {encoding} text ({error}). Give the right --encoding."
        raise OpeningError(message, "--encoding") from error
    if "\0" in text:
        line = len(text[: text.index("\0") + 1].splitlines())
        message = f"{name}, line {line}: a NUL character. Remove it, or give the file's --encoding."
        raise OpeningError(message, "--encoding")
    # Text copied from a chat keeps its code fence, whose last line would pass for a row.
    if fenced := re.fullmatch(r"\ufeff?```\w*(?:\r\n?|\n)(.*)```\s*", text, re.DOTALL):
        text = fenced[1]
    # Files that were joined end to end have marks in the middle too.
    return text.replace("\ufeff", "").encode(errors="replace")
