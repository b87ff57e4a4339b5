"""Items with several texts, or with texts and numbers: a flat array of records, so that rows index as usual."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def mix(texts: NDArray[Any], numbers: NDArray[Any]) -> NDArray[Any]:
    """Raw inputs from (items, texts) and (items, numbers). Numbers alone, or one text alone, stay plain."""
    if not texts.shape[1]:
        return numbers
    if texts.shape[1] == 1 and not numbers.shape[1]:
        return texts[:, 0]
    fields = [("texts", object, texts.shape[1:]), ("numbers", np.float64, numbers.shape[1:])]
    records = np.empty(len(texts), fields)
    records["texts"], records["numbers"] = texts, numbers
    return records


def unmix(raw: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """What `mix` was given."""
    if raw.dtype.names:
        return raw["texts"], raw["numbers"]
    if raw.ndim == 1:
        return raw[:, None], np.empty((len(raw), 0), np.float32)
    return np.empty((len(raw), 0), object), raw
