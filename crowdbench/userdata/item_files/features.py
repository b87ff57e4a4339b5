"""A user's features: numbers, categories and texts, with several files' rows as one table."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_arrays, hash_json
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.features.categories import Categories
from crowdbench.engine.features.columns import Columns
from crowdbench.engine.features.mixed import mix, unmix
from crowdbench.userdata.item_files.feature_file import Sheet
from crowdbench.userdata.tables.values import MISSING, label_key

log = logging.getLogger(__name__)

# The default encoder reads 384 tokens, which is about as much English.
LONG_TEXT = 1500


@dataclass(frozen=True, eq=False)
class Features:
    name: str
    ids: tuple[str, ...]
    values: NDArray[Any]
    """(items, numeric columns), NaN where missing."""
    columns: Columns
    words: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """(items,) for each column of texts or categories, `""` where missing. Absent categories are unknown."""

    def select(self, rows: Ints) -> Self:
        words = {name: cells[rows] for name, cells in self.words.items()}
        return replace(self, ids=tuple(self.ids[row] for row in rows), values=self.values[rows], words=words)

    def without(self, dropped: Collection[str]) -> Self:
        if not dropped:
            return self
        if not (columns := self.columns.without(dropped)).names:
            raise InputError(f"{self.name} has no column left that can be a feature.")
        values = self.values[:, [name not in dropped for name in self.columns.numeric]]
        words = {name: self.words[name] for name in columns.worded}
        return replace(self, values=values, columns=columns, words=words)

    def with_categories_of(self, rows: Ints) -> Self:
        """The features with the categories that are common among these rows. A notice says what is encoded."""
        learnt = {name: Categories.learn(self.words[name][rows]) for name in self.columns.categories}
        if texts := self.columns.texts:
            log.info(f"{self.name}: took {listed(texts)} for the items' texts.")
        if learnt:
            log.info(f"{self.name}: took {listed(learnt, 10)} for categories.")
        return replace(self, columns=self.columns.model_copy(update={"categories": learnt}))

    def raw(self) -> NDArray[Any]:
        """As a data set or a model takes them, but with gaps. The categories' indicators follow the numbers."""
        if not self.columns.worded:
            return self.values
        indicators = [
            known.encode(self.words[name])
            if name in self.words
            else np.full((len(self.values), len(known.values)), np.nan)
            for name, known in self.columns.categories.items()
        ]
        texts = np.empty((len(self.values), len(self.columns.texts)), object)
        for place, name in enumerate(self.columns.texts):
            texts[:, place] = self.words[name]
        return mix(texts, np.hstack([self.values, *indicators]))

    def locate(self, ids: Sequence[str]) -> Ints:
        """Each id's row, or -1."""
        return pd.Index(self.ids, dtype=object).get_indexer(pd.Index(ids, dtype=object)).astype(np.int64)

    def fingerprint(self) -> str:
        texts, numbers = unmix(self.raw())
        # A NaN's bits differ between machines, and no value is infinite.
        of_numbers = hash_arrays(np.where(np.isnan(numbers), np.inf, numbers))
        return hash_json([texts.tolist(), of_numbers]) if self.columns.texts else of_numbers

    def report(self) -> None:
        """Notices on the values that are not used as they stand."""
        if (gaps := np.isnan(self.values)).any():
            numeric = self.columns.numeric
            where = listed(numeric[place] for place in np.flatnonzero(gaps.any(axis=0)))
            log.warning(
                f"{self.name}: filled {counted(gaps.sum(), 'missing value')} with the training mean, in {where}."
            )
        for name, known in self.columns.categories.items():
            common = set(known.values)
            if rare := Counter(key for key in self.words[name] if key not in common):
                log.warning(
                    f"{self.name}: in {name!r}, {counted(rare.total(), 'value')} too seldom seen in training "
                    f"counted as {'one category' if known.pooled else 'unknown'}: {listed(sorted(rare))}."
                )
        for name in self.columns.texts:
            lengths = np.array([len(text) for text in self.words[name]])
            if empty := int((lengths == 0).sum()):
                log.warning(
                    f"{self.name}: encoded {counted(empty, 'empty text')} in {name!r} like any other."
                )
            if long := int((lengths > LONG_TEXT).sum()):
                log.warning(
                    f"{self.name}: {name!r} has {counted(long, 'text')} of over {LONG_TEXT:,} characters. The "
                    "encoder reads a text only up to its limit, which for the default one is about there."
                )


def as_words(name: str, cells: NDArray[Any], columns: Columns) -> NDArray[Any]:
    """A column's cells as `Features.words` holds them."""
    if name in columns.categories:
        return category_keys(cells)
    # The same text, however it was saved.
    alike = (text.replace("\r\n", "\n").replace("\u00a0", " ") for text in cells)
    return np.array([unicodedata.normalize("NFC", text) for text in alike], object)


def stack(sheets: Sequence[Sheet], chosen: Sequence[Sequence[str]], columns: Columns) -> Features:
    """These columns of each sheet, a row per id. Rows without ids are numbered from 0."""
    name = ", ".join(sheet.name for sheet in sheets)
    if len(sheets) > 1 and (nameless := [sheet.name for sheet in sheets if sheet.ids is None]):
        raise InputError(
            f"{nameless[0]} has no ids, which each of several inputs needs. "
            "Name its column with --id-column, or give --row-ids FILE=IDS."
        )
    ids = [str(item) for sheet in sheets for item in sheet.ids or range(sheet.shape[0])]
    pairs = [
        (sheet, dict(zip(columns.names, own, strict=True))) for sheet, own in zip(sheets, chosen, strict=True)
    ]
    values = np.concatenate([sheet.numbers([own[one] for one in columns.numeric]) for sheet, own in pairs])
    words = {
        one: as_words(one, np.concatenate([sheet.words(own[one]) for sheet, own in pairs]), columns)
        for one in columns.worded
    }
    features = Features(name, tuple(ids), values, columns, words)

    empty = np.logical_and.reduce([np.isnan(values).all(axis=1), *(cells == "" for cells in words.values())])
    if empty.any():
        if empty.all():
            raise InputError(f"{name} holds no values in {listed(columns.names)}.")
        features = features.select(np.flatnonzero(~empty))
        left = set(features.ids)
        if lost := [item for item in dict.fromkeys(ids) if item not in left]:
            what = "a text" if columns.texts == columns.names else "any feature"
            log.warning(f"{name}: left out {counted(len(lost), 'item')} without {what}: {listed(lost)}.")
    single = _one_row_each(features)
    if (repeats := len(features.ids) - len(single.ids)) and not sheets[0].per_label:
        log.warning(f"{name}: left out {counted(repeats, 'repeated row')}.")
    return single


def _one_row_each(features: Features) -> Features:
    codes = pd.factorize(np.array(features.ids, dtype=object))[0]
    firsts = np.unique(codes, return_index=True)[1]
    if len(firsts) == len(codes):
        return features
    own, first = features.values, features.values[firsts[codes]]
    if len(differs := np.argwhere((own != first) & ~(np.isnan(own) & np.isnan(first)))):
        row, place = differs[0]
        raise _differing(features, features.ids[row], features.columns.numeric[place])
    single = features.select(firsts)
    return replace(single, words={name: _settled(features, name, codes) for name in features.words})


def _settled(features: Features, column: str, codes: Ints) -> NDArray[Any]:
    """Each id's filled cell. Where a few ids have several texts, as after a correction, it is the commonest."""
    found: list[Counter[str]] = [Counter() for _ in range(codes.max() + 1)]
    for code, cell in zip(codes.tolist(), features.words[column], strict=True):
        if cell:
            found[code][cell] += 1
    ids = list(dict.fromkeys(features.ids))
    if differing := [item for item, cells in zip(ids, found, strict=True) if len(cells) > 1]:
        several = sum(cells.total() > 1 for cells in found)
        if column not in features.columns.texts or len(differing) > several / 2:
            raise _differing(features, differing[0], column)
        log.warning(
            f"{features.name}: took the commonest text for {counted(len(differing), 'item')} with several in "
            f"{column!r}: {listed(differing)}."
        )
    return np.array(
        [max(cells, key=lambda cell: (cells[cell], len(cell), cell), default="") for cells in found], object
    )


def _differing(features: Features, item: str, column: str) -> InputError:
    return InputError(
        f"{features.name}: the id {listed([item])} has several rows, which differ in {column!r}. "
        "Keep one row per item."
    )


def known_means(raw: NDArray[Any]) -> NDArray[np.float64]:
    """(numbers,) the mean of the values that are not missing; 0 if all are."""
    values = unmix(raw)[1]
    counts = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    means: NDArray[np.float64] = np.nansum(values, axis=0, dtype=np.float64) / counts
    return means


def category_keys(cells: NDArray[Any]) -> NDArray[Any]:
    """One spelling for each value, as for labels: `Red` is `red`, and `2.0` is `2`."""
    codes, spellings = pd.factorize(cells)
    return np.array(["" if key in MISSING else key for key in map(label_key, spellings)], object)[codes]
