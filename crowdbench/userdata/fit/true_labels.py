"""How true labels teach a model, whatever its method.

They replace the crowd's labels of their items, which is all that a few of them can do among many others. If
they are a random sample, they also show where the crowd has misled the model on the other items, and a linear
correction mends that as far as held-out true labels bear it out.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import mannwhitneyu

from crowdbench.core.crowds.annotations import Annotations, Bools, Floats, Ints
from crowdbench.engine.saved_model.calibration import CLEAR_GAIN, TEMPERATURES, Calibration, correction_inputs

FEWEST_TRUE_LABELS = 20
MOST_TRUE_LABELS = 2000
"""The correction is fitted on no more. With that many, the method itself learns from them."""
PENALTIES = np.logspace(-2, 3, 11)


def with_true_labels(votes: Annotations, gold: Ints | None) -> Annotations:
    """Each true label as the unanimous vote of a few new annotators, one more than a usual item has."""
    if gold is None or not len(known := np.flatnonzero(gold >= 0)):
        return votes
    counts, kept = votes.labels_per_item(), gold[votes.items] < 0
    experts = min(int(np.median(counts[counts > 0])) + 1, 10)
    return replace(
        votes,
        items=np.concatenate([votes.items[kept], known.repeat(experts)]),
        annotators=np.concatenate(
            [votes.annotators[kept], votes.num_annotators + np.tile(range(experts), len(known))]
        ),
        labels=np.concatenate([votes.labels[kept], gold[known].repeat(experts)]),
        num_annotators=votes.num_annotators + experts,
    )


def random_sample(predicted: Floats, votes: Annotations, gold: Ints | None, audited: Bools | None) -> Bools:
    """(items,) which true labels can speak for all items: the audit's, and the others unless they were chosen.

    Items that were picked for their class, or because their votes were doubtful or wrong, differ from the
    rest in their out-of-fold predictions or in their votes.
    """
    seen = ~np.isnan(predicted[:, 0])
    if gold is None:
        return np.zeros_like(seen)
    audited = np.zeros_like(seen) if audited is None else audited
    known = (gold >= 0) & ~audited
    sizes = np.maximum(
        np.bincount(gold[known], minlength=votes.num_classes), predicted[seen].mean(axis=0) * known.sum()
    )
    common, shares = sizes >= 5, votes.vote_shares()
    of_model = np.column_stack([predicted[:, common], predicted.max(axis=1)])
    of_votes = np.column_stack([shares[:, common], shares.max(axis=1), (shares * predicted).sum(axis=1)])
    chances = [
        chance
        for traits, rows in ((of_model, seen), (of_votes, seen & (votes.labels_per_item() > 0)))
        if (rows & known).any() and (rows & ~known).any()
        for chance in mannwhitneyu(traits[rows & known], traits[rows & ~known], method="asymptotic").pvalue
    ]
    chosen = any(chance < 0.01 / len(chances) for chance in chances)
    return seen & (audited if chosen else gold >= 0)


def learn_from_sample(predicted: Floats, inputs: Floats, labels: Ints, start: Calibration) -> Calibration:
    """On clear evidence, another temperature or a correction, from out-of-fold predictions of a random sample.

    The correction is a ridge regression of the true label on the prediction and the inputs. Its weight and the
    temperature are those under which its leave-one-out scores make the true labels likeliest.
    """
    if len(labels) < FEWEST_TRUE_LABELS:
        return start
    rows = np.random.default_rng(0).permutation(len(labels))[:MOST_TRUE_LABELS]
    predicted, inputs, labels = predicted[rows], inputs[rows], labels[rows]
    targets = (labels[:, None] == np.arange(predicted.shape[1])).astype(np.float64)
    # Without the inputs, it can only move whole classes, and needs far fewer labels.
    scales = [
        np.r_[1, np.ones(targets.shape[1]), np.full(inputs.shape[1], size)]
        for size in (0, max(inputs.shape[1], 1) ** -0.5)
    ]
    features = correction_inputs(predicted, inputs)
    _, scores, weights = min((_ridge(features, scale, targets) for scale in scales), key=lambda fit: fit[0])
    logits = start.logits(predicted)

    def loss(values: Floats) -> float:
        log_temperature, weight = values
        combined = logits / np.exp(log_temperature) + weight * scores
        # The prior keeps a few labels that are all right from making the model certain.
        return float(
            log_temperature**2 + (weight / 10) ** 2 - (log_softmax(combined, axis=1) * targets).sum()
        )

    plain, corrected = (
        minimize(loss, [0.0, 0.0], bounds=[np.log(TEMPERATURES), (0, most)]) for most in (0, None)
    )
    best = corrected if plain.fun - corrected.fun > CLEAR_GAIN else plain
    # The votes of all items gave the start, and a small sample must show it wrong to replace it.
    if loss(np.zeros(2)) - best.fun < CLEAR_GAIN:
        return start
    further = float(np.exp(best.x[0]))
    offsets = tuple(offset / further for offset in start.offsets)
    return Calibration(
        start.temperature * further, offsets, best.x[1] * weights if best is corrected else None
    )


def _ridge(features: Floats, scale: Floats, targets: Floats) -> tuple[float, Floats, Floats]:
    """At the best penalty: the leave-one-out error, the leave-one-out scores, and the weights of the features."""
    used = scale > 0
    left, values, right = np.linalg.svd(features[:, used] * scale[used], full_matrices=False)
    projected, fits = left.T @ targets, []
    for penalty in PENALTIES:
        kept = values**2 / (values**2 + penalty)
        residuals = (targets - (left * kept) @ projected) / (1 - left**2 @ kept)[:, None]
        fits.append((float((residuals**2).sum()), penalty, targets - residuals))
    error, penalty, scores = min(fits, key=lambda fit: fit[0])
    weights = np.zeros((len(scale), targets.shape[1]))
    weights[used] = scale[used, None] * (right.T * (values / (values**2 + penalty))) @ projected
    return error, scores, weights
