"""What a model is fitted on: every labelled item, from files or from arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from crowdbench.core.crowds.annotations import Bools, Ints
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.columns import Columns
from crowdbench.engine.features.dataset import Dataset
from crowdbench.engine.features.kinds import KindName
from crowdbench.userdata.item_files.dataset import NAME, FileDataset, joined_data
from crowdbench.userdata.item_files.features import Features


@dataclass(eq=False, kw_only=True)
class Examples:
    read: Callable[[DataSettings, bool], Dataset]
    """The second argument says whether to read the items that have no label at all."""
    item_ids: Sequence[Any]
    classes: tuple[Any, ...]
    """The labels as the user gave them: text from files, and any plain value from arrays."""
    columns: Columns | None
    """The features' names, where the inputs are features."""
    input_kind: KindName
    gold: Ints | None = None
    """The true labels to learn from, and -1 for the other items."""
    audited: Bools | None = None
    """Which of them are known to be a random sample."""
    name: str = NAME
    real_crowd: bool = True
    offered_inputs: tuple[str, ...] = ("raw", "encoded")
    repeating_inputs: tuple[str, ...] = ()

    @classmethod
    def from_files(cls, source: FileDataset, *, with_truth: bool = False) -> Self:
        """The annotated items; `with_truth`, their true labels too, and the items that have nothing else."""
        joined = joined_data(source)
        taught = with_truth and bool((joined.truth >= 0).any())
        items = np.arange(len(joined.truth)) if taught else joined.annotated
        return cls(
            read=partial(joined.dataset, items, items[:0]),
            item_ids=[joined.crowd.item_ids[item] for item in items],
            classes=joined.crowd.class_names,
            columns=joined.inputs.columns if isinstance(joined.inputs, Features) else None,
            input_kind=source.input_kind,
            gold=joined.truth if taught else None,
            audited=joined.audited if taught else None,
            name=source.name,
        )
