"""The majority vote."""

from crowdbench import Aggregator, Evidence
from crowdbench_aggregators.arrays import Floats


class MajorVote(Aggregator):
    """Each class's share of the item's votes."""

    title = "The majority vote"

    def infer(self, evidence: Evidence) -> Floats:
        return evidence.pin(evidence.annotations.vote_shares())
