"""Tables for a terminal, split into blocks that fit its width.

Lines are laid out here because rich's tables have no headings that span columns, and shrink
cells that do not fit.
"""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

from crowdbench.benchmark.report.tables.layout import Cell, Table
from crowdbench.core.util.wording import printable

GAP = 2
STAR = "*"


def as_terminal(tables: Sequence[Table], width: int, styled: bool) -> str:
    """With `styled`, bold is an escape sequence; without, a star."""
    parts = []
    for table in tables:
        title = [_bold(line) if styled else line for line in _wrap(table.title, width)]
        parts.append([*title, *_wrap(table.caption_with_bold if styled else table.caption, width)])
        room = width + GAP - sum(_stub_widths(table))
        parts += [_block(block, styled) for block in table.split(_widths(table, styled), room)]
        starred = table.has_bold and not styled
        notes = [f"{STAR}: {table.bold_means}."] * starred + table.notes + table.hints
        parts.append([line for note in notes for line in _wrap(note, width, "  ")])
    return "\n\n".join("\n".join(line.rstrip() for line in part) for part in parts if part) + "\n"


def _bold(text: str) -> str:
    return f"\x1b[1m{text}\x1b[0m"


def _wrap(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(printable(text), max(width, 20), subsequent_indent=indent, break_on_hyphens=False)


def _pad(text: str, width: int) -> str:
    return printable(text) + " " * (width - cell_len(printable(text)))


def _needs(texts: Sequence[str]) -> int:
    return max(cell_len(printable(text)) for text in texts) + GAP


def _stub_widths(table: Table) -> list[int]:
    return [_needs([stub, *(line.labels[i] for line in table.lines)]) for i, stub in enumerate(table.stubs)]


def _indents(table: Table) -> list[int]:
    """Each column's longest mean, against which the others are right-aligned."""
    return [max(len(line.cells[index].text) for line in table.lines) for index in range(len(table.heads))]


def _plain(cell: Cell, indent: int, styled: bool) -> str:
    star = STAR if cell.bold and not styled else ""
    return f"{' ' * (indent - len(cell.text))}{cell.number}{star} {cell.mark}".rstrip()


def _widths(table: Table, styled: bool) -> list[int]:
    widths = [
        _needs([head.name, head.detail, *(_plain(line.cells[index], indent, styled) for line in table.lines)])
        for index, (head, indent) in enumerate(zip(table.heads, _indents(table), strict=True))
    ]
    for group, members in table.groups:
        widths[members[-1]] += max(0, _needs([group]) - sum(widths[index] for index in members))
    return widths


def _block(table: Table, styled: bool) -> list[str]:
    stubs, widths, indents = _stub_widths(table), _widths(table, styled), _indents(table)
    margin, rule = " " * sum(stubs), "─" * (sum(stubs) + sum(widths) - GAP)

    groups = margin + "".join(_pad(group, sum(widths[i] for i in members)) for group, members in table.groups)
    names = "".join(map(_pad, [*table.stubs, *(head.name for head in table.heads)], stubs + widths))
    details = margin + "".join(map(_pad, (head.detail for head in table.heads), widths))

    lines = [line for line in (groups, names, details) if line.strip()]
    for section in table.sections:
        lines.append(rule)
        for line in section:
            text = "".join(map(_pad, line.labels, stubs))
            for cell, indent, width in zip(line.cells, indents, widths, strict=True):
                shown = _pad(_plain(cell, indent, styled), width)
                text += shown.replace(cell.number, _bold(cell.number), 1) if cell.bold and styled else shown
            lines.append(text)
    return lines
