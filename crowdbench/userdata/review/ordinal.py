"""The order of classes that are steps of a scale. It comes from the user or from numbers, never from the alphabet."""

import csv
import logging
import re
from collections.abc import Sequence

import numpy as np

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.tables.values import match_classes

log = logging.getLogger(__name__)

_LEADING_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?(?=$|[.:)]?\s)")


def scale_order(class_names: Sequence[str], given: Sequence[object] | str | None) -> Ints | None:
    """The classes from one end of the scale to the other; None if nothing says that they form one.

    `given` names them, as a list or as one line of CSV. Without it, three or more classes are ordered if each
    is a different number or begins with one, as `2 stars` does.
    """
    if given is None:
        numbers = [float(found[0]) for name in class_names if (found := _LEADING_NUMBER.match(name))]
        return np.argsort(numbers) if len(set(numbers)) == len(class_names) > 2 else None

    if isinstance(given, str):
        given = next(csv.reader([" ".join(given.splitlines())], skipinitialspace=True), [])
    names = [str(name).strip() for name in given]
    order, _ = match_classes(names, class_names)
    if unknown := [
        name for name, place in zip(names, order, strict=True) if not 0 <= place < len(class_names)
    ]:
        raise InputError(
            f"--class-order: no label is {listed(unknown)}. The classes are {listed(class_names, 20)}. "
            "Leave out a step that nobody chose, and put a name that holds a comma in double quotes."
        )
    if len(set(order)) < max(len(order), 2):
        raise InputError("--class-order takes two or more classes, each once, as in low,medium,high.")
    if others := [name for place, name in enumerate(class_names) if place not in order]:
        log.warning(
            f"Ordinal alpha leaves out the labels {listed(others)}, which --class-order does not name."
        )
    return order
