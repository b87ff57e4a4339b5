"""Text and tables for a terminal. They may hold a user's names, so nothing in them acts as markup or a control code."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table

from crowdbench.core.util.wording import printable


class Printer:
    def __init__(self, *, stderr: bool = False) -> None:
        self.console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)

    def line(self, text: str = "") -> None:
        self.console.print(self._safe(text))

    def table(
        self, header: Sequence[str], rows: Iterable[Iterable[str]], *, right: Iterable[int] = ()
    ) -> None:
        """`right` holds the indices of the columns that are aligned to the right. No rows print nothing."""
        table = Table(*(Column(self._safe(name), overflow="fold") for name in header), box=None)
        for index in right:
            table.columns[index].justify = "right"
        for row in rows:
            table.add_row(*map(self._safe, row))
        if table.row_count:
            self.console.print(table)

    def _safe(self, text: str) -> str:
        """The terminal's encoding may also lack some letters."""
        encoding = self.console.encoding
        return printable(text).encode(encoding, "backslashreplace").decode(encoding)
