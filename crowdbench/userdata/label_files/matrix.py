"""What the values say about a block of columns that may each hold one annotator's labels."""

import re
from collections.abc import Sequence
from copy import copy
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crowdbench.core.util.wording import listed
from crowdbench.userdata.label_files.answers import undressed
from crowdbench.userdata.tables import limits, names
from crowdbench.userdata.tables.cells import stacked
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import GAPS, label_key


class Matrix:
    def __init__(self, table: TextTable, columns: Sequence[str]) -> None:
        self.columns = np.array(columns, dtype=object)
        cells = stacked(table.cells[list(columns)])
        codes, texts = pd.factorize(cells[np.tile(table.used_rows, len(columns))])
        # A text that occurs once among very many, as ids do, has no other spelling worth looking for.
        keys, tidy = (
            np.array(texts, object),
            (np.bincount(codes) > 1) | (len(texts) <= 10 * limits.MAX_CLASSES),
        )
        keys[tidy] = [label_key(undressed(text)) for text in keys[tidy]]
        numbers, self.keys = pd.factorize(np.array([None if key in GAPS else key for key in keys], object))
        self.classes: np.ndarray = numbers[codes].reshape(len(columns), -1)
        """(columns, rows) a number for each class, whatever its spelling; -1 for a gap."""
        self.counts = self._counts(self.classes)
        self.shared = (self.counts > 0).sum(axis=0) > 1
        """(classes,) which occur in several columns."""

    def _counts(self, classes: np.ndarray) -> sparse.csr_array:
        places = np.nonzero(classes >= 0)[0], classes[classes >= 0]
        return sparse.csr_array((np.ones(len(places[0])), places), shape=(len(classes), len(self.keys)))

    def foreign(self, least: int = 3) -> list[str]:
        """Annotators draw on the same classes; these columns have `least` values or more, mostly their own."""
        cells, own_cells = self.counts.sum(axis=1), self.counts @ ~self.shared
        used = (self.counts > 0).astype(int)
        kinds, own_kinds = used.sum(axis=1), used @ ~self.shared
        # A language model's many stray answers are each its own, but most of its answers are classes.
        many = (own_kinds > np.maximum(3, kinds / 2)) & (own_cells > cells / 3)
        return list(self.columns[((cells >= least) & (own_cells > 0.8 * cells)) | many])

    def groups(self) -> list[list[str]]:
        """The sets of two or more columns that have classes in common, without the foreign ones."""
        used = sparse.diags_array(1.0 * ~np.isin(self.columns, self.foreign())) @ self.counts
        links = sparse.block_array([[None, used], [used.T, None]]) > 0
        parts = connected_components(links)[1][: len(self.columns)]
        return [list(self.columns[parts == part]) for part in np.flatnonzero(np.bincount(parts) > 1)]

    def doubt(self) -> str | None:
        """Why these cells may not be votes, if they may not."""
        groups, foreign = self.groups(), self.foreign()
        if not groups:
            return "cannot tell which columns hold the items, annotators and labels"
        if foreign or groups[1:]:
            return f"the values in {listed(foreign or groups[1], 8)} are unlike those in other columns"
        if sum(bool(re.fullmatch(r"-?[0-9]+\.[0-9]+(e.*)?", key)) for key in self.keys) > 20:
            return "the cells look like measurements, not classes"
        if self.classes.shape[1] > 5 and all(key.isdecimal() and len(key) < 9 for key in self.keys):
            numbers = np.append(self.keys.astype(int), 0)[self.classes]
            if np.ptp(numbers.sum(axis=0)) == 0 and np.ptp(numbers, axis=1).any():
                return "all rows have the same sum, like counts of votes, which do not say who voted"
        if self.agreement() < -2 and not self.seems_sideways():
            return "the columns agree less than chance would have it, like names, counts or options"
        return None

    def agreeing_pairs(self) -> float:
        votes = self._counts(self.classes.T).data
        return float((votes * (votes - 1)).sum() / 2)

    def agreement(self, least: int = 15) -> float:
        """Fleiss' kappa in standard errors; NaN with fewer than `least` pairs of labels, or with one class."""
        votes = (self.classes >= 0).sum(axis=0)
        pairs, chance = (votes * (votes - 1)).sum() / 2, ((self.counts.sum(axis=0) / votes.sum()) ** 2).sum()
        if pairs < least or (votes > 1).sum() < 3 or chance == 1:
            return np.nan
        return float((self.agreeing_pairs() - chance * pairs) / np.sqrt(chance * (1 - chance) * pairs))

    def seems_sideways(self) -> bool:
        """Whether the labels agree within columns and not within rows, as a survey's do."""
        turned = copy(self)
        turned.classes = self.classes.T
        return not self.agreement() > 2 and turned.agreement() > 2

    def never_outvoted(self) -> list[str]:
        """Full columns that always side with the other columns' majority, which each of those often misses."""
        classes = self.classes
        if not 4 <= len(classes) <= 50:
            return []
        support = np.array([(classes == column).sum(axis=0) * (column >= 0) for column in classes])
        rival = np.array([(support * (classes != column)).max(axis=0) for column in classes])
        outvoted = ((support > 0) & (rival >= support)).sum(axis=1)
        if (outvoted > 0).sum() < 3 or outvoted[outvoted > 0].min() < 8:
            return []
        found = self.columns[((classes >= 0).mean(axis=1) > 0.95) & (outvoted == 0)]
        return [column for column in found if not names.is_person(column)]

    def may_be_long(self) -> bool:
        """Items and annotators have no gaps and pair up once, while two annotators' labels pair up often."""
        full = self.classes[:4][(self.classes[:4] >= 0).all(axis=1)]
        pairs = (len(np.unique(one * len(self.keys) + other)) for one, other in combinations(full, 2))
        tall = 2 < len(self.columns) <= max(full.shape[1], 5)
        return tall and any(distinct > full.shape[1] / 2 for distinct in pairs)
