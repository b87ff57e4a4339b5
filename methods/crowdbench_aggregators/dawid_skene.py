"""Dawid and Skene, "Maximum likelihood estimation of observer error-rates using the EM algorithm", 1979."""

from dataclasses import dataclass

from crowdbench import Aggregator, Evidence, dawid_skene
from crowdbench_aggregators.arrays import Floats


@dataclass
class DawidSkene(Aggregator):
    """A confusion matrix per annotator, smoothed toward the crowd's (Dawid and Skene 1979)."""

    title = "Dawid-Skene"
    uses_class_shares = True

    smoothing: float = 10.0
    """Made-up labels in each row of a matrix; 0 gives the textbook form."""

    def infer(self, evidence: Evidence) -> Floats:
        return dawid_skene(
            evidence.annotations,
            gold=evidence.gold,
            smoothing=self.smoothing,
            prior=evidence.class_shares,
            progress=evidence.progress,
        ).posteriors
