"""Takes the methods that lack most of a board's columns out of it, into a board of their own columns."""

from collections.abc import Sequence
from dataclasses import replace

from crowdbench.benchmark.report.compare.boards import Board, Column, Row


def split_gaps(board: Board, focus: str) -> tuple[Board, Board | None]:
    """The board without such methods; and all methods on the columns that they have, if there are any."""
    scarce = [
        row
        for row in board.ranked
        if row.method != focus
        and 2 * sum(row in column.pools for column in board.columns) < len(board.columns)
    ]
    if board.axis or not scarce or len(board.ranked) - len(scarce) < 2:
        return board, None
    theirs = [column for column in board.columns if any(row in column.pools for row in scarce)]
    rows = [row for row in board.rows if any(row in column.pools for column in theirs)]
    wider = replace(
        board, title=f"{board.title}, with the methods that lack most columns", columns=theirs, rows=rows
    )
    rows = [row for row in board.rows if row not in scarce]
    note = f"Bold and M.I. leave out {', '.join(row.name for row in scarce)}, for lack of most columns."
    hint = "Such methods have a table further down, and `--methods all` puts them here."
    main = replace(board, columns=_with_only(board.columns, rows), rows=rows)
    return replace(main, notes=[*board.notes, note], hints=[hint, *board.hints]), wider


def _with_only(columns: Sequence[Column], rows: Sequence[Row]) -> list[Column]:
    pools = [(column, {row: pool for row, pool in column.pools.items() if row in rows}) for column in columns]
    return [replace(column, pools=own) for column, own in pools if own]
