"""A user's annotations, inputs and true labels, joined by item id."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbench.core.crowds.annotations import Bools, Ints
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_arrays, hash_json
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.features.columns import fill_gaps
from crowdbench.engine.features.dataset import Dataset
from crowdbench.engine.features.images import read_images
from crowdbench.engine.features.kinds import kind_of
from crowdbench.userdata.audit import LABEL_COLUMN
from crowdbench.userdata.item_files.columns import (
    ColumnOverrides,
    check_complete,
    choose_columns,
    match_columns,
)
from crowdbench.userdata.item_files.feature_file import open_features
from crowdbench.userdata.item_files.feature_table import FeatureTable
from crowdbench.userdata.item_files.features import Features, known_means, stack
from crowdbench.userdata.item_files.from_label_file import exported_table
from crowdbench.userdata.item_files.id_checks import check_matches, check_row_numbers
from crowdbench.userdata.item_files.images import Images, find_images, is_image_source
from crowdbench.userdata.item_files.leaks import find_leaks
from crowdbench.userdata.item_files.row_ids import RowIds, id_files, name_items, read_true_labels
from crowdbench.userdata.label_files.reader import read_with_item_data
from crowdbench.userdata.label_files.truth import join_truth, read_truth
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source, as_list
from crowdbench.userdata.tables.side_files import SideFileReader
from crowdbench.userdata.tables.values import Texts

IMAGE_SIZE = 224
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Joined:
    """The items that have inputs: those with crowd labels, then those with a true label alone."""

    crowd: Crowd
    inputs: Features | Images
    spare: Features | Images
    """The inputs with neither kind of label, in the order of their ids."""
    as_read: Crowd
    """With the true labels, and before any item was left out."""
    audited: Bools
    """(items,) which have their true label from an audit."""

    @property
    def truth(self) -> Ints:
        return np.full(len(self.crowd.item_ids), -1) if self.crowd.gold is None else self.crowd.gold

    @property
    def annotated(self) -> Ints:
        return np.flatnonzero(self.crowd.annotations.labels_per_item())

    @property
    def unannotated(self) -> Ints:
        return np.flatnonzero(self.crowd.annotations.labels_per_item() == 0)

    def fingerprint(self) -> str:
        crowd = self.crowd
        parts = [crowd.annotations.fingerprint(), hash_arrays(self.truth), self.inputs.fingerprint()]
        return hash_json([*parts, crowd.class_names])

    def dataset(self, train: Ints, test: Ints, settings: DataSettings, unlabelled: bool = False) -> Dataset:
        """The test items' crowd labels are in no part of it. The spare inputs are read only on request."""
        parts: list[Any] = [self.inputs.select(train), self.inputs.select(test)]
        parts += [self.spare] if unlabelled else []
        if isinstance(self.inputs, Images):
            side = parts[0].side(settings.image_size or IMAGE_SIZE)
            arrays = [read_images(part.paths, side) for part in parts]
        else:
            raw = [part.raw() for part in parts]
            means = known_means(raw[0])
            arrays = [fill_gaps(part, means) for part in raw]
        return Dataset(
            class_names=self.crowd.class_names,
            train_inputs=arrays[0],
            train_labels=self.truth[train] if (self.truth[train] >= 0).any() else None,
            annotations=self.crowd.annotations.select(train),
            test_inputs=arrays[1] if len(test) else None,
            test_labels=self.truth[test] if len(test) else None,
            unlabelled_inputs=_without_copies(arrays[2], arrays[:2]) if unlabelled else None,
        )


def _without_copies(items: NDArray[Any], others: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """A test or held-out item must not reach a method under another id."""
    kind = kind_of(items.shape[1:])
    seen = {kind.fingerprint(part[row : row + 1]) for part in others for row in range(len(part))}
    return items[[kind.fingerprint(items[row : row + 1]) not in seen for row in range(len(items))]]


def images_in(sources: Sequence[Source], id_lists: Sequence[Path | None]) -> Images | None:
    """None if the sources are files of features."""
    if not sources:
        raise InputError("Give the items' features, texts or images with --inputs.")
    if others := [source for source in sources if not isinstance(source, str | os.PathLike | pd.DataFrame)]:
        raise InputError(f"Expected paths or DataFrames, not {type(others[0]).__name__}.")
    paths = [Path(source).expanduser() for source in sources if not isinstance(source, pd.DataFrame)]
    folders = [path for path in paths if is_image_source(path)]
    if not folders:
        return None
    if absent := [path for path in paths if not path.exists()]:
        raise InputError(f"There is no file or folder {absent[0]}.")
    if len(folders) < len(sources):
        raise InputError("--inputs must be all images or all features.")
    if any(id_lists):
        raise InputError("Images are found by their names, so --row-ids does not apply to them.")
    return find_images(folders)


def join(
    annotations: CrowdSource,
    inputs: Sequence[Source],
    truths: Sequence[Source],
    audits: Sequence[Source],
    *,
    row_ids: RowIds | None,
    id_column: str | None,
    overrides: ColumnOverrides,
    allow_unmatched: bool,
    reading: ReadOptions,
) -> Joined:
    """Without `inputs`, or with the file of labels as the only one, the texts in that file are the inputs."""
    own_ids, *id_lists = id_files(row_ids, [annotations, *inputs, *truths])
    how = SideFileReader.of("inputs", reading)
    inside = not inputs or (not how.own and not own_ids and _are_the_same(annotations, inputs))
    crowd, item_data = read_with_item_data(annotations, reading, overrides.wanted if inside else ())
    if own_ids:
        crowd = name_items(crowd, own_ids, annotations, how)
    known = [
        read_true_labels(*pair, crowd, reading) for pair in zip(truths, id_lists[len(inputs) :], strict=True)
    ]
    known += (audited := [read_truth(source, crowd, reading, column=LABEL_COLUMN) for source in audits])
    ids = list(dict.fromkeys([*crowd.item_ids, *(item for labels in known for item in labels.index)]))

    roles = (
        reading.get("annotator"),
        reading.get("label"),
        reading.get("gold"),
        reading.get("exclude_annotators"),
    )
    labels = [*crowd.annotator_ids, *(str(name) for role in roles for name in as_list(role))]
    usual_id = next(iter(as_list(reading.get("item"))), None)
    found: Features | Images
    if inside and (exported := exported_table(data := item_data(), overrides, whole=bool(inputs))):
        if id_column or own_ids:
            raise InputError("Texts in the file of labels go by its own ids, which --item-column names.")
        table, overrides = exported
        found = _read_features([table], overrides, labels, data.item_column)
    elif images := images_in(inputs, id_lists[: len(inputs)]):
        if id_column or overrides.wanted or overrides.ignore:
            raise InputError("--id-column and the flags that name features do not apply to images.")
        found = images
    else:
        tables = [
            open_features(source, names, id_column, how, known_ids=ids, usual_id=usual_id)
            for source, names in zip(inputs, id_lists, strict=False)
        ]
        tables = [_with_ids_as_texts(table, overrides) for table in tables]
        overrides = overrides.spelt_as_in(
            [*dict.fromkeys(column for table in tables for column in table.columns)], tables[0].name
        )
        found = _read_features(tables, overrides, labels, tables[0].id_column)
        if tables[0].ids is None:
            check_row_numbers(tables[0].name, len(tables[0].frame), ids)
    row_of = dict(zip(ids, found.locate(ids).tolist(), strict=True))
    check_matches(crowd, found, row_of, allow_unmatched=allow_unmatched)
    audited_rows = [row_of[item] for labels in audited for item in labels.index]
    trusted = bool(reading.get("trust_truth"))
    return _assemble(crowd, known, audited_rows, found, row_of, overrides.wanted, trusted=trusted)


def _are_the_same(annotations: CrowdSource, inputs: Sequence[Source]) -> bool:
    ours, theirs = (
        {id(one) if isinstance(one, pd.DataFrame) else Path(one).expanduser().resolve() for one in sources}
        for sources in (as_list(annotations), inputs)
    )
    return ours == theirs


def _with_ids_as_texts(table: FeatureTable, overrides: ColumnOverrides) -> FeatureTable:
    """Where the labels name each item by its text, the ids are the feature if asked for, or if there is no other."""
    return (
        replace(table, id_column=None) if table.id_column in overrides.texts or not table.columns else table
    )


def _read_features(
    tables: Sequence[FeatureTable], overrides: ColumnOverrides, labels: Sequence[str], id_column: str | None
) -> Features:
    """The first file says which columns are the features."""
    first, *others = tables
    columns = choose_columns(first, overrides, labels).model_copy(update={"id_column": id_column})
    found = [{name: name for name in columns.names}, *(match_columns(table, columns) for table in others)]
    for table, own in zip(others, found[1:], strict=True):
        check_complete(table, columns, own)
        if extra := sorted(set(table.columns) - {*first.columns, *own.values(), *overrides.ignore}):
            log.warning(f"{table.name}: left out {listed(extra)}, which {first.name} lacks.")
    return stack(tables, found, columns)


def _assemble(
    crowd: Crowd,
    known: Sequence[Texts],
    audited_rows: Sequence[int],
    inputs: Features | Images,
    row_of: dict[str, int],
    keep: Sequence[str],
    *,
    trusted: bool,
) -> Joined:
    rows = np.array([row_of[item] for item in crowd.item_ids])
    voted = crowd.annotations.labels_per_item() > 0
    crowd, truth = join_truth(crowd, known, inputs.name, inputs.ids, row_of, trusted=trusted)
    as_read = crowd
    trained = np.flatnonzero(voted & (rows >= 0))
    rows = rows[trained]
    spelling = {row: item for item, row in reversed(row_of.items())}
    others = sorted(set(np.flatnonzero(truth >= 0).tolist()) - set(rows.tolist()), key=spelling.__getitem__)
    used = np.array([*rows, *others], dtype=np.int64)
    spare = sorted(np.setdiff1d(np.arange(len(inputs.ids)), used), key=inputs.ids.__getitem__)
    if spare:
        log.warning(
            f"{inputs.name}: left out {counted(len(spare), 'item')} with neither crowd labels nor a true "
            f"label, unless a method asks for such items: {listed(inputs.ids[row] for row in spare)}."
        )
    item_ids = (*(crowd.item_ids[item] for item in trained), *(spelling[row] for row in others))
    annotations = replace(crowd.annotations.select(trained), num_items=len(used))
    crowd = replace(crowd, annotations=annotations, item_ids=item_ids, gold=truth[used])
    if isinstance(inputs, Features):
        leaks = find_leaks(inputs, crowd, rows, truth, keep)
        for why in dict.fromkeys(leaks.values()):
            columns = listed(name for name in leaks if leaks[name] == why)
            log.warning(
                f"{inputs.name}: did not take {columns} for features: {why}. --keep-feature overrules this."
            )
        inputs = inputs.without(leaks).learnt_from(rows, annotations)
        inputs.select(used).report()
    unlabelled = inputs.select(np.array(spare, dtype=np.int64))
    return Joined(crowd, inputs.select(used), unlabelled, as_read, np.isin(used, audited_rows))
