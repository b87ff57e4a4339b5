"""A block of cells with a label in each, as wide tables and surveys have."""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.columns import unclear
from crowdbench.userdata.tables import limits
from crowdbench.userdata.tables.cells import TEXT
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import MISSING, label_key

log = logging.getLogger(__name__)

_GAPS = frozenset(("", "-1", *MISSING))


@dataclass(frozen=True, eq=False)
class Matrix:
    """Some columns of a table, with each cell as a number, so that thousands of columns cost little."""

    table: TextTable
    columns: list[str]
    codes: np.ndarray
    """(columns, rows) places in `spellings` and `keys`."""
    spellings: np.ndarray
    keys: np.ndarray
    """Equal for the spellings of one class."""

    @classmethod
    def of(cls, table: TextTable) -> "Matrix":
        encoded = table.stacked.dictionary_encode()
        codes, spellings = np.asarray(encoded.indices), np.asarray(encoded.dictionary)
        # A text that occurs once, as ids do, has no other spelling worth the time to look for.
        recurs = (np.bincount(codes) > 1) | (len(spellings) <= 10 * limits.MAX_CLASSES)
        keys = [label_key(text) if common else text for text, common in zip(spellings, recurs, strict=True)]
        return cls(
            table, table.columns, codes.reshape(len(table.columns), -1), spellings, np.array(keys, object)
        )

    def only(self, columns: list[str]) -> "Matrix":
        part = self.codes[pd.Index(self.columns).get_indexer(pd.Index(columns))]
        codes, used = pd.factorize(part.ravel())
        return Matrix(self.table, columns, codes.reshape(part.shape), self.spellings[used], self.keys[used])

    @cached_property
    def classes(self) -> np.ndarray:
        """(columns, rows) a number for each class, whatever its spelling; -1 for a gap."""
        classes: np.ndarray = pd.factorize(np.array([None if k in _GAPS else k for k in self.keys], object))[
            0
        ]
        return classes[self.codes]  # type: ignore[no-any-return]

    @cached_property
    def counts(self) -> dict[str, Counter[int]]:
        """How often each column holds each class."""
        columns, size = np.nonzero(self.classes >= 0)[0], len(self.keys)
        pairs = pd.Series(columns * size + self.classes[self.classes >= 0]).value_counts(sort=False)
        counts: list[Counter[int]] = [Counter() for _ in self.columns]
        for pair, number in zip(pairs.index.tolist(), pairs.tolist(), strict=True):
            counts[pair // size][pair % size] = number
        return dict(zip(self.columns, counts, strict=True))

    @cached_property
    def users(self) -> Counter[int]:
        """How many columns hold each class."""
        return Counter(label for counts in self.counts.values() for label in counts)

    def foreign(self, least: int = 3) -> list[str]:
        """Labels draw on the same classes; these columns have `least` values or more, mostly of their own."""
        foreign = []
        for column, counts in self.counts.items():
            own = [number for label, number in counts.items() if self.users[label] == 1]
            total = counts.total()
            if (total >= least and sum(own) >= 0.8 * total + 0.01) or len(own) > max(3, len(counts) / 2):
                foreign.append(column)
        return foreign

    def check_labels(self) -> None:
        """Refuse to guess that these cells are labels unless they look it."""
        if len(self.foreign()) == len(self.columns) or max(self.users.values(), default=0) == 1:
            raise unclear(self.table, "cannot tell which columns hold the items, annotators and labels")
        if foreign := self.foreign():
            raise unclear(
                self.table, f"the values in {listed(foreign, 30)} are unlike those in other columns"
            )
        if sum(bool(re.fullmatch(r"-?[0-9]+\.[0-9]+(e.*)?", key)) for key in self.keys) > 20:
            raise unclear(self.table, "the cells look like measurements, not classes")
        groups: list[tuple[set[int], int]] = []
        for counts in self.counts.values():
            touched = [group for group in groups if not group[0].isdisjoint(counts)]
            merged = set(counts).union(*(one[0] for one in touched)), 1 + sum(one[1] for one in touched)
            groups = [merged, *(group for group in groups if group not in touched)]
        if sum(size > 1 for _, size in groups) > 1:
            raise unclear(self.table, "the columns fall into groups that have no value in common")
        rows = self.codes[:, self.table.used_rows]
        if rows.shape[1] > 5 and all(
            re.fullmatch("[0-9]{1,9}", self.keys[code]) for code in pd.unique(rows.ravel())
        ):
            numbers = np.array([int(key) if key.isdecimal() else 0 for key in self.keys])[rows]
            if np.ptp(numbers.sum(axis=0)) == 0 and np.ptp(numbers, axis=1).any():
                raise unclear(
                    self.table, "all rows have the same sum, like counts of votes, which do not say who voted"
                )

    def minus_ones(self, options: ReadOptions) -> np.ndarray:
        """(spellings,) which are -1, if that stands for no label here."""
        minus_one: np.ndarray = self.keys == "-1"
        classes = set(self.keys) - _GAPS
        if options.get("missing") is not None or not minus_one.any() or any(k[0] == "-" for k in classes):
            return np.zeros_like(minus_one)
        used = self.codes[(self.keys != "")[self.codes].any(axis=1)][:, self.table.used_rows]
        gaps = (np.isin(self.keys, list(_GAPS)) & ~minus_one)[used].any()
        # A table that marks gaps in another way has no need of -1 for them.
        if gaps or classes == {"1"} or (self.table.has_header and classes == {"0", "1"}):
            raise InputError(
                f"{self.table.name}: -1 may be a class here, or stand for no label. "
                "Pass --missing='' if it is a class, or --missing=-1 if it is no label."
            )
        log.warning(
            f"{self.table.name}: read -1 as no label in {counted(minus_one[used].sum(), 'cell')}. "
            "If it is a class, pass --missing=''."
        )
        return minus_one

    def labels(self, row_ids: "pd.Series[str]", column_ids: list[str], absent: np.ndarray) -> pd.DataFrame:
        """A `row`, `column` and `label` for each label, indexed by line. `absent` marks spellings for none."""
        spellings = pd.array(self.spellings, dtype=TEXT)
        spellings[absent] = ""
        filled = (spellings != "").to_numpy(dtype=bool)[self.codes]
        filled[:, 0] |= ~filled.any(axis=1)  # so that an empty column is still named, and reported
        found = unpivot(self.codes.T, filled.T)
        rows, columns, labels = (column.to_numpy() for _, column in found.items())
        texts = row_ids.array[rows], pd.array(column_ids, dtype=TEXT)[columns], spellings[labels]
        titles = ("row", "column", "label")
        return pd.DataFrame(dict(zip(titles, texts, strict=True)), index=self.table.cells.index[rows])


def unpivot(cells: np.ndarray, filled: np.ndarray) -> pd.DataFrame:
    """A row per filled cell: the places of its `row` and its `annotator`, and the `label` as it stands."""
    annotators, rows = np.nonzero(filled.T)
    return pd.DataFrame({"row": rows, "annotator": annotators, "label": cells[rows, annotators]})
