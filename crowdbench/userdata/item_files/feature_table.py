"""The items' inputs as one DataFrame, whether they came from a file, an array or the caller's own frame."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbench.core.crowds.annotations import Floats
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.item_files.column_types import count_conflicts, use_of
from crowdbench.userdata.item_files.numbers import FORMS, OTHER_MARK, is_gap, looks_numeric, readings, tidy
from crowdbench.userdata.tables.addresses import holds_addresses
from crowdbench.userdata.tables.cells import as_text, first_line
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class FeatureTable:
    name: str
    frame: pd.DataFrame
    """A file's columns are all text, and its index holds the line numbers."""
    named: bool
    """Without names, the columns are called "1", "2" and so on."""
    ids: Sequence[str] | None = None
    """None if the rows have nothing but their positions."""
    id_column: str | None = None
    file: TextTable | None = None
    per_label: bool = False
    """It is a file of labels, so an item has as many rows as it has labels."""
    _numbers: dict[str, dict[str, Floats]] = field(default_factory=dict, repr=False)

    @classmethod
    def of_file(cls, file: TextTable, ids: Sequence[str] | None = None) -> Self:
        return cls(file.name, file.cells, file.has_header, ids, file=file)

    @classmethod
    def of_values(cls, name: str, values: pd.DataFrame | NDArray[Any]) -> Self:
        frame = pd.DataFrame(values, copy=False).reset_index(drop=True)
        if not (named := all(isinstance(column, str) for column in frame.columns)):
            frame.columns = pd.Index([str(index + 1) for index in range(frame.shape[1])])
        if not frame.columns.is_unique:
            raise InputError(
                f"{name} repeats the columns {listed(frame.columns[frame.columns.duplicated()])}."
            )
        if frame.empty:
            raise InputError(f"{name} is empty: its shape is {frame.shape}.")
        return cls(name, frame, named)

    @cached_property
    def columns(self) -> list[str]:
        """All but the ids."""
        return [column for column in self.frame.columns.tolist() if column != self.id_column]

    def cells(self, column: str) -> Texts:
        return self.frame[column] if self.file else as_text(self.frame[column])

    def is_text(self, column: str) -> bool:
        """A column with a few stray words is not: those are mistakes, which `numbers` points out."""
        if column in self._typed or "." in self._readings(column):
            return False
        cells = (cells := self.cells(column))[cells != ""]
        addresses = holds_addresses(cells.iloc[:10])  # 10.100.200.123 would pass for a number.
        if addresses or self._readings(column):
            return addresses
        sample = [cell for cell in cells.iloc[:: len(cells) // 1000 + 1].tolist() if not is_gap(cell)]
        return sum(map(looks_numeric, sample)) < len(sample) / 2

    def has_fractions(self, column: str) -> bool:
        found = self._readings(column).values()
        return bool(found) and bool((np.nan_to_num(next(iter(found))) % 1).any())

    def use_of_words(self, column: str) -> str:
        """As `use_of`, where an item that has several rows counts once."""
        cells = self.cells(column)
        pairs = pd.DataFrame({"id": self.ids or cells.index, "cell": cells.array})
        return use_of(column, pairs.drop_duplicates()["cell"])

    def varies(self, column: str, *, may_conflict: bool = False) -> bool:
        """Whether the rows of one item differ here; with `may_conflict`, whether those of most items do."""
        differing, several = count_conflicts(self.ids, self.cells(column)) if self.ids else (0, 0)
        return differing > (several / 2 if may_conflict else 0)

    def numbers(self, columns: Sequence[str]) -> NDArray[Any]:
        """(rows, columns) floats, NaN where missing. An error names a cell that is neither."""
        if columns and self._typed.issuperset(columns):
            typed = self.frame[list(columns)]
            values = typed.to_numpy(np.float32 if (typed.dtypes == np.float32).all() else np.float64)
        else:
            values = np.reshape([*map(self._column, columns)], (len(columns), len(self.frame))).T
        if len(infinite := np.argwhere(np.isinf(values))):
            line, column = self.frame.index[infinite[0, 0]], columns[infinite[0, 1]]
            raise InputError(f"{self.where(line)}: the value in column {column!r} is infinite.")
        return np.ascontiguousarray(values)

    @cached_property
    def _typed(self) -> set[str]:
        """The columns that hold numbers as such."""
        kinds = self.frame.dtypes.items()
        return {str(column) for column, kind in kinds if isinstance(kind, np.dtype) and kind.kind in "biuf"}

    def _readings(self, column: str) -> dict[str, Floats]:
        if column in self._typed:
            return {".": self.frame[column].to_numpy(np.float64)}
        if column not in self._numbers:
            cells = self.cells(column)
            found = readings(cells)
            if not found and all(map(looks_numeric, cells.iloc[:10])):
                found = readings(tidy(cells))
            self._numbers[column] = found
        return self._numbers[column]

    def _column(self, column: str) -> Floats:
        """A column shows its own decimal mark, unless all its cells are like `1.234` or `1,234`."""
        if not (found := self._readings(column)):
            points, commas = (tidy(self.cells(column)).str.fullmatch(form) for form in FORMS.values())
            if (points | commas).all():
                raise self._unclear(column, first_line(~points))
            line = first_line(~(points | commas))
            cell = listed([self.cells(column)[line]])
            raise InputError(f"{self.where(line)}: {cell} in column {column!r} is not a number.")
        if len(found) == 1 or np.array_equal(found["."], found[","], equal_nan=True):
            return next(iter(found.values()))
        return found[self._likely_mark(column, first_line(self.cells(column).str.contains("[.,]")))]

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks of the columns that fit only one."""
        return {mark for found in map(self._readings, self.columns) if len(found) == 1 for mark in found}

    def _likely_mark(self, column: str, line: int) -> str:
        cell, separator = self.cells(column)[line], self.file and self.file.separator
        own = "," if "," in cell else "."
        # Semicolons are the separator of places that write decimal commas.
        likely = self._marks or ({","} if separator == ";" else {"."})
        # Between commas, and among a workbook's true numbers, a point hardly ever marks thousands.
        usual = own == "." and separator in (",", None)
        if likely == {own} or (usual and own in likely):
            return own
        if len(self._marks) != 1 or usual:
            raise self._unclear(column, line)
        log.warning(
            f"{self.name}: in column {column!r}, read {cell!r} as {cell.replace(own, '')}, since the other "
            f"columns mark decimals with {OTHER_MARK[own]!r}."
        )
        return OTHER_MARK[own]

    def _unclear(self, column: str, line: int) -> InputError:
        return InputError(
            f"{self.where(line)}: in column {column!r}, the mark in {self.cells(column)[line]!r} may stand for "
            "decimals or thousands. Save the file with commas between cells, decimal points throughout and no "
            "thousands separators."
        )

    def where(self, line: object) -> str:
        return self.file.where(line) if self.file else f"{self.name}, row {line} (from 0)"
