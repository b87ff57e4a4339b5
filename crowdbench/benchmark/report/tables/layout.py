"""A table as every format receives it: plain text in cells, and the same numbers as records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

MISSING, UNLIKE = "–", "≠"

Record = dict[str, object]


@dataclass(frozen=True)
class Cell:
    text: str = ""
    spread: str = ""
    mark: str = ""
    bold: bool = False

    @property
    def number(self) -> str:
        return f"{self.text}±{self.spread}" if self.spread else self.text


@dataclass(frozen=True)
class Head:
    group: str
    name: str
    detail: str = ""
    attached: bool = False
    """Never parted from the column before it."""


@dataclass(frozen=True)
class Line:
    labels: tuple[str, ...]
    cells: Sequence[Cell]


@dataclass
class Table:
    title: str
    caption: str
    stubs: tuple[str, ...]
    """The headings of the lines' labels."""
    heads: Sequence[Head]
    sections: list[list[Line]]
    """Rules divide the sections."""
    notes: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    bold_means: str = "the top score"
    hints: list[str] = field(default_factory=list)
    """Advice on commands. It follows the notes, except in LaTeX, where it is a comment."""
    paper_columns: int = 8
    """How many columns fit across a page. LaTeX continues with the rest in another table."""

    @property
    def lines(self) -> list[Line]:
        return [line for section in self.sections for line in section]

    @property
    def signs(self) -> str:
        """The cells' texts and marks together, for finding which need explaining."""
        return " ".join(f"{cell.text} {cell.mark}" for line in self.lines for cell in line.cells)

    @property
    def has_bold(self) -> bool:
        return any(cell.bold for line in self.lines for cell in line.cells)

    @property
    def caption_with_bold(self) -> str:
        return f"{self.caption} Bold is {self.bold_means}." if self.has_bold else self.caption

    @property
    def groups(self) -> list[tuple[str, list[int]]]:
        """Each run of columns under one group heading, with their indices."""
        runs = groupby(range(len(self.heads)), key=lambda index: self.heads[index].group)
        return [(group, list(members)) for group, members in runs]

    def take(self, columns: Sequence[int]) -> "Table":
        sections = [
            [Line(line.labels, [line.cells[index] for index in columns]) for line in section]
            for section in self.sections
        ]
        return replace(self, heads=[self.heads[index] for index in columns], sections=sections)

    def split(self, widths: Sequence[int], room: int) -> Iterator["Table"]:
        """Blocks of columns that fit the room, cut between groups where a group can stay whole."""
        units: list[list[int]] = []
        for _, group in self.groups:
            whole = sum(widths[index] for index in group) <= room
            for index in group:
                if index != group[0] and (whole or self.heads[index].attached):
                    units[-1].append(index)
                else:
                    units.append([index])
        block: list[int] = []
        for unit in units:
            if block and sum(widths[index] for index in block + unit) > room:
                yield self.take(block)
                block = []
            block += unit
        yield self.take(block)
