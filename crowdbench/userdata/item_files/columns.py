"""Which columns of a file are features, and whether each is a number, a category or a text."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.features import text_encoder
from crowdbench.engine.features.categories import Categories
from crowdbench.engine.features.columns import Columns
from crowdbench.userdata.item_files.column_types import CATEGORY, TEXT, is_explanation, plain_name
from crowdbench.userdata.item_files.feature_file import Sheet, is_id_name, is_row_counter
from crowdbench.userdata.tables import names

log = logging.getLogger(__name__)

NUMBER = "number"
_LABELS = (
    *(*names.LABEL, *names.GOLD, *names.TRUTH, *names.ANNOTATOR),
    *("target", "ytrue", "outcome", "majority", "majorityvote", "consensus", "finallabel", "split", "fold"),
)
_LIKE_LABELS, _LIKE_IDS = "called like labels or annotators", "called like ids"
_VARYING = "different in the rows of one item, so they describe the annotator or the assignment"
_NO_ENCODER = "texts, which need the encoder from pip install 'crowdbench[text]'"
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

    def spelt_as_in(self, columns: Sequence[str]) -> Self:
        flags = "--ignore-feature", "--keep-feature", "--text-column", "--category-column"
        found = {
            field: [find_column(name, columns, flag) for name in given]
            for flag, (field, given) in zip(flags, vars(self).items(), strict=True)
        }
        claims = [name for field in ("ignore", "texts", "categories") for name in set(found[field])]
        if twice := sorted({name for name in claims if claims.count(name) > 1}):
            raise InputError(
                f"{listed(twice)} can follow only one of --ignore-feature, --text-column and --category-column."
            )
        return replace(self, **found)


def as_names(given: Sequence[str] | None) -> list[str]:
    """One name may come without a list."""
    return [given] if isinstance(given, str | int) else [] if given is None else list(given)


def alike(name: str, columns: Collection[str]) -> list[str]:
    """The name itself; or else in another case; or else in another spacing, or with a platform's prefix."""
    if name in columns:
        return [name]
    found = [column for column in columns if column.casefold() == name.casefold()]
    return found or [column for column in columns if plain_name(column) == plain_name(name)]


def find_column(name: str, columns: Sequence[str], flag: str) -> str:
    if len(found := alike(name, columns)) != 1:
        raise InputError(
            f"The inputs have {'several columns like' if found else 'no column'} {name!r} ({flag}). "
            f"Their columns are {listed(columns, 30)}."
        )
    return found[0]


def choose_columns(sheet: Sheet, wishes: ColumnOverrides, labels: Collection[str] = ()) -> Columns:
    """All that can be used and is not called like an id or a label. `labels` has further names of the latter."""
    uses = _uses(sheet, wishes, labels)
    if TEXT in uses.values() and not text_encoder.is_installed() and {NUMBER, CATEGORY} & {*uses.values()}:
        unasked = [column for column, use in uses.items() if use == TEXT and column not in wishes.wanted]
        uses |= dict.fromkeys(unasked, _NO_ENCODER)
    by_use: dict[str, list[str]] = {TEXT: [], CATEGORY: [], NUMBER: []}
    for column, use in uses.items():
        by_use.setdefault(use, []).append(column)
    texts, categories, numbers = (by_use.pop(use) for use in (TEXT, CATEGORY, NUMBER))
    for reason, found in by_use.items():
        advice = _ADVICE.get(reason, " --text-column or --category-column overrules this.")
        log.warning(f"{sheet.name}: did not take {listed(found)} for features: {reason}.{advice}")
    if not (chosen := {*texts, *categories, *numbers}):
        raise InputError(
            f"{sheet.name} has no column that can be a feature: {listed(sheet.columns)}. "
            "If one holds the items' texts, name it with --text-column."
        )
    return Columns(
        names=tuple(column for column in uses if column in chosen),
        width=None if sheet.named else sheet.shape[1],
        texts=tuple(texts),
        categories=dict.fromkeys(categories, Categories()),
    )


def _uses(sheet: Sheet, wishes: ColumnOverrides, labels: Collection[str]) -> dict[str, str]:
    """For each column `TEXT`, `CATEGORY`, `NUMBER`, or why it is none of them."""
    columns = [column for column in sheet.columns if column not in wishes.ignore]
    # Beside `x`, `y` is a coordinate.
    label_names = {*_LABELS, *map(names.fold, labels), *([] if "x" in map(names.fold, columns) else ["y"])}
    uses = {}
    for column in columns:
        named = TEXT if column in wishes.texts else CATEGORY if column in wishes.categories else None
        use = named or (sheet.use_of_words(column) if sheet.is_text(column) else NUMBER)
        if use in (TEXT, CATEGORY) and sheet.varies(column, may_conflict=use == TEXT):
            use = _VARYING
        if column not in wishes.wanted:
            use = (sheet.named and _objection(column, use, label_names)) or use
        elif use not in (TEXT, CATEGORY, NUMBER):
            advice = "" if use == _VARYING else " Name it with --text-column or --category-column instead."
            raise InputError(f"{sheet.name}: the cells of {column!r} are {use}.{advice}")
        uses[column] = use
    return uses


def _objection(column: str, use: str, label_names: Collection[str]) -> str | None:
    """What speaks against a column's name. Sentences are no ids or labels, even under `text` or `response`."""
    name = names.bare(column.rsplit(" (", 1)[0])
    if use == TEXT:
        return "called like an explanation of the label" if is_explanation(column) else None
    if name in label_names and not name.isdecimal():
        return _LIKE_LABELS
    if is_id_name(column) or is_row_counter(column):
        return _LIKE_IDS
    plain = plain_name(column)
    if use == CATEGORY and (
        plain in label_names or names.is_summary(column) or _ABOUT_ANNOTATORS.match(plain)
    ):
        return _LIKE_LABELS
    return None


def matching_columns(sheet: Sheet, wanted: Columns) -> list[str]:
    """The sheet's columns that stand for these features: by name, or by place where a side has no names."""
    if sheet.named and wanted.width is None:
        exact, features = set(sheet.columns), set(wanted.names)
        free = [column for column in sheet.columns if column not in features]
        found = {}
        for name in wanted.names:
            found[name] = [name] if name in exact else alike(name, free)
            if name not in exact:
                free = [column for column in free if column not in found[name]]
        if lacking := [name for name, columns in found.items() if len(columns) != 1]:
            raise InputError(f"{sheet.name} lacks {counted(len(lacking), 'feature')}: {listed(lacking)}.")
        return [columns[0] for columns in found.values()]
    if not sheet.named and sheet.shape[1] == wanted.width and sheet.id_column not in wanted.names:
        return list(wanted.names)
    words = [] if wanted.worded else [column for column in sheet.columns if sheet.is_text(column)]
    if words:
        log.warning(f"{sheet.name}: did not take {listed(words)} for features: they hold no numbers.")
    columns = (
        sheet.columns if wanted.worded else list(choose_columns(sheet, ColumnOverrides(ignore=words)).names)
    )
    if len(columns) != len(wanted.names):
        raise InputError(
            f"{sheet.name} has {counted(len(columns), 'feature')}, where {len(wanted.names):,} are needed."
        )
    log.warning(f"{sheet.name}: matched the features by their order, for want of names on both sides.")
    return columns
