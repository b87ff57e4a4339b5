"""Files of known labels, and joining them to a crowd."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.chance import at_chance
from crowdbench.userdata.label_files.columns import likely_columns
from crowdbench.userdata.label_files.questions import question
from crowdbench.userdata.label_files.reading import row_ids
from crowdbench.userdata.tables import limits, names, values
from crowdbench.userdata.tables.cells import first_line
from crowdbench.userdata.tables.options import ReadOptions, Source, as_list
from crowdbench.userdata.tables.side_files import SideFileReader
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts, clean_ids, clean_labels, label_key, match_classes

log = logging.getLogger(__name__)


def read_truth(
    source: Source, crowd: Crowd, options: ReadOptions | None = None, *, column: str | None = None
) -> Texts:
    """Known labels indexed by item id, including items that the crowd has not seen.

    The file has a column of ids and one of labels. A single column is matched by position, where the
    crowd's items are the rows of a matrix. `options` are those with which the crowd was read.
    `column` names the labels' column, where the caller knows it.
    """
    options = options or {}
    table = SideFileReader.of("truth", options).table(source, lambda row: _is_a_row(row, crowd))
    name = table.name
    if column is None and table.filled.any(axis=0).sum() == 1:
        ids, labels = _by_position(table, crowd)
    else:
        table = table.without_empty_rows()
        parts = [found[0] for one in as_list(options.get("item")) if (found := table.like(one))]
        if parts[1:]:
            table = table.with_columns({"item": row_ids(table, parts)}).without({*parts} - {"item"})
        wanted = [name for role in ("label", "gold") for name in as_list(options.get(role))]
        item, label = _find_columns(table, crowd, parts, wanted, table.like(column or ""))
        ids, labels = clean_ids(table[item], name), table[label]

    keys = {label_key(class_name) for class_name in crowd.class_names}
    given = map(str, as_list(options.get("missing")))
    # What the crowd uses as a class is a class here too.
    missing = [text for text in (*values.GAPS, *given) if text not in keys]
    labels = clean_labels(labels, name, missing=missing, keep_case=len(keys) < len(crowd.class_names))
    known = pd.DataFrame({"item": ids, "label": labels})[labels != ""].drop_duplicates()
    if known.empty:
        raise InputError(f"{name} holds no labels.")
    if (nameless := known["item"] == "").any():
        raise InputError(f"{table.where(nameless.idxmax())}: a label without an item.")
    if (again := known["item"].duplicated()).any():
        line = first_line(again)
        raise InputError(f"{table.where(line)}: a second, different true label for {listed([ids[line]])}.")
    return known.set_index("item")["label"].rename(name)


def add_truth(crowd: Crowd, sources: Source | Sequence[Source], options: ReadOptions | None = None) -> Crowd:
    """The crowd with these known labels as its gold. A class that has no vote is added after the others."""
    places = {item: place for place, item in enumerate(crowd.item_ids)}
    if not (known := [read_truth(source, crowd, options) for source in as_list(sources)]):
        return crowd
    trusted = bool((options or {}).get("trust_truth"))
    return join_truth(crowd, known, "the crowd", crowd.item_ids, places, trusted=trusted)[0]


def join_truth(
    crowd: Crowd,
    known: Sequence[Texts],
    holder: str,
    ids: Sequence[str],
    row_of: Mapping[str, int],
    *,
    trusted: bool = False,
) -> tuple[Crowd, Ints]:
    """The crowd with its gold and any new classes, and the true class, or -1, of each row of `holder`.

    Those rows are the crowd's items or their inputs, and have the `ids`. `row_of` gives the row that an id
    in `known` or in the crowd means; for one without a row it has -1 or nothing.
    """
    known = [_with_rows(labels, holder, ids, row_of) for labels in known]
    files, voted = ", ".join(str(labels.name) for labels in known), len(crowd.class_names)
    truth, class_names = np.full(len(ids), -1), crowd.class_names
    # Matched a label at a time, so that a new class has one number however the files order and spell it.
    for label in sorted({label for labels in known for label in labels}, key=lambda x: (label_key(x), x)):
        class_names = match_classes([label], class_names)[1]
        limits.check_crowd(files, len(crowd.item_ids), len(class_names))
    rows = np.array([row_of[item] for item in crowd.item_ids])
    for labels in known:
        classes = match_classes(labels, class_names)[0]
        # A few items may all belong to one class that the crowd missed.
        if (classes >= voted).all() and (labels.nunique() > 1 or len(labels) > len(crowd.item_ids) / 2):
            raise InputError(
                f"No label in {labels.name} ({listed(labels.unique())}) is among the crowd's classes "
                f"({listed(crowd.class_names)})."
            )
        for item, label in zip(labels.index, classes, strict=True):
            if truth[row_of[item]] not in (-1, label):
                raise InputError(f"{labels.name}: a second, different true label for {listed([item])}.")
            truth[row_of[item]] = label
        own = np.full(len(ids) + 1, -1)
        own[[row_of[item] for item in labels.index]] = classes
        if not trusted and (doubt := at_chance(crowd.annotations, own[rows])):
            raise question(
                f"{labels.name}: {doubt}", {"--trust-truth": "these labels are right all the same"}
            )
    if new := class_names[voted:]:
        log.warning(f"{files}: added {counted(len(new), 'class')} that no annotator chose: {listed(new)}.")

    gold = np.where(rows >= 0, truth[rows], -1)
    if crowd.gold is not None:
        if overruled := int(((gold >= 0) & (crowd.gold >= 0) & (gold != crowd.gold)).sum()):
            log.warning(f"{files} overrules {counted(overruled, 'gold label')} of the export.")
        gold = np.where(gold >= 0, gold, crowd.gold)
        truth[rows[rows >= 0]] = gold[rows >= 0]
    annotations = replace(crowd.annotations, num_classes=len(class_names))
    return replace(crowd, annotations=annotations, class_names=class_names, gold=gold), truth


def _with_rows(labels: Texts, holder: str, ids: Sequence[str], row_of: Mapping[str, int]) -> Texts:
    found = np.array([row_of.get(item, -1) >= 0 for item in labels.index])
    if not found.any():
        raise InputError(
            f"No id in {labels.name} ({listed(labels.index, 3)}) is among those in {holder} "
            f"({listed(ids, 3)}). Spell the ids alike, or give the files that hold these items too."
        )
    if len(lost := labels.index[~found]):
        log.warning(f"{labels.name}: {holder} lacks {counted(len(lost), 'item')}: {listed(lost)}.")
    return labels[found]


def _is_a_row(cells: list[str], crowd: Crowd) -> bool:
    if names.count_known(cells):
        return False
    return cells[0] in crowd.item_ids or label_key(cells[-1]) in map(label_key, crowd.class_names)


def _by_position(table: TextTable, crowd: Crowd) -> tuple[Texts, Texts]:
    labels = table.cells.iloc[:, int(table.filled.any(axis=0).argmax())]
    labels = table.by_position(labels, len(crowd.item_ids))
    if crowd.item_ids != tuple(map(str, range(len(labels)))):
        raise InputError(
            f"{table.name} has {counted(len(labels), 'label')} and no ids, which suits only a matrix of "
            f"as many rows. The crowd has {counted(len(crowd.item_ids), 'item')}: add a column of their ids."
        )
    return pd.Series(crowd.item_ids, index=labels.index), labels


def _find_columns(
    table: TextTable, crowd: Crowd, items: list[str], wanted: list[str], labels: list[str]
) -> tuple[str, str]:
    """`items` and `wanted` were named for the labels' file, and count as usual names. `labels` are known."""
    used = [column for column in table.columns if (table[column] != "").any()]
    labels = labels or [column for column in used if names.bare(column) in (*names.GOLD, *names.TRUTH)]
    labels = labels or [column for column in used if column in wanted] or likely_columns(table, "label")
    # Of several columns that could be ids, the right one is the one that holds the crowd's.
    rest = [column for column in used if column not in labels]
    items = [column for column in rest if names.bare(column) in names.ITEM or column in items] or rest[:1]
    item = max(items, key=lambda column: table[column].isin(crowd.item_ids).sum(), default=None)
    labels = labels or [column for column in used if column != item]
    if item is None or len(labels) != 1:
        raise InputError(
            f"{table.name}: cannot tell which columns hold the items and their true labels among "
            f"{listed(table.columns, 30)}. Call them 'item' and 'truth'."
        )
    return item, labels[0]
