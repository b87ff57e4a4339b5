"""A column of categories as numbers: an indicator for each value that is common enough to learn from."""

from collections import Counter
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbench.core.crowds.annotations import Floats, Ints
from crowdbench.core.settings.shared import Settings

FEWEST_ITEMS = 3
# Standardising blows a rare indicator up: at this share it reaches 14.
SMALLEST_SHARE = 0.005


class Categories(Settings):
    values: tuple[str, ...] = ()
    """In lower case, as labels are compared. A missing value is the category `""`."""
    pooled: bool = False
    """Whether the rare values were together common enough to be learnt, as "none of these"."""
    essential: bool = False
    """Whether the values go with the labels by more than chance, so that new items must have the column."""

    @classmethod
    def learn(cls, keys: NDArray[Any], labels: Ints) -> Self:
        from scipy.stats import chi2_contingency

        counts = Counter(keys.tolist())
        enough = max(FEWEST_ITEMS, SMALLEST_SHARE * len(keys))
        values = sorted(value for value, count in counts.items() if count >= enough) or [min(counts)]
        pooled = len(keys) - sum(map(counts.__getitem__, values)) >= enough
        pairs = pd.crosstab(pd.Index(values, dtype=object).get_indexer(pd.Index(keys, dtype=object)), labels)
        return cls(values=tuple(values), pooled=pooled, essential=bool(chi2_contingency(pairs).pvalue < 0.01))

    def encode(self, keys: NDArray[Any]) -> Floats:
        """(items, values). Any other value is pooled with the rare ones, or else is a gap: NaN."""
        places = pd.Index(self.values, dtype=object).get_indexer(pd.Index(keys, dtype=object))
        indicators: Floats = (places[:, None] == np.arange(len(self.values))).astype(np.float64)
        if not self.pooled:
            indicators[places < 0] = np.nan
        return indicators
