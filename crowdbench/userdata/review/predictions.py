"""The part of a review that needs the items' inputs. It alone imports torch."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Floats
from crowdbench.core.util.wording import counted
from crowdbench.engine.training.loop import BadPrediction, Diverged
from crowdbench.userdata.fit.examples import Examples
from crowdbench.userdata.fit.folds import FEWEST_ITEMS, out_of_fold
from crowdbench.userdata.item_files.dataset import FileDataset, item_texts, joined_data
from crowdbench.userdata.tables.options import CrowdSource, Source

log = logging.getLogger(__name__)


class ItemInputs:
    """A crowd with all its items, and the inputs of those that have some."""

    def __init__(
        self,
        source: CrowdSource,
        inputs: Source | Sequence[Source] | None,
        truth: Source | Sequence[Source] | None,
        options: Mapping[str, Any],
    ) -> None:
        files = FileDataset(source, inputs, truth, **{"allow_unmatched": True, **options})
        self.crowd, self.texts = joined_data(files).as_read, item_texts(files)
        self._examples = Examples.from_files(files)

    def predict(self, classes: int, seed: int, device: str | None) -> Floats:
        """(items, classes) NaN for an item without labels or inputs, and for all if no model can be trained.

        An audit may have added classes, which get the probability 0.
        """
        ids, voted = self._examples.item_ids, len(self.crowd.class_names)
        predicted = np.full((len(self.crowd.item_ids), classes), np.nan)
        if len(ids) < FEWEST_ITEMS or voted < 2:
            log.warning(
                f"The review has no predictions: a model needs {FEWEST_ITEMS} labelled items with inputs and two "
                f"classes, and there are {counted(len(ids), 'item')} and {counted(voted, 'class')}."
            )
            return predicted
        if lacking := int(np.count_nonzero(self.crowd.annotations.labels_per_item())) - len(ids):
            log.warning(f"The review still covers the {counted(lacking, 'labelled item')} without inputs.")
        log.info(f"Cross-validating a model on {counted(len(ids), 'item')}.")
        try:
            unseen = out_of_fold(self._examples, seed=seed, device=device)
            rows = pd.Index(self.crowd.item_ids).get_indexer(pd.Index(ids))
            predicted[rows] = np.pad(unseen, ((0, 0), (0, classes - unseen.shape[1])))
        except (Diverged, BadPrediction) as error:
            log.warning(f"The review has no predictions, since the model's training failed: {error}.")
        return predicted
