"""Which columns of a table are features, and whether each is a number, a category or a text."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.features import text_encoder
from crowdbench.engine.features.categories import Categories
from crowdbench.engine.features.columns import Columns
from crowdbench.userdata.item_files.column_types import (
    CATEGORY,
    CONSTANT,
    NUMBER,
    TEXT,
    is_explanation,
    is_id_name,
    is_row_counter,
)
from crowdbench.userdata.item_files.feature_table import FeatureTable
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.addresses import holds_addresses, is_address

log = logging.getLogger(__name__)

_USES = TEXT, CATEGORY, NUMBER
_LABELS = (
    *(*names.LABEL, *names.GOLD, *names.TRUTH, *names.ANNOTATOR),
    *("target", "ytrue", "outcome", "majority", "majorityvote", "consensus", "finallabel", "split", "fold"),
)
_LIKE_LABELS, _LIKE_IDS = "called like labels or annotators", "called like ids"
_VARYING = "different in the rows of one item, so they describe the annotator or the assignment"
_NO_ENCODER = "texts, which need the encoder from pip install sentence-transformers"
_ADDRESSES = "e-mail or IP addresses, which a saved model would give away"
_ADVICE = {
    _LIKE_LABELS: " --keep-feature overrules this.",
    _LIKE_IDS: " --keep-feature overrules this.",
    _VARYING: "",
    _NO_ENCODER: "",
}
_ABOUT_ANNOTATORS = re.compile(f"({'|'.join(names.USUAL_ANNOTATOR)}|assignment)")


@dataclass(frozen=True)
class ColumnOverrides:
    """The columns that the user named."""

    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    texts: Sequence[str] = ()
    categories: Sequence[str] = ()

    @property
    def wanted(self) -> list[str]:
        return [*self.keep, *self.texts, *self.categories]

    def spelt_as_in(self, columns: Sequence[str], owner: str) -> Self:
        flags = "--ignore-feature", "--keep-feature", "--text-column", "--category-column"
        found = {
            field: [names.find_column(name, columns, flag, owner) for name in given]
            for flag, (field, given) in zip(flags, vars(self).items(), strict=True)
        }
        claims = [name for field in ("ignore", "texts", "categories") for name in set(found[field])]
        if twice := sorted({name for name in claims if claims.count(name) > 1}):
            raise InputError(
                f"{listed(twice)} can follow only one of --ignore-feature, --text-column and --category-column."
            )
        return replace(self, **found)


def choose_columns(table: FeatureTable, overrides: ColumnOverrides, labels: Collection[str] = ()) -> Columns:
    """All that can be used and is not called like an id or a label. `labels` has further names of the latter."""
    uses = _uses(table, overrides)
    # Beside `x`, `y` is a coordinate.
    label_names = {*_LABELS, *map(names.fold, labels), *([] if "x" in map(names.fold, uses) else ["y"])}
    for column, use in uses.items():
        if table.named and column not in overrides.wanted:
            uses[column] = _objection(column, use, label_names) or use
    if TEXT in uses.values() and not text_encoder.is_installed() and {NUMBER, CATEGORY} & {*uses.values()}:
        unasked = [column for column, use in uses.items() if use == TEXT and column not in overrides.wanted]
        uses |= dict.fromkeys(unasked, _NO_ENCODER)
    for reason in dict.fromkeys(use for use in uses.values() if use not in _USES):
        advice = _ADVICE.get(reason, " --text-column or --category-column overrules this.")
        found = listed(column for column, use in uses.items() if use == reason)
        log.warning(f"{table.name}: did not take {found} for features: {reason}.{advice}")
    if not (columns := _described(table, uses)).names:
        raise InputError(
            f"{table.name} has no column that can be a feature: {listed(table.columns)}. "
            "If one holds the items' texts, name it with --text-column."
        )
    return columns


def all_columns(table: FeatureTable, overrides: ColumnOverrides) -> Columns:
    """Every column is a feature, as scikit-learn has it, so one that cannot be is an error."""
    uses = _uses(table, overrides)
    for (column, use), kind in zip(uses.items(), table.frame.dtypes, strict=True):
        if use == CONSTANT or (use not in (*_USES, _ADDRESSES) and isinstance(kind, pd.CategoricalDtype)):
            uses[column] = CATEGORY
        elif use not in _USES:
            raise InputError(
                f"The cells of {table.name}'s column {column!r} are {use}. Drop it, or name it in text_columns "
                "or category_columns."
            )
    return _described(table, uses)


def _described(table: FeatureTable, uses: Mapping[str, str]) -> Columns:
    return Columns(
        names=tuple(column for column, use in uses.items() if use in _USES),
        width=None if table.named else table.frame.shape[1],
        id_column=table.id_column,
        texts=tuple(column for column, use in uses.items() if use == TEXT),
        categories={column: Categories() for column, use in uses.items() if use == CATEGORY},
    )


def _uses(table: FeatureTable, overrides: ColumnOverrides) -> dict[str, str]:
    """For each column `TEXT`, `CATEGORY`, `NUMBER`, or why its values make it none of them."""
    uses = {}
    for column in (column for column in table.columns if column not in overrides.ignore):
        named = TEXT if column in overrides.texts else CATEGORY if column in overrides.categories else None
        use = named or (table.use_of_words(column) if table.is_text(column) else NUMBER)
        if use in (TEXT, CATEGORY) and table.varies(column, may_conflict=use == TEXT):
            use = _VARYING
        if column not in overrides.wanted:
            use = _ADDRESSES if use != NUMBER and _has_addresses(table, column, use) else use
        elif use not in _USES:
            advice = "" if use == _VARYING else " Name it with --text-column or --category-column instead."
            raise InputError(f"{table.name}: the cells of {column!r} are {use}.{advice}")
        uses[column] = use
    return uses


def _has_addresses(table: FeatureTable, column: str, use: str) -> bool:
    """A model lists its categories, so there a single address is too many."""
    values = table.cells(column).unique().tolist()
    return any(map(is_address, values)) if use == CATEGORY else holds_addresses(values)


def _objection(column: str, use: str, label_names: Collection[str]) -> str | None:
    """What speaks against a column's name. Sentences are no ids or labels, even under `text` or `response`."""
    name = names.bare(column.rsplit(" (", 1)[0])
    if is_address(column):
        return _LIKE_LABELS
    if use == TEXT:
        return "called like an explanation of the label" if is_explanation(column) else None
    if name in label_names and not name.isdecimal():
        return _LIKE_LABELS
    if is_id_name(column) or is_row_counter(column):
        return _LIKE_IDS
    if use == CATEGORY and (names.is_summary(column) or _ABOUT_ANNOTATORS.match(name)):
        return _LIKE_LABELS
    return None


def match_columns(table: FeatureTable, wanted: Columns, *, by_position: bool = False) -> dict[str, str]:
    """The table's column for each feature that it has. Unless `by_position`, named features need a header."""
    if table.named and wanted.width is None:
        exact = set(table.columns).intersection(wanted.names)
        free = [column for column in table.columns if column not in exact]
        found = {name: name for name in exact}
        for name in (name for name in wanted.names if name not in exact):
            if len(like := names.columns_like(name, free)) == 1:
                found[name] = free.pop(free.index(like[0]))
        return found
    if not table.named and table.frame.shape[1] == wanted.width and table.id_column not in wanted.names:
        return {name: name for name in wanted.names}
    if wanted.width is None and len(wanted.names) > 1 and not by_position:
        raise InputError(
            f"{table.name} has no header, so nothing shows which of its columns is which feature. Add the names "
            f"{listed(wanted.names)}. If the columns are in that order, predict takes --by-position instead."
        )
    columns = table.columns
    if table.file and not wanted.worded:
        if words := [column for column in columns if table.is_text(column)]:
            log.warning(f"{table.name}: did not take {listed(words)} for features: they hold no numbers.")
        columns = list(choose_columns(table, ColumnOverrides(ignore=words)).names)
    if len(columns) != len(wanted.names):
        model = "the model" if table.file else "CrowdClassifier"  # scikit-learn's checks want these words.
        raise InputError(
            f"{table.name} has {len(columns)} features, but {model} is expecting {len(wanted.names)} features "
            "as input."
        )
    if len(columns) > 1:
        log.warning(f"{table.name}: matched the features by their order, for want of names on both sides.")
    return dict(zip(wanted.names, columns, strict=True))


def check_complete(table: FeatureTable, wanted: Columns, found: Collection[str], advice: str = "") -> None:
    if lacking := [name for name in wanted.names if name not in found]:
        raise InputError(f"{table.name} lacks {counted(len(lacking), 'feature')}: {listed(lacking)}.{advice}")
