"""The values that `crowdbench tune` may try for one setting."""

from collections.abc import Callable
from typing import Any, Self


class Search:
    """A range or a list of values. Make one with `log`, `linear` or `choice`."""

    def __init__(self, pick: Callable[[float], Any]) -> None:
        self._pick = pick

    def __call__(self, place: float) -> Any:
        """The value at this place, from 0 up to 1, in the range."""
        return self._pick(place)

    @classmethod
    def log(cls, low: float, high: float) -> Self:
        if not 0 < low <= high:
            raise ValueError("a logarithmic range needs 0 < low <= high")
        return cls(lambda place: float(f"{low * (high / low) ** place:.3g}"))

    @classmethod
    def linear(cls, low: float, high: float) -> Self:
        return cls(lambda place: float(f"{low + (high - low) * place:.3g}"))

    @classmethod
    def choice(cls, *values: Any) -> Self:
        return cls(lambda place: values[int(place * len(values))])
