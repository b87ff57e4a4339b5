"""Signs that the labels and the inputs do not name their items alike."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.item_files.features import Features
from crowdbench.userdata.item_files.images import Images

log = logging.getLogger(__name__)


def check_row_numbers(name: str, rows: int, ids: Sequence[str]) -> None:
    """Both ends must be named: ids that count from 1, or another file's rows, would otherwise fit too."""
    if not {"0", str(rows - 1)} <= set(ids) <= set(map(str, range(rows))):
        raise InputError(
            f"{name} has {counted(rows, 'row')} and no ids, and the {counted(len(ids), 'item')} "
            f"({listed(ids, 3)}) are not numbered as its rows are, from 0 to {rows - 1}. "
            f"List the rows' ids in a file, one per line, and pass --row-ids {Path(name).name}=FILE. "
            "If a table has a column of ids, name it with --id-column."
        )
    log.info(f"{name} has no ids: item 0 is its first row, item 1 its second, and so on.")


def check_matches(
    crowd: Crowd, inputs: Features | Images, row_of: Mapping[str, int], *, allow_unmatched: bool
) -> None:
    """A few annotated items may lack inputs. `row_of` has each id's row among the inputs, or -1."""
    annotated = [crowd.item_ids[item] for item in np.flatnonzero(crowd.annotations.labels_per_item())]
    lost = [item for item in annotated if row_of[item] < 0]
    if len(lost) == len(annotated):
        hint = " To name a matrix's rows, pass --row-ids FILE=IDS." if crowd.item_ids[0] == "0" else ""
        raise InputError(
            f"None of the annotated items ({listed(crowd.item_ids, 3)}) is among the ids in {inputs.name} "
            f"({listed(inputs.ids, 3)}).{hint}"
        )
    _check_offset(crowd.item_ids, inputs)
    rows = pd.Series([row_of[item] for item in crowd.item_ids])
    if len(again := rows[rows.duplicated() & (rows >= 0)]):
        twins = [item for item in crowd.item_ids if row_of[item] == again.iloc[0]]
        raise InputError(f"The annotations have the ids {listed(twins)} for one image. Spell them alike.")
    if not lost:
        return
    loss = f"{inputs.name} lacks {len(lost):,} of the {counted(len(annotated), 'annotated item')}: {listed(lost)}"
    spelling = {_rough(item): item for item in inputs.ids}
    near = [(item, spelling[key]) for item in lost if (key := _rough(item)) in spelling]
    if not allow_unmatched and (near or len(lost) > len(annotated) / 2):
        cause = (
            f"It has {listed([near[0][1]])} where the labels have {listed([near[0][0]])}. " if near else ""
        )
        raise InputError(
            f"{loss}. {cause}Spell the ids alike, or leave those items out with --allow-unmatched."
        )
    log.warning(f"{loss}. They are left out.")


def _rough(item: str) -> str:
    """The id without what programs and people often change: case, separators, leading zeros, `.0`, an extension."""
    text = re.sub(r"\.(0|[a-z]\w{1,3})$", "", item.casefold())
    return " ".join(part.lstrip("0") for part in re.findall(r"[^\W\d_]+|\d+", text))


def _check_offset(item_ids: Sequence[str], inputs: Features | Images) -> None:
    """Where one side counts from 0 and the other from 1, all but one id match, and every match is wrong."""
    count = len(item_ids)
    for start, ours, theirs in ((0, 0, count), (1, count, 0)):
        if list(item_ids) == [str(start + index) for index in range(count)]:
            lacking, spare = inputs.locate([str(ours), str(theirs)])
            if lacking < 0 <= spare:
                raise InputError(
                    f"The annotations count their items from {start}, and {inputs.name} seems to count from "
                    f"{1 - start}: it has item {theirs} and no item {ours}. Number both alike; "
                    "--row-ids FILE=IDS names the rows of a matrix."
                )
