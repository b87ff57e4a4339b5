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

from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_arrays, hash_json
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.features.categories import Categories
from crowdbench.engine.features.columns import Columns
from crowdbench.engine.features.mixed import mix, unmix
from crowdbench.userdata.item_files.feature_table import FeatureTable
from crowdbench.userdata.tables.values import MISSING, label_key

log = logging.getLogger(__name__)

# The encoders read 256 to 384 tokens, which is at least about as much English.
LONG_TEXT = 1000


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

    def blanks(self) -> pd.DataFrame:
        """(items, columns) which values are missing."""
        numbers = pd.DataFrame(np.isnan(self.values), columns=self.columns.numeric)
        words = pd.DataFrame({name: cells == "" for name, cells in self.words.items()}, numbers.index)
        return numbers.join(words)

    def unknown(self) -> pd.DataFrame:
        """(items, columns) which values are missing, or are new or rare in a column of categories that matters."""
        unknown = self.blanks()
        for name, known in self.columns.categories.items():
            if known.essential and name in self.words:
                unknown[name] |= ~pd.Series(self.words[name]).isin(known.values)
        return unknown

    def learnt_from(self, rows: Ints, votes: Annotations) -> Self:
        """With the common categories and the blanks of these rows, which are the first items of `votes`."""
        labels = votes.vote_counts().argmax(axis=1)[: len(rows)]
        learnt = {name: Categories.learn(self.words[name][rows], labels) for name in self.columns.categories}
        if texts := self.columns.texts:
            log.info(f"{self.name}: took {listed(texts)} for the items' texts.")
        if learnt:
            log.info(f"{self.name}: took {listed(learnt, 10)} for categories.")
        columns = self.columns.model_copy(update={"categories": learnt})
        rates = replace(self, columns=columns).unknown().iloc[rows].mean()
        blank = {name: round(rate, 4) for name, rate in rates.items() if rate}
        return replace(self, columns=columns.model_copy(update={"blank": blank}))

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
            if rare := Counter(key for key in self.words.get(name, ()) if key not in common):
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
                    "encoder reads a text only up to its limit, which for the default one is a little more."
                )


def read_features(table: FeatureTable, found: Mapping[str, str], columns: Columns) -> Features:
    """Every row. `found` has the table's column for each feature, and a feature without one is blank."""
    present = [name for name in columns.numeric if name in found]
    values = table.numbers([found[name] for name in present])
    if len(present) < len(columns.numeric):
        values = pd.DataFrame(values, columns=present).reindex(columns=columns.numeric).to_numpy()
    words = {}
    for name in columns.worded:
        if name in found:
            cells = table.cells(found[name]).to_numpy(object)
            words[name] = _category_keys(cells) if name in columns.categories else _same_texts(cells)
        elif name in columns.texts:
            words[name] = np.full(len(values), "", object)
    return Features(table.name, tuple(map(str, table.ids or range(len(values)))), values, columns, words)


def _same_texts(cells: NDArray[Any]) -> NDArray[Any]:
    """The same text, however it was saved."""
    alike = (text.replace("\r\n", "\n").replace("\u00a0", " ") for text in cells)
    return np.array([unicodedata.normalize("NFC", text) for text in alike], object)


def stack(tables: Sequence[FeatureTable], found: Sequence[Mapping[str, str]], columns: Columns) -> Features:
    """The features of several files, a row per id. Rows without ids are numbered from 0."""
    name = ", ".join(table.name for table in tables)
    if len(tables) > 1 and (nameless := [table.name for table in tables if table.ids is None]):
        raise InputError(
            f"{nameless[0]} has no ids, which each of several inputs needs. "
            "Name its column with --id-column, or give --row-ids FILE=IDS."
        )
    parts = [read_features(table, own, columns) for table, own in zip(tables, found, strict=True)]
    ids = [item for part in parts for item in part.ids]
    values = np.concatenate([part.values for part in parts])
    words = {
        column: np.concatenate([part.words.get(column, np.full(len(part.ids), "", object)) for part in parts])
        for column in columns.worded
        if any(column in part.words for part in parts)
    }
    features = Features(name, tuple(ids), values, columns, words)

    if (empty := features.blanks().all(axis=1).to_numpy()).any():
        if empty.all():
            raise InputError(f"{name} holds no values in {listed(columns.names)}.")
        features = features.select(np.flatnonzero(~empty))
        left = set(features.ids)
        if lost := [item for item in dict.fromkeys(ids) if item not in left]:
            what = "a text" if columns.texts == columns.names else "any feature"
            log.warning(f"{name}: left out {counted(len(lost), 'item')} without {what}: {listed(lost)}.")
    single = _one_row_each(features)
    if (repeats := len(features.ids) - len(single.ids)) and not tables[0].per_label:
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


def _category_keys(cells: NDArray[Any]) -> NDArray[Any]:
    """One spelling for each value, as for labels: `Red` is `red`, and `2.0` is `2`."""
    codes, spellings = pd.factorize(cells)
    return np.array(["" if key in MISSING else key for key in map(label_key, spellings)], object)[codes]
