"""Scores of predictions against true labels. Methods never see them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.benchmark.store.records import Recovery
from crowdbench.core.crowds.annotations import Annotations, Ints

CALIBRATION_BINS = 15
FEWEST_LABELS = 5
"""With fewer labels than this, an annotator's observed accuracy says too little to judge an estimate."""


def macro_f1(predicted: Ints, truth: Ints) -> float:
    """Over the classes that are true or predicted at least once."""
    mentions = np.bincount(np.concatenate([truth, predicted]))
    hits = np.bincount(truth[predicted == truth], minlength=len(mentions))
    return float((2 * hits[mentions > 0] / mentions[mentions > 0]).mean())


def score_predictions(probabilities: NDArray[np.floating[Any]], truth: Ints) -> dict[str, float]:
    count = len(probabilities)
    predicted = probabilities.argmax(axis=1)
    right, confidence = predicted == truth, probabilities[np.arange(count), predicted]
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    on_truth = probabilities[np.arange(count), truth].astype(np.float64)
    return {
        "accuracy": round(float(right.mean()), 6),
        "macro_f1": round(macro_f1(predicted, truth), 4),
        "log_loss": round(float(-np.log(np.maximum(on_truth, 1e-12)).mean()), 4),
        "calibration_error": round(float(np.abs(np.bincount(bins, right - confidence)).sum() / count), 4),
    }


def score_recovery(
    estimates: NDArray[np.floating[Any]], annotations: Annotations, truth: Ints
) -> Recovery | None:
    from scipy.stats import spearmanr  # It is slow to import, and planning does not need it.

    workloads = annotations.workloads()
    judged = workloads >= FEWEST_LABELS
    if not judged.any():
        return None
    right = np.bincount(
        annotations.annotators, annotations.labels == truth[annotations.items], len(workloads)
    )
    actual, estimates = right[judged] / workloads[judged], estimates[judged]
    varied = np.ptp(actual) > 0 and np.ptp(estimates) > 0
    return Recovery(
        mean_absolute_error=round(float(np.abs(actual - estimates).mean()), 4),
        rank_correlation=round(float(spearmanr(actual, estimates).statistic), 4) if varied else None,
        annotators=int(judged.sum()),
    )
