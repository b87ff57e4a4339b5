"""The one way from a user's files to a crowd."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Unpack, cast

from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError, match_name
from crowdbench.core.util.progress import waiting
from crowdbench.userdata.label_files import platforms, wide
from crowdbench.userdata.label_files.assembly import assemble
from crowdbench.userdata.label_files.columns import matching, named_by_user
from crowdbench.userdata.label_files.exclusion import without_annotators
from crowdbench.userdata.label_files.item_data import ItemData, item_data
from crowdbench.userdata.label_files.layouts import choose_reading
from crowdbench.userdata.label_files.long import export_reading
from crowdbench.userdata.label_files.nested import open_paths
from crowdbench.userdata.label_files.questions import ask
from crowdbench.userdata.label_files.reading import ANNOTATOR_ROWS, LAYOUTS, LONG, ROLES, WIDE, Unclear
from crowdbench.userdata.label_files.several import batches_of, joined, label_files
from crowdbench.userdata.label_files.suggestions import suggestions
from crowdbench.userdata.label_files.votes import Votes, gather, join_votes
from crowdbench.userdata.tables.names import LINE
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
    options, paths = _tidied(options), label_files(source)
    sources: Sequence[Any] = paths or [source]
    with waiting("Reading the labels"):
        inside = [name.rpartition(".")[0] for name in options.get("ignore") or ()]
        tables = [open_paths(one, inside) for one in batches_of(paths, [_table(s, options) for s in sources])]
        files, ignored = joined(tables), list[str]()
        for name in options.get("ignore") or ():
            ignored += matching(name, files.columns) or [files.find(name, "--ignore-column")]
        if not files.others(ignored):
            raise InputError(f"--ignore-column leaves no column of {files.name}.")
        tables = [table.without({*ignored} & {*table.columns}) for table in tables]
        try:
            parts = [_votes(table, _options_for(table, files, options), texts) for table in tables]
            crowd = assemble(join_votes(parts), options)
        except Unclear as doubt:
            table = doubt.table or open_paths(joined(tables), _paths(options))
            resorts = [(table, one) for one in doubt.last_resorts if one.columns <= {*table.columns}]
            found = suggestions(table, named_by_user(table, options))
            raise ask(table, str(doubt), chain(found, resorts)) from None
    crowd = without_annotators(crowd, options.get("exclude_annotators"))
    return crowd, partial(item_data, parts, files.cells[list(dict.fromkeys(ignored))])


def _tidied(options: ReadOptions) -> ReadOptions:
    """`missing=-1` and `ignore="notes"` mean lists of one."""
    if unknown := sorted(set(options) - set(known := ReadOptions.__annotations__)):
        raise TypeError(f"Unknown options {unknown}; choose from {list(known)}.")
    tidy: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    for key in {*ROLES, "ignore", "missing", "classes"} & {*tidy}:
        tidy[key] = [*map(str, as_list(tidy[key]))]
    if "layout" in tidy:
        tidy["layout"] = match_name(tidy["layout"], LAYOUTS, "layout")
    return cast(ReadOptions, tidy)


def _table(source: Source, options: ReadOptions) -> TextTable:
    name, content = load(source, options)
    table = platforms.as_table(content, name, options) or to_table(content, name, options.get("header_row"))
    if LINE not in (options.get("item") or ()):
        return table
    header = table.has_header and not table.from_frame
    return table.with_columns({LINE: table.cells.index - 1 - header})


def _options_for(table: TextTable, files: TextTable, options: ReadOptions) -> ReadOptions:
    """Files may call their labels differently, so a column that another batch has need not be in this one."""
    found = [matching(name, files.columns) for name in options.get("label") or ()]
    if not all(found) or {*chain(*found)} <= {*table.columns}:
        return options
    own = [column for column in chain(*found) if column in table.columns]
    return options | {"label": own} if own else options


def _paths(options: ReadOptions) -> list[str]:
    return [path for role in (*ROLES, "gold") for path in as_list(options.get(role))]


def _votes(table: TextTable, options: ReadOptions, texts: Sequence[str]) -> Votes:
    layout = LONG if table.unit == "entry" else options.get("layout")
    if layout in (None, LONG) and (export := platforms.find_export(table, options)):
        # A path into the items' own records adds no rows, unless it leads through a list.
        if len((opened := open_paths(export.table, _paths(options))).cells) == len(export.table.cells):
            export = replace(export, table=opened)
        given = named_by_user(export.table, options)
        return gather(export, export_reading(export, given), given)
    if layout in (None, ANNOTATOR_ROWS) and (answers := platforms.qualtrics.answers(table, options)):
        table, layout = answers, ANNOTATOR_ROWS
    table = open_paths(table, _paths(options))
    given = replace(named_by_user(table, options), layout=layout)
    table, reading = choose_reading(table, given, [one for text in texts for one in table.like(text)])
    absent = [] if reading.layout == LONG else wide.minus_ones(table, reading, options)
    if reading.layout == WIDE and not reading.item:
        table = wide.numbered_rows(table, options, bool(absent))
    return gather(table, reading, given, absent)
