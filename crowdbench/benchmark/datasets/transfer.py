"""One file over HTTP, tried again when the line fails and resumed where it broke off."""

import logging
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from importlib.metadata import version
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import Any, TypeVar

import requests
from requests.adapters import HTTPAdapter
from rich.console import Console
from rich.progress import DownloadColumn, Progress, TextColumn, TransferSpeedColumn
from urllib3.util import Retry

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_json

log = logging.getLogger(__name__)

Content = TypeVar("Content")
TIMEOUT_SECONDS = 30
RETRIES = 3
BACKOFF_SECONDS = 0.5
CHUNK = 1 << 16


class _BrokeOff(Exception):
    """The connection failed after the file had begun to arrive."""


def _edition(response: requests.Response) -> str:
    """What the server calls this edition of the file, for If-Range. Without it, nothing is resumed."""
    if response.headers.get("Content-Encoding", "identity") != "identity":
        return ""  # Ranges would count the encoded bytes, and the decoded ones are kept.
    tag = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else response.headers.get("Last-Modified", "")


class _Partial:
    """The start of a file and the edition that it is of. Both outlive a command that is stopped."""

    def __init__(self, folder: Path, url: str) -> None:
        self.path = folder / f".download-{hash_json(url)}"
        self._note = self.path.with_suffix(".edition")

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    @property
    def edition(self) -> str:
        return self._note.read_text("latin-1") if self.size and self._note.exists() else ""

    def begin(self, edition: str) -> None:
        self.discard()
        self._note.write_text(edition, "latin-1")

    def discard(self) -> None:
        for path in (self.path, self._note):
            path.unlink(missing_ok=True)


def fetch(url: str, folder: Path, consume: Callable[[BufferedReader], Content]) -> Content:
    """Hand the file to `consume` while it arrives. The caller holds a lock on `folder`.

    After a break, `consume` is called again with the file from its first byte: the part that is kept in
    `folder` and then the rest, or else a new download. It never sees parts of two editions as one file.
    """
    partial, furthest, stalls = _Partial(folder, url), 0, 0
    log.info("%s %s", "Resuming" if partial.edition else "Downloading", url)
    try:
        with _session() as session:
            while stalls <= RETRIES:
                with suppress(_BrokeOff), closing(_chunks(session, url, partial)) as chunks:
                    content = consume(BufferedReader(_ChunkReader(chunks), CHUNK))
                    break
                stalls = 0 if partial.size > furthest else stalls + 1
                furthest = max(furthest, partial.size)
            else:
                raise _BrokeOff
    except (_BrokeOff, requests.RequestException) as error:
        if not (resumable := bool(partial.edition)):
            partial.discard()
        problem = f"Cannot download {url} ({type(error).__name__})."
        if isinstance(error, _BrokeOff):
            problem = f"The download of {url} was cut off."
        elif isinstance(error, requests.HTTPError):
            problem = f"{url} answered {error.response.status_code} {error.response.reason}."
        raise InputError(problem + " The same command resumes it." * resumable) from error
    except InputError:
        partial.discard()  # What has arrived is wrong.
        raise
    partial.discard()
    return content


def _session() -> requests.Session:
    session = requests.Session()
    # One publisher's host is reported to refuse Python's default User-Agent.
    session.headers.update(
        {"User-Agent": f"crowdbench/{version('crowdbench')}", "Accept-Encoding": "identity"}
    )
    retry = Retry(
        RETRIES,
        backoff_factor=BACKOFF_SECONDS,
        status_forcelist=(408, 429, 500, 502, 503, 504),
        raise_on_status=False,
        respect_retry_after_header=False,  # It may ask for hours.
    )
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def _request(session: requests.Session, url: str, partial: _Partial) -> requests.Response:
    """A response that goes on where `partial` ends. If the server offers none, `partial` is emptied."""
    if edition := partial.edition:
        rest = {"Range": f"bytes={partial.size}-", "If-Range": edition}
        response = session.get(url, headers=rest, stream=True, timeout=TIMEOUT_SECONDS)
        span = re.fullmatch(rf"bytes {partial.size}-(\d+)/(\d+)", response.headers.get("Content-Range", ""))
        to_the_end = span and int(span[1]) + 1 == int(span[2])
        # Some servers honour Range and ignore If-Range, so the edition is compared here too.
        if response.status_code == 206 and to_the_end and _edition(response) == edition:
            return response
        response.close()
    response = session.get(url, stream=True, timeout=TIMEOUT_SECONDS)
    response.raise_for_status()
    partial.begin(_edition(response))
    return response


def _chunks(session: requests.Session, url: str, partial: _Partial) -> Generator[bytes, None, None]:
    _, *columns = Progress.get_default_columns()
    columns = [
        TextColumn("{task.description}", markup=False),
        *columns,
        DownloadColumn(),
        TransferSpeedColumn(),
    ]
    with (
        _request(session, url, partial) as response,
        partial.path.open("a+b") as kept,
        Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress,
    ):
        length = response.headers.get("Content-Length", "")
        total = partial.size + int(length) if length.isdigit() else None
        task = progress.add_task(url.rpartition("/")[2], total=total, completed=partial.size)
        kept.seek(0)
        yield from iter(lambda: kept.read(CHUNK), b"")
        try:
            for chunk in response.iter_content(CHUNK):
                kept.write(chunk)
                progress.advance(task, len(chunk))
                yield chunk
        except requests.RequestException as error:
            raise _BrokeOff from error


class _ChunkReader(RawIOBase):
    """Chunks as a file, so that an archive is unpacked while it arrives."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._rest or next(self._chunks, b"")
        size = min(len(chunk), len(buffer))
        buffer[:size], self._rest = chunk[:size], chunk[size:]
        return size
