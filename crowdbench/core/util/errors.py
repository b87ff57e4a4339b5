"""Errors that a user can mend, and the lookup of names that raises them."""

import difflib
from collections.abc import Iterable
from functools import lru_cache


class InputError(ValueError):
    """A mistake in what the user gave. Commands print its message and exit with status 2."""


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """The form in which names are compared: `Max-MIG`, `max_mig` and `maxmig` are one name."""
    return name.strip().casefold().replace("-", "").replace("_", "")


def match_name(name: str, valid: Iterable[str], kind: str) -> str:
    """The valid name that `name` spells; otherwise an error that suggests the nearest one."""
    if name in (valid := list(valid)):
        return name
    spellings = {plain(candidate): candidate for candidate in valid}
    if plain(name) in spellings:
        return spellings[plain(name)]
    nearest = difflib.get_close_matches(plain(name), spellings, n=1, cutoff=0.5)
    hint = f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""
    raise InputError(
        f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(spellings.values()) or 'none'}."
    )
