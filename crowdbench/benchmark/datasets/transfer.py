"""One file over HTTP, with pooch."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pooch
import requests

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.progress import Report, progress

TIMEOUT_SECONDS = 30
RETRIES = 2
CHUNK = 1 << 16
log = logging.getLogger(__name__)


@dataclass
class _Bar:
    """What pooch expects of a progress bar."""

    report: Report
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        self.done += size
        self.report(self.done, self.total or None)

    def reset(self) -> None:
        self.done = 0

    close = reset


def fetch(url: str, target: Path, suffices: Callable[[Path], bool]) -> None:
    """A download that breaks off starts again, unless the part that arrived `suffices`."""
    # One publisher's host is reported to refuse Python's default User-Agent.
    headers = {"User-Agent": f"crowdbench/{version('crowdbench')}", "Accept-Encoding": "identity"}

    def download(url: str, file: str, store: Any) -> None:
        with progress(target.name, forecast=True) as report:
            http = pooch.HTTPDownloader(_Bar(report), CHUNK, headers=headers, timeout=TIMEOUT_SECONDS)
            try:
                http(url, file, store)
            except requests.exceptions.ChunkedEncodingError:
                if not suffices(Path(file)):
                    raise

    log.info("Downloading %s", url)
    # No checksum of the bytes: each loader checks the content.
    store = pooch.Pooch(target.parent, "", {target.name: None}, {target.name: url}, retry_if_failed=RETRIES)
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        store.fetch(target.name, downloader=download)
    except requests.HTTPError as error:
        raise InputError(f"{url} answered {error.response.status_code} {error.response.reason}.") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise InputError(f"The download of {url} was cut off.") from error
    except requests.RequestException as error:
        raise InputError(f"Cannot download {url} ({type(error).__name__}).") from error
