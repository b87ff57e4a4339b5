"""The items' texts, and any other features, where they stand in the file of labels."""

import logging
import re
from dataclasses import replace

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.item_files.column_types import TEXT, count_conflicts, is_explanation, is_text_name
from crowdbench.userdata.item_files.columns import ColumnOverrides
from crowdbench.userdata.item_files.feature_table import FeatureTable
from crowdbench.userdata.label_files.item_data import ItemData
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.values import clean_ids

log = logging.getLogger(__name__)

# How MTurk, Toloka, Label Studio and Argilla mark what the annotators were shown.
_SHOWN = re.compile(r"(?i)input[.:]|data\.|fields\.")
# The platforms' own columns, where they mark those instead.
_OWN = re.compile(r"_|.*(_gold|_gold_reason|\.(responses|suggestion)(\..*)?)$")


def exported_table(
    data: ItemData, overrides: ColumnOverrides, *, whole: bool
) -> tuple[FeatureTable, ColumnOverrides] | None:
    """The columns that describe the items, with the overrides that say which are texts.

    Beside the texts these are only the columns that the user names: an export's others are often worked out
    from the votes, as `agreement` is, and new items will not have them. `whole` takes the others too, and gives
    None if there is no text.
    """
    file = data.table
    table = replace(FeatureTable.of_file(file, clean_ids(data.items, file.name).tolist()), per_label=True)
    overrides = overrides.spelt_as_in(table.columns, file.name)
    shown = [column for column in table.columns if _SHOWN.match(column)]
    free = [
        column
        for column in shown or table.columns
        if column not in (*overrides.ignore, *overrides.wanted) and not _OWN.match(column)
    ]
    prose = [column for column in free if table.is_text(column) and table.use_of_words(column) == TEXT]
    prose = [column for column in prose if not table.varies(column, may_conflict=True)]
    texts = list(overrides.texts) or _surely_texts(data, [one for one in prose if one not in data.ignored])
    if whole and not texts:
        return None
    if not texts and not overrides.wanted:
        found = f"The items' texts may be in {listed(prose)}" if prose else "Found no column of texts"
        raise InputError(
            f"Your own data needs --inputs, or texts in {file.name}. {found}; name one with --text-column. "
            f"Its other columns are {listed(table.columns, 30)}."
        )
    if others := [column for column in prose if column not in texts]:
        log.warning(f"{file.name}: did not take {listed(others)} for texts. --text-column names each one.")
    rest = [
        column
        for column in free
        if column not in (*prose, data.item_column) and file.cells[column].nunique() > 1
        if not table.varies(column)
    ]
    taken = [column for column in rest if whole and not _may_follow_from_votes(column)]
    if taken:
        log.warning(
            f"{file.name}: also looked for features in {listed(taken, 30)}. Leave out any that was worked out "
            "from the labels with --ignore-feature."
        )
    if left := [column for column in rest if column not in taken]:
        log.info(
            f"{file.name}: did not take {listed(left)} for features. --keep-feature adds one that was known "
            "before the labels were."
        )
    kept = {*texts, *overrides.wanted, *taken}
    frame = file.cells[[column for column in file.columns if column in kept]]
    return replace(table, frame=frame), replace(overrides, texts=texts, ignore=())


def _may_follow_from_votes(column: str) -> bool:
    """As `agreement` or `soft_label.1` does. Its values would not show that, since they copy no label."""
    return names.is_remark(column) or bool(re.search("label|vote|annot|agree|entropy", names.fold(column)))


def _surely_texts(data: ItemData, prose: list[str]) -> list[str]:
    """An annotator's comment reads like a text too, but is not repeated on an item's other rows."""
    cells, items = data.table.cells, data.items.nunique()

    def is_sure(column: str) -> bool:
        repeated = count_conflicts(data.items.tolist(), cells[column])[1] > items / 2
        return bool(repeated or _SHOWN.match(column) or is_text_name(column) or column == data.item_column)

    prose = [column for column in prose if data.items[cells[column] != ""].nunique() > items / 2]
    sure = [column for column in prose if is_sure(column) and not is_explanation(column)]
    return sure or [column for column in prose if len(prose) == 1 and not names.is_remark(column)]
