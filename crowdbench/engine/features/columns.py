"""The columns of a table of features, as a saved model remembers them."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.settings.shared import Settings
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.engine.features.categories import Categories
from crowdbench.engine.features.mixed import mix, unmix


class Columns(Settings):
    """Which columns of a file are the features. A saved model keeps this."""

    names: tuple[str, ...]
    """Without a header, their places from 1."""
    width: int | None = None
    """How many columns the file had in all, if it had no header."""
    id_column: str | None = None
    texts: tuple[str, ...] = ()
    categories: dict[str, Categories] = {}
    blank: dict[str, float] = {}
    """The proportion of the training items that lack a value or have a rare category, for each feature where any do."""

    @classmethod
    def unnamed(cls, count: int) -> Self:
        return cls(names=tuple(str(place + 1) for place in range(count)), width=count)

    def without(self, dropped: Collection[str]) -> Self:
        update = {
            "names": tuple(name for name in self.names if name not in dropped),
            "texts": tuple(name for name in self.texts if name not in dropped),
            "categories": {name: known for name, known in self.categories.items() if name not in dropped},
        }
        return self.model_copy(update=update)

    def renamed(self, texts: Mapping[str, str]) -> Self:
        """With other names for the columns of texts."""
        names = tuple(texts.get(name, name) for name in self.names)
        if len(set(names)) < len(names):
            raise InputError(
                f"Each of the model's features needs a column of its own, unlike {listed(names)}."
            )
        blank = {texts.get(name, name): rate for name, rate in self.blank.items()}
        return self.model_copy(update={"names": names, "texts": tuple(texts.values()), "blank": blank})

    @property
    def worded(self) -> list[str]:
        return [*self.texts, *self.categories]

    @property
    def numeric(self) -> list[str]:
        worded = set(self.worded)
        return [name for name in self.names if name not in worded]


def fill_gaps(raw: NDArray[Any], means: NDArray[np.float64]) -> NDArray[Any]:
    """`means` ends with those of the numbers; those of the texts' features may come first."""
    texts, values = unmix(raw)
    if not (gaps := np.isnan(values)).any():
        return raw
    return mix(texts, np.where(gaps, means[-values.shape[1] :].astype(values.dtype), values))
