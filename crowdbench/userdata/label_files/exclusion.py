"""A crowd without the annotators whom the user names."""

import difflib
import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.tables.options import as_list
from crowdbench.userdata.tables.values import clean_ids

log = logging.getLogger(__name__)

_FLAG = "--exclude-annotator"


def without_annotators(crowd: Crowd, names: Sequence[str] | str | int | None) -> Crowd:
    """The crowd as if these people had given no label. Their items stay, and so do the gold labels."""
    names = [*map(str, as_list(names))]
    if not names:
        return crowd
    labelled = crowd.annotations
    staying = np.ones(labelled.num_annotators, dtype=bool)
    staying[_places(names, crowd.annotator_ids)] = False
    kept = staying[labelled.annotators]
    if not kept.any():
        raise InputError(f"{_FLAG} leaves no labels.")

    # A class that only they chose goes with them, as it would if their rows were deleted.
    known = labelled.labels[:0] if crowd.gold is None else crowd.gold[crowd.gold >= 0]
    classes = np.ones(labelled.num_classes, dtype=bool)
    classes[labelled.labels[~kept]] = False
    classes[labelled.labels[kept]] = classes[known] = True
    class_number = np.cumsum(classes) - 1
    annotations = Annotations(
        labelled.items[kept],
        (np.cumsum(staying) - 1)[labelled.annotators[kept]],
        class_number[labelled.labels[kept]],
        labelled.num_items,
        int(staying.sum()),
        int(classes.sum()),
    )

    people, class_names = (np.array(ids, dtype=object) for ids in (crowd.annotator_ids, crowd.class_names))
    notice = (
        f"Left out {counted((~kept).sum(), 'label')} by {counted((~staying).sum(), 'excluded annotator')}: "
        f"{listed(people[~staying])}."
    )
    if bare := np.count_nonzero(labelled.labels_per_item()) - np.count_nonzero(annotations.labels_per_item()):
        notice += f" That leaves {counted(int(bare), 'item')} without a label."
    if not classes.all():
        notice += f" Nobody else chose {listed(class_names[~classes])}."
    log.warning(notice)
    gold = None if crowd.gold is None else np.where(crowd.gold >= 0, class_number[crowd.gold], -1)
    return Crowd(annotations, crowd.item_ids, tuple(people[staying]), tuple(class_names[classes]), gold)


def _places(names: list[str], people: Sequence[str]) -> list[int]:
    """Names are compared as the file's are: letter case counts only where it tells two people apart."""
    exact = {name: place for place, name in enumerate(people)}
    loose: dict[str, list[int]] = {}
    for name, place in exact.items():
        loose.setdefault(name.casefold(), []).append(place)
    places = []
    for given in names:
        name = given if given in exact else clean_ids(pd.Series([given]), _FLAG).iloc[0]
        found = [exact[name]] if name in exact else loose.get(name.casefold(), [])
        if len(found) != 1:
            nearest = difflib.get_close_matches(name.casefold(), loose, n=1)
            hint = f" Did you mean {listed([people[loose[nearest[0]][0]]])}?" if nearest else ""
            if "," in name:
                hint = " Give the flag once for each annotator."
            raise InputError(
                f"{_FLAG}: there is no annotator {listed([given])}.{hint} The annotators are {listed(people, 10)}."
            )
        places += found
    return places
