"""Tables in GitHub's Markdown."""

import re
from collections.abc import Iterable, Sequence

from crowdbench.benchmark.report.tables.layout import Cell, Table
from crowdbench.core.util.wording import printable


def as_markdown(tables: Sequence[Table]) -> str:
    parts = []
    for table in tables:
        heads = [" ".join(filter(None, (h.group, h.name, h.detail and f"({h.detail})"))) for h in table.heads]
        rows = [
            _row(map(escape, [*table.stubs, *heads])),
            _row([":--"] * len(table.stubs) + ["--:"] * len(heads)),
            *(_row([*map(escape, line.labels), *map(_cell, line.cells)]) for line in table.lines),
        ]
        parts += [f"**{escape(table.title).strip()}**", _paragraph(table.caption_with_bold), "\n".join(rows)]
        parts += map(_paragraph, table.notes + table.hints)
    return "\n\n".join(parts) + "\n"


def escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~$&@]|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(text))


def _paragraph(text: str) -> str:
    """A note may begin with a user's text, which must not open a heading or a list."""
    return re.sub(r"^([0-9]*)([#+=.)-])", r"\1\\\2", escape(text).strip())


def _cell(cell: Cell) -> str:
    return f"{f'**{cell.number}**' if cell.bold else cell.number} {escape(cell.mark)}".strip()


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
