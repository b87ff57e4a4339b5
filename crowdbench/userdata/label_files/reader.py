"""The one way from a user's files to a crowd."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError, match_name
from crowdbench.core.util.progress import waiting
from crowdbench.userdata.label_files.columns import likely_columns, unclear
from crowdbench.userdata.label_files.exclusion import without_annotators
from crowdbench.userdata.label_files.item_data import Batch, ItemData, item_data
from crowdbench.userdata.label_files.lists import unpack_lists
from crowdbench.userdata.label_files.long import export_votes, long_votes
from crowdbench.userdata.label_files.platforms import find_export, label_studio, peerannot, qualtrics
from crowdbench.userdata.label_files.several import join_files, label_files, signed
from crowdbench.userdata.label_files.surveys import check_orientation, respondents, survey_votes
from crowdbench.userdata.label_files.votes import Votes, assemble
from crowdbench.userdata.label_files.wide import wide_votes
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source
from crowdbench.userdata.tables.table import TextTable, load, to_table
from crowdbench.userdata.tables.values import MISSING, label_key

_LAYOUTS = {
    "long": (long_votes, ("item", "annotator", "label", "gold")),
    "wide": (wide_votes, ("item", "gold")),
    "annotator-rows": (survey_votes, ("annotator",)),
}
"""Each layout's reader, and the roles that a column can have in it."""


def read_crowd(source: CrowdSource, **options: Unpack[ReadOptions]) -> Crowd:
    """Read crowd labels from a file, several files, a folder or a DataFrame, whatever the order of the rows.

    The format, encoding, header and columns are worked out; `ReadOptions` lists the keywords that
    settle them where they cannot be. Whatever is mended or left out is logged as a warning, and an
    ambiguous file raises `InputError`.
    """
    return read_with_item_data(source, options)[0]


def read_with_item_data(
    source: CrowdSource, options: ReadOptions, texts: Sequence[str] = ()
) -> tuple[Crowd, Callable[[], ItemData]]:
    """The crowd, and a function that gives the files' other columns. `texts` name some that hold no votes."""
    options = options.copy()
    if unknown := set(options) - set(ReadOptions.__annotations__):
        raise TypeError(
            f"Unknown options {sorted(unknown)}; choose from {list(ReadOptions.__annotations__)}."
        )
    options["ignore"], options["missing"] = _texts(options.get("ignore")), _texts(options.get("missing"))
    if (layout := options.get("layout")) is not None:
        options["layout"] = match_name(layout, _LAYOUTS, "layout")
    paths = label_files(source)
    sources: Sequence[Any] = paths or [source]
    batches: list[Batch] = []

    def read(table: TextTable, authors: Mapping[str, str]) -> Votes:
        batches.append(Batch(table, _votes(table, authors, options, texts)))
        return batches[-1].votes

    with waiting("Reading the labels"):
        tables = [_table(one, options) for one in sources]
        votes = read(tables[0], {}) if len(tables) == 1 else join_files(paths, tables, read)
        crowd = without_annotators(assemble(votes, options), options.get("exclude_annotators"))
    return crowd, partial(item_data, votes.name, batches, options)


def _texts(value: Sequence[str] | int | None) -> list[str] | None:
    """`missing=-1` and `ignore="notes"` mean lists of one."""
    if value is None:
        return None
    return [str(value)] if isinstance(value, str | int) else [str(part) for part in value]


def _table(source: Source, options: ReadOptions) -> TextTable:
    name, content = load(source, options)
    table = label_studio.as_table(content, name) or peerannot.as_table(content, name, options.get("layout"))
    return table or to_table(content, name, options.get("header_row"))


def _votes(table: TextTable, authors: Mapping[str, str], options: ReadOptions, texts: Sequence[str]) -> Votes:
    """`authors` names the file of each line, where there are several files."""
    if ignored := [table.find(column, "--ignore-column") for column in options.get("ignore") or ()]:
        table = replace(table, cells=table.cells.drop(columns=ignored))
    if not table.columns:
        raise InputError(f"--ignore-column leaves no column of {table.name}.")
    layout = "long" if table.unit == "entry" else options.get("layout")
    if layout in (None, "long") and (export := find_export(table, options)):
        if authors and not export.annotators:
            export = replace(export, table=signed(export.table, authors), annotators=["annotator"])
        votes = export_votes(export, _given(export.table, options, "long"), options)
        return replace(votes, export=export.table)
    if layout in (None, "annotator-rows") and (answers := qualtrics.answers(table, options)):
        table, layout = answers, "annotator-rows"
    elif unpacked := unpack_lists(table, options):
        (table, options), layout = unpacked, "long"
    elif authors and layout in (None, "long") and _is_one_annotators(table, options):
        if len(table.columns) == 2 and not likely_columns(table, "item", ()):
            options = options | {"item": options.get("item") or table.columns[0]}
        table, layout = signed(table, authors), "long"
    layout = layout or _guess_layout(table, _given(table, options, "long"))
    given = _given(table, options, layout)
    if layout == "wide" and texts:
        ids = {table.columns[0], *given.values(), *likely_columns(table, "item", ())}
        named = {column for text in texts for column in table.like(text)}
        table = replace(table, cells=table.cells.drop(columns=list(named - ids)))
    return _LAYOUTS[layout][0](table, given, options)


def _is_one_annotators(table: TextTable, options: ReadOptions) -> bool:
    """Whether the table has one column of labels, and none of annotators."""
    if options.get("annotator") is not None or likely_columns(table, "annotator", ()):
        return False
    return len(table.columns) == 2 or bool(options.get("label") or likely_columns(table, "label", ()))


def _given(table: TextTable, options: ReadOptions, layout: str) -> dict[str, str]:
    """The columns that the user named, by role."""
    given = {}
    for role in _LAYOUTS["long"][1]:
        if (column := options.get(role)) is not None:
            if role not in _LAYOUTS[layout][1]:
                raise InputError(f"--{role}-column is for long tables, not for --layout {layout}.")
            given[role] = table.find(str(column), f"--{role}-column")
    if len(set(given.values())) < len(given):
        raise InputError("--item-column, --annotator-column, --label-column and --gold-column must differ.")
    return given


def _guess_layout(table: TextTable, given: dict[str, str]) -> str:
    item, annotator, label = (
        role in given or bool(likely_columns(table, role, given.values()))
        for role in ("item", "annotator", "label")
    )
    if annotator and not item and not label and len(table.columns) > 3 and respondents(table):
        check_orientation(table, None, table.columns)
    return "long" if annotator or label or (not item and _holds_triples(table)) else "wide"


def _holds_triples(table: TextTable) -> bool:
    """Tell unnamed (item, annotator, label) rows from the labels of a few annotators, or ask.

    Triples name each pair of item and annotator once, and have more items than classes. Annotators'
    columns draw on the same few classes, so their pairs recur.
    """
    first = [table.columns[place] for place in np.flatnonzero(table.filled.any(axis=0))[:5]]
    cells = table.cells[first].loc[table.used_rows]
    if cells.shape[1] < 3:
        return False
    if cells.columns[0] == "Unnamed: 0" and cells.shape[1] > 3:
        cells = cells.iloc[:, 1:]
    ids = cells.iloc[:, :2]
    gaps = [
        cell
        for column in ids
        for cell in ids[column].unique()[:100]
        if label_key(cell) in ("", "-1", *MISSING)
    ]
    if ids.isin(gaps).to_numpy().mean() > 0.05 or len(ids.drop_duplicates()) < 0.5 * len(ids):
        return False
    items, annotators, classes = cells.iloc[:, :3].nunique()
    shared = set(ids.iloc[:, 0]) & set(cells.iloc[:, 2])
    like_triples = max(items, annotators) > 2 * classes or not shared
    if cells.shape[1] == 3 and not table.has_header:
        if like_triples and len(cells) > items >= annotators and len(ids.drop_duplicates()) > 0.8 * len(ids):
            return True
    elif not like_triples or (table.has_header and items == len(cells)):
        return False
    raise unclear(table, "cannot tell which columns hold the items, annotators and labels")
