"""The one way from a user's files to a crowd."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Unpack

import pandas as pd

from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError, match_name
from crowdbench.core.util.progress import waiting
from crowdbench.userdata.label_files.assembly import assemble
from crowdbench.userdata.label_files.columns import matching, named_by_user
from crowdbench.userdata.label_files.exclusion import without_annotators
from crowdbench.userdata.label_files.item_data import ItemData, item_data
from crowdbench.userdata.label_files.layouts import choose_reading
from crowdbench.userdata.label_files.long import export_reading
from crowdbench.userdata.label_files.nested import open_paths
from crowdbench.userdata.label_files.platforms import find_export, label_studio, peerannot, qualtrics
from crowdbench.userdata.label_files.questions import ask
from crowdbench.userdata.label_files.reading import (
    ANNOTATOR_ROWS,
    LAYOUTS,
    LONG,
    ROLES,
    WIDE,
    Reading,
    Unclear,
)
from crowdbench.userdata.label_files.several import batches_of, joined, label_files
from crowdbench.userdata.label_files.suggestions import suggestions
from crowdbench.userdata.label_files.votes import Votes, gather
from crowdbench.userdata.label_files.wide import minus_ones, numbered_rows
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source, as_list
from crowdbench.userdata.tables.table import TextTable, load, to_table


def read_crowd(source: CrowdSource, **options: Unpack[ReadOptions]) -> Crowd:
    """Read crowd labels from a file, several files, a folder or a DataFrame.

    The format, encoding and header are worked out, and the columns are found by their names; `ReadOptions`
    lists the keywords that name them instead. Whatever is mended or left out is logged as a warning. A file
    that can be read in several ways raises an `InputError` that lists them.
    """
    return read_with_item_data(source, options)[0]


def read_with_item_data(
    source: CrowdSource, options: ReadOptions, texts: Sequence[str] = ()
) -> tuple[Crowd, Callable[[], ItemData]]:
    """The crowd, and a function that gives the files' other columns. `texts` name some that hold no votes."""
    options = _tidied(options)
    paths = label_files(source)
    sources: Sequence[Any] = paths or [source]
    with waiting("Reading the labels"):
        tables = batches_of(paths, [_table(one, options) for one in sources])
        inside = [name.rpartition(".")[0] for name in options.get("ignore") or () if "." in name]
        tables, batches = [open_paths(table, inside) for table in tables], []
        for table in tables:
            own = _options_for(table, tables, options)

            ignored = [column for name in own.get("ignore") or () for column in matching(name, table.columns)]
            batches.append((table.without(ignored), own, table.cells[ignored]))
        try:
            parts = [_votes(table, own, texts) for table, own, _ in batches]
            votes = _joined(parts)
            crowd = assemble(votes, options)
        except Unclear as doubt:
            raise _question(doubt, joined([table for table, _, _ in batches]), options) from None
    sides = [(part, ignored) for part, (_, _, ignored) in zip(parts, batches, strict=True)]
    return without_annotators(crowd, options.get("exclude_annotators")), partial(item_data, votes.name, sides)


def _tidied(options: ReadOptions) -> ReadOptions:
    """`missing=-1` and `ignore="notes"` mean lists of one."""
    if unknown := set(options) - set(ReadOptions.__annotations__):
        raise TypeError(
            f"Unknown options {sorted(unknown)}; choose from {list(ReadOptions.__annotations__)}."
        )
    tidy: Any = {key: value for key, value in options.items() if value is not None}
    for key in {*ROLES, "ignore", "missing", "classes"} & {*tidy}:
        tidy[key] = [*map(str, as_list(tidy[key]))]
    if "layout" in tidy:
        tidy["layout"] = match_name(tidy["layout"], LAYOUTS, "layout")
    return tidy  # type: ignore[no-any-return]


def _table(source: Source, options: ReadOptions) -> TextTable:
    name, content = load(source, options)
    table = label_studio.as_table(content, name) or peerannot.as_table(content, name, options)
    return table or to_table(content, name, options.get("header_row"))


def _options_for(table: TextTable, tables: Sequence[TextTable], options: ReadOptions) -> ReadOptions:
    """Files may call their columns differently, so a name that another batch has need not be in this one."""
    own: Any = dict(options)
    for key in {"label", "ignore"} & {*own}:
        parts = [[name] if any(one.like(name) for one in tables) else name.split(",") for name in own[key]]
        here = {name: bool(matching(name, table.columns)) for name in chain(*parts)}
        kept = [name for name in here if here[name] or not any(matching(name, one.columns) for one in tables)]
        own[key] = kept or (own[key] if key == "label" else [])
    for name in own.get("ignore", ()):
        if not matching(name, table.columns):
            table.find(name, "--ignore-column")
    return own  # type: ignore[no-any-return]


def _paths(options: ReadOptions) -> list[str]:
    return [path for role in (*ROLES, "gold") for path in as_list(options.get(role))]


def _votes(table: TextTable, options: ReadOptions, texts: Sequence[str]) -> Votes:
    if not table.columns:
        raise InputError(f"--ignore-column leaves no column of {table.name}.")
    layout = LONG if table.unit == "entry" else options.get("layout")
    if layout in (None, LONG) and (export := find_export(table, options)):
        # A path into the items' own records adds no rows, unless it leads through a list.
        if len((opened := open_paths(export.table, _paths(options))).cells) == len(export.table.cells):
            export = replace(export, table=opened)
        given = named_by_user(export.table, options)
        return gather(export.table, export_reading(export, given), given, (), export)
    if layout in (None, ANNOTATOR_ROWS) and (answers := qualtrics.answers(table, options)):
        table, layout = answers, ANNOTATOR_ROWS
    table = open_paths(table, _paths(options))
    given = named_by_user(table, options)
    texts = [column for text in texts for column in table.like(text)]
    table, reading = choose_reading(table, options | {"layout": layout}, texts)
    absent = [] if reading.layout == LONG else minus_ones(table, reading, options)
    if reading.layout == WIDE and not reading.item:
        table = numbered_rows(table, options, bool(absent))
    return gather(table, reading, given, absent, None)


def _joined(parts: Sequence[Votes]) -> Votes:
    for part in parts:
        ids = part.reading.annotator if part.reading.layout == ANNOTATOR_ROWS else part.reading.item
        if not ids and part.table.cells.index.dtype.kind != "i":
            raise Unclear("rows without ids cannot be joined to those of other files")
    if len(parts) == 1:
        return parts[0]
    rows = pd.concat([part.rows for part in parts]).fillna("")
    time, text = (max(getattr(part, key) for part in parts) for key in ("time_column", "text_column"))
    return Votes(joined([part.table for part in parts]), parts[0].reading, parts[0].given, rows, time, text)


def _question(doubt: Unclear, files: TextTable, options: ReadOptions) -> InputError:
    """`files` has the columns of all the files."""
    table = doubt.table or open_paths(files, _paths(options))
    found: Any = ()
    if doubt.more or not doubt.readings:
        given = Reading()
        with suppress(InputError):
            given = named_by_user(table, options)
        found = suggestions(table, given)
    return ask(table, str(doubt), chain(found, ((table, one) for one in doubt.readings)), doubt.roles)
