"""How common the user knows each class to be."""

import csv
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crowdbench.core.crowds.annotations import Floats
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed

ROUNDING = 0.02
"""Shares such as 0.33, 0.33 and 0.33 may miss 1 by this much."""


def parse_shares(text: str) -> dict[str, str]:
    """`pos=0.2,neg=0.8`. It is a row of CSV, so a pair whose class holds a comma goes in double quotes."""
    shares = {}
    for pair in next(csv.reader([text.replace("\n", " ")], skipinitialspace=True)):
        name, equals, share = pair.rpartition("=")
        if not equals:
            raise InputError(
                f"--class-shares takes pairs as in pos=0.2,neg=0.8, and {listed([pair])} is none."
            )
        if name.strip() in shares:
            raise InputError(f"--class-shares names {listed([name.strip()])} twice.")
        shares[name.strip()] = share
    return shares


def checked_shares(given: Mapping[Any, float | str], class_names: Sequence[str]) -> Floats:
    """(classes,) in the order of the names, summing to 1."""
    named = {str(name): share for name, share in given.items()}
    if unknown := [name for name in named if name not in class_names]:
        raise InputError(
            f"The class shares name {listed(unknown)}, but the crowd's classes are {listed(class_names, 20)}."
        )
    if missing := [name for name in class_names if name not in named]:
        raise InputError(f"Every class needs a share, and there is none for {listed(missing)}.")
    shares = np.array([_share(name, named[name]) for name in class_names])
    if round(abs(shares.sum() - 1), 9) > ROUNDING:
        raise InputError(f"The class shares must sum to 1, and they sum to {shares.sum():g}.")
    shares /= shares.sum()
    return shares


def _share(name: str, given: float | str) -> float:
    try:
        share = float(given)
    except (TypeError, ValueError):
        share = np.nan
    if not 0 < share <= 1:
        hint = " If that answer is no class, drop it with --missing." if share == 0 else ""
        raise InputError(
            f"The share of {listed([name])} must be a number above 0 and at most 1, not {listed([given])}.{hint}"
        )
    return share
