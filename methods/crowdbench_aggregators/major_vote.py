"""The majority vote."""

import numpy as np
from scipy.sparse import csr_array

from crowdbench import Aggregator, Evidence
from crowdbench_aggregators.arrays import Floats


class MajorVote(Aggregator):
    """Each class's share of the item's votes."""

    title = "The majority vote"
    judges_annotators = False
    max_cells = np.inf

    def infer(self, evidence: Evidence) -> Floats | csr_array:
        crowd = evidence.annotations
        if crowd.num_items * crowd.num_classes <= Aggregator.max_cells:
            return evidence.pin(crowd.vote_shares())
        return csr_array(crowd.sparse_votes() / np.maximum(crowd.labels_per_item(), 1)[:, None])
