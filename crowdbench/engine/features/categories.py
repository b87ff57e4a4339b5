"""A column of categories as numbers: an indicator for each value that is common enough to learn from."""

from collections import Counter
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbench.core.crowds.annotations import Floats
from crowdbench.core.settings.shared import Settings

FEWEST_ITEMS = 3
# Standardising blows a rare indicator up: at this share it reaches 14.
SMALLEST_SHARE = 0.005


class Categories(Settings):
    values: tuple[str, ...] = ()
    """As `category_keys` spells them, so a missing value is the category `""`."""
    pooled: bool = False
    """Whether the rare values were together common enough to be learnt, as "none of these"."""

    @classmethod
    def learn(cls, keys: NDArray[Any]) -> Self:
        counts = Counter(keys.tolist())
        enough = max(FEWEST_ITEMS, SMALLEST_SHARE * len(keys))
        values = sorted(value for value, count in counts.items() if count >= enough) or [min(counts)]
        return cls(values=tuple(values), pooled=len(keys) - sum(map(counts.__getitem__, values)) >= enough)

    def encode(self, keys: NDArray[Any]) -> Floats:
        """(items, values). Any other value is pooled with the rare ones, or else is a gap: NaN."""
        places = pd.Index(self.values, dtype=object).get_indexer(pd.Index(keys, dtype=object))
        indicators: Floats = (places[:, None] == np.arange(len(self.values))).astype(np.float64)
        if not self.pooled:
            indicators[places < 0] = np.nan
        return indicators
