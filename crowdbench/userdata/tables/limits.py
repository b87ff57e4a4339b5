"""Sizes past which a file is refused at once, instead of exhausting memory later."""

from crowdbench.core.util.errors import InputError

MAX_BYTES = 2**30
MAX_CELLS = 200_000_000
MAX_CLASSES = 2_000
MAX_DEPTH = 32
"""Of lists and records within each other."""
MAX_MODEL_CELLS = 200_000_000
"""Bounds items × classes, the size of the vote counts: 1.6 GB."""


def check_bytes(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} holds more than {MAX_BYTES:,} bytes, which is the limit. "
            "Leave out the columns that are not needed."
        )


def check_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows of {columns:,} columns; the limit is {MAX_CELLS:,} cells. "
            "A long table, with a row per label, holds a sparse crowd in far fewer."
        )


def check_crowd(origin: str, items: int, classes: int) -> None:
    """`origin` says where the labels came from, since the usual cause is a wrong column."""
    if classes > MAX_CLASSES:
        excess = f"the limit is {MAX_CLASSES:,} classes"
    elif items * classes > MAX_MODEL_CELLS:
        excess = f"with {items:,} items, items × classes is over {MAX_MODEL_CELLS:,}"
    else:
        return
    raise InputError(
        f"{origin} has {classes:,} different labels; {excess}. If free text or ids were taken for labels, "
        "name the right column with --label-column or leave the wrong one out with --ignore-column."
    )
