"""Folders of a user's images, and which image an item's id means."""

import hashlib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

import numpy as np
from PIL import Image

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_json
from crowdbench.core.util.wording import listed

_EXTENSION = re.compile(r"\.(jpe?g|jfif|png|bmp|gif|tiff?|webp|avif|p[bgp]m)$", re.IGNORECASE)
Parts = tuple[str, ...]


def _parts(text: str) -> Parts:
    if "://" in text:
        with suppress(ValueError):
            text = unquote(urlsplit(text).path)
    # macOS stores accents apart from their letters.
    pieces = re.split(r"[/\\]", unicodedata.normalize("NFC", text))
    return tuple(piece for piece in pieces if piece not in ("", ".")) or ("",)


def _bare(parts: Parts) -> Parts:
    return (*parts[:-1], _EXTENSION.sub("", parts[-1]))


@dataclass(frozen=True, eq=False)
class Images:
    name: str
    ids: tuple[str, ...]
    """Paths from the folder; with several folders, from the one that holds them all."""
    paths: tuple[Path, ...]
    depths: tuple[int, ...]
    """How many parts of each path lie inside its folder."""

    def select(self, rows: Ints) -> Self:
        return replace(
            self,
            ids=tuple(self.ids[row] for row in rows),
            paths=tuple(self.paths[row] for row in rows),
            depths=tuple(self.depths[row] for row in rows),
        )

    def locate(self, ids: Sequence[str]) -> Ints:
        """Each id's image, or -1. The id is the end of the image's path, or the other way round.

        `cats/1.jpg` thus never means `dogs/1.jpg`. The extension may be left out.
        """
        inside, endings = defaultdict[Parts, set[int]](set), defaultdict[Parts, set[int]](set)
        for row, (path, depth) in enumerate(zip(self.paths, self.depths, strict=True)):
            for form in (_parts(path.as_posix()), _bare(_parts(path.as_posix()))):
                inside[form[-depth:]].add(row)
                for start in range(len(form)):
                    endings[form[start:]].add(row)

        rows, claims = np.full(len(ids), -1), defaultdict[int, list[str]](list)
        for place, text in enumerate(ids):
            parts = _parts(text)
            tries = [inside.get(parts), endings.get(parts)]
            tries += [inside.get(parts[start:]) for start in range(1, len(parts))]
            if not (found := next(filter(None, tries), None)):
                continue
            if len(found) > 1:
                raise InputError(
                    f"The id {listed([text])} fits several images: "
                    f"{listed(self.ids[row] for row in sorted(found))}. Use more of the path as the id."
                )
            rows[place] = row = min(found)
            claims[row].append(text)
        for row, texts in claims.items():
            forms = sorted((_bare(_parts(text)) for text in texts), key=len)
            if any(longer[-len(shorter) :] != shorter for shorter, longer in pairwise(forms)):
                raise InputError(f"The ids {listed(texts)} all fit the one image {self.paths[row]}.")
        return rows

    def fingerprint(self) -> str:
        try:
            return hash_json([hashlib.sha256(path.read_bytes()).hexdigest() for path in self.paths])
        except OSError as error:
            raise InputError(f"Cannot read the image {error.filename}: {error.strerror}.") from error

    def side(self, limit: int) -> int:
        """The size to read them at: enlarging them all to `limit` would only cost memory."""
        side = 8
        for path in self.paths:
            # A file that cannot be opened is named when it is read.
            with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(path) as image:
                side = max(side, min(image.size))
            if side >= limit:
                return limit
        return side


def is_image_source(path: Path) -> bool:
    return path.is_dir() or bool(_EXTENSION.search(path.name))


def image_files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links are followed, since data sets are often assembled from them; `above` stops a loop."""
    if (real := folder.resolve()) in above:
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            yield from image_files(path, above | {real})
        elif _EXTENSION.search(path.name):
            yield path


def find_images(sources: Sequence[Path]) -> Images:
    """The images in these folders and below them. A source may also be a single image."""
    depths: dict[Path, int] = {}
    folders = []
    for source in sources:
        # Not resolved: ids are spelled as the user sees the files, not as links' targets are.
        path = Path(os.path.normpath(source.absolute()))
        folder, found = (path, list(image_files(path))) if path.is_dir() else (path.parent, [path])
        if not found:
            raise InputError(f"{source} holds no images (JPEG, PNG, BMP, GIF, TIFF, WebP, AVIF or PPM).")
        folders.append(folder)
        depths |= {image: len(image.parts) - len(folder.parts) for image in found}
    shared = len(Path(os.path.commonpath(folders)).parts) if len({f.anchor for f in folders}) == 1 else 0
    ids = tuple(Path(*image.parts[shared:]).as_posix() for image in depths)
    return Images(", ".join(map(str, sources)), ids, tuple(depths), tuple(depths.values()))
