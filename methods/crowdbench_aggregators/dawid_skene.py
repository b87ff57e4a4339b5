"""Dawid and Skene, "Maximum likelihood estimation of observer error-rates using the EM algorithm", 1979."""

from crowdbench import Aggregator, Evidence, find_consensus
from crowdbench_aggregators.arrays import Floats


class DawidSkene(Aggregator):
    """A confusion matrix per annotator, smoothed toward the crowd's (Dawid and Skene 1979).

    It is the annotator model of the default consensus, without the vote that bounds its harm.
    """

    title = "Dawid-Skene"
    uses_class_shares = True

    def infer(self, evidence: Evidence) -> Floats:
        return find_consensus(
            evidence.annotations, gold=evidence.gold, prior=evidence.class_shares, progress=evidence.progress
        ).model_posteriors()
