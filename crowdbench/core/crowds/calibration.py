"""Calibrates a consensus on an audit, which is a random sample of items with true labels."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import log_softmax, softmax

from crowdbench.core.crowds.annotations import Floats, Ints
from crowdbench.core.crowds.annotator_model import AnnotatorModel

FOLDS = 10
_SPREADS = (0.5, 0.5, 2.0, 0.3)
"""The prior's standard deviations: the temperature, a class's offset, that of unlisted classes, a vote's weight."""


def calibrated(beliefs: Floats, model: AnnotatorModel, audited: Ints, truth: Ints) -> Floats:
    """(items, slots) corrected by a logistic regression whose prior leaves the beliefs as they are.

    It has a temperature, an offset for each class and a weight for each annotator's vote. An audited item gets
    the result of a fit to the other folds, so the audit can still measure the outcome.

    Args:
        audited: the indices of the audited items.
        truth: their classes.
    """
    from scipy.optimize import minimize

    annotations, candidates, slots = model.annotations, model.candidates, beliefs.shape[1]
    base, cells = np.log(beliefs.clip(1e-12)).ravel(), np.arange(beliefs.size)
    features = hstack(
        [
            csr_array((base - np.tile(np.log(candidates.widths), len(beliefs)))[:, None]),
            csr_array(
                (np.ones(len(cells)), (cells, candidates.classes.ravel())),
                (len(cells), annotations.num_classes + 1),
            ),
            csr_array(
                (model.weights, (annotations.items * slots + model.slots, annotations.annotators)),
                (len(cells), annotations.num_annotators),
            ),
        ],
        format="csr",
    )
    spreads = np.repeat(_SPREADS, [1, annotations.num_classes, 1, annotations.num_annotators])
    targets = candidates.slots_of(audited, truth)

    def rows_of(items: Ints) -> Ints:
        rows: Ints = items[:, None] * slots + np.arange(slots)
        return rows.ravel()

    def fit(chosen: Ints) -> Floats:
        rows = rows_of(audited[chosen])
        table, offset, right = features[rows], base[rows], np.eye(slots)[targets[chosen]]
        # Only the weights that these items touch can move.
        used = np.unique(table.indices)
        table = table[:, used]

        def loss(scaled: Floats) -> tuple[float, Floats]:
            logs = log_softmax((offset + table @ (scaled * spreads[used])).reshape(-1, slots), axis=1)
            slope = table.T @ (np.exp(logs) - right).ravel() * spreads[used]
            return float(scaled @ scaled / 2 - (logs * right).sum()), slope + scaled

        weights = np.zeros(len(spreads))
        if len(used):
            weights[used] = minimize(loss, np.zeros(len(used)), jac=True, method="L-BFGS-B", tol=1e-7).x
        weights *= spreads
        return weights

    order = np.arange(len(audited))
    scores = (base + features @ fit(order)).reshape(beliefs.shape)
    for fold in range(min(FOLDS, len(audited))):
        rows = rows_of(audited[fold::FOLDS])
        scores.flat[rows] = base[rows] + features[rows] @ fit(order[order % FOLDS != fold])
    corrected: Floats = softmax(scores, axis=1)
    return corrected


def fit_temperature(probabilities: Floats, truth: Ints) -> Callable[[Floats], Floats]:
    """A function that calibrates rows of probabilities like these, (audited, classes), and keeps their order.

    It adds a floor, since an aggregator may rule out the true class, and then raises them to a power.
    """
    from scipy.optimize import minimize

    def logs(rows: Floats, settings: Floats) -> Floats:
        floor, power = np.exp(settings)
        scaled: Floats = log_softmax(power * np.log(rows + 0.1 * floor / rows.shape[1]), axis=1)
        return scaled

    def loss(settings: Floats) -> float:
        return float(
            settings**2 @ [0.1, 1] - logs(probabilities, settings)[np.arange(len(truth)), truth].sum()
        )

    best = minimize(loss, np.zeros(2), bounds=[(-10, 10), (-3, 3)]).x
    return lambda rows: np.exp(logs(rows, best))
