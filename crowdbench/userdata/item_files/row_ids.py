"""Ids for the rows of a file that has none: a matrix of labels, a list of true labels, an array."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.truth import read_truth
from crowdbench.userdata.tables.names import count_known
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source
from crowdbench.userdata.tables.side_files import SideFileReader
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import MISSING, Texts, clean_ids, encode, label_key

RowIds = Mapping[str, str | Path] | Mapping[Path, str | Path]


def id_files(row_ids: RowIds | None, sources: Sequence[CrowdSource]) -> list[Path | None]:
    """Each source's file of ids, if it has one. A key is a source's path, or its bare name."""
    paths = [Path(source).expanduser() if isinstance(source, str | Path) else None for source in sources]
    found: list[Path | None] = [None] * len(sources)
    for key, ids in (row_ids or {}).items():
        meant = {path.resolve() for path in paths if path} & {Path(key).expanduser().resolve()}
        meant = meant or {path.resolve() for path in paths if path and path.name == str(key)}
        if len(meant) != 1:
            raise InputError(
                f"--row-ids names {key}, which fits {'several' if meant else 'none'} of the files given: "
                f"{', '.join(str(path) for path in paths if path)}."
            )
        for place, path in enumerate(paths):
            if path and path.resolve() in meant:
                if found[place] not in (None, Path(ids)):
                    raise InputError(f"--row-ids gives {path} two files of ids, and it takes one.")
                found[place] = Path(ids)
    return found


def _values(table: TextTable) -> Texts:
    """The one column, without its heading if that is a usual one such as `id` or `label`."""
    values = table.cells.iloc[:, 0]
    first = values.iloc[0]
    return values.iloc[1:] if count_known([first]) and (values == first).sum() == 1 else values


def read_ids(path: Path, rows: int, owner: object, how: SideFileReader) -> Texts:
    """The distinct ids of the `rows` rows of the file `owner`, in order."""
    return _checked_ids(_values(how.column(path)), path, rows, owner)


def _checked_ids(ids: Texts, path: Path, rows: int, owner: object) -> Texts:
    ids = clean_ids(ids, str(path))
    if len(ids) != rows:
        raise InputError(
            f"{path} has {counted(len(ids), 'id')}, and {owner} has {counted(rows, 'row')}. "
            "--row-ids needs one id for each row."
        )
    if (wrong := ids.duplicated() | (ids == "")).any():
        raise InputError(f"{path}: ids must be distinct and not blank, unlike {listed(ids[wrong].unique())}.")
    return ids


def read_true_labels(source: Source, names: Path | None, crowd: Crowd, reading: ReadOptions) -> Texts:
    if names is None:
        return read_truth(source, crowd, reading)
    how = SideFileReader.of("truth", reading)
    ids, listing = _values(how.column(names)), how.column(source)
    labels = listing.by_position(given := _values(listing), len(ids))
    ids = _checked_ids(ids, names, len(labels), source)
    if listing.blank_lines and _may_be_shifted(ids, given, crowd):
        raise InputError(
            f"{listing.where(listing.blank_lines[0])} is blank, and it is unclear which id in {names} each label "
            "belongs to. Remove any heading and blank lines from both files, and write NA for an unknown label."
        )
    table = pd.DataFrame({"item": ids.array, "truth": labels.array})
    return read_truth(table, crowd, reading).rename(str(source))


def _may_be_shifted(ids: Texts, labels: Texts, crowd: Crowd) -> bool:
    """Whether the counts may agree only because a heading, or a gap among the ids, makes up for a blank line."""
    keys = labels.map(label_key)
    first, known = keys.iloc[0], {*map(label_key, crowd.class_names), *MISSING}
    if first not in known and (keys == first).sum() == 1:
        return True
    ours, theirs = (np.flatnonzero(np.diff(values.index) > 1).tolist() for values in (ids, labels))
    return bool(ours and theirs) and ours != theirs


def name_items(crowd: Crowd, path: Path, owner: object, how: SideFileReader) -> Crowd:
    """The crowd of a matrix with its rows named, and in the order that any file with those ids gives."""
    count = len(crowd.item_ids)
    if crowd.item_ids != tuple(map(str, range(count))):
        raise InputError(
            f"{owner} has ids of its own ({listed(crowd.item_ids, 3)}), so --row-ids does not apply to it."
        )
    places, item_ids = encode(read_ids(path, count, owner, how))
    order = np.argsort(places)
    gold = None if crowd.gold is None else crowd.gold[order]
    return replace(crowd, annotations=crowd.annotations.select(order), item_ids=item_ids, gold=gold)
