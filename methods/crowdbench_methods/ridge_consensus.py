"""RidgeConsensus: this project's own method.

It joins Dawid and Skene's confusions (1979), a classifier as each item's prior as in AggNet (Albarqouni et al.,
2016), and mixup (Zhang et al., 2018). Its own part is that an item is judged only by what the other items teach.
"""

import numpy as np
import torch
from pydantic import Field
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax
from torch import Tensor
from torch.nn.functional import cross_entropy

from crowdbench import Annotations, Batch, LossMethod, MethodConfig, Search, Task, dawid_skene
from crowdbench_methods import citations
from crowdbench_methods.kernel_ridge import Floats, Kernel, Ridge
from crowdbench_methods.mixup import draw_mixture, mix

STRENGTHS = (1, 3, 10, 30, 100, 300)
"""To choose from: how many made-up labels pull each row of an annotator's confusions toward the crowd's."""
TYPICAL_LABELS = 8
"""Made-up labels of typical accuracy, so that a few answers do not settle an annotator's skill."""


def class_shares(crowd: Annotations, beliefs: Floats, evening: float) -> Floats:
    """(classes,) the believed shares, evened out as far as the crowd's errors could have made them uneven.

    This is James and Stein's rule on their logarithms, so three classes or fewer keep their shares.
    """
    logs = np.log(beliefs.sum(axis=0) + 1)
    noise = evening * (1 - beliefs[crowd.items, crowd.labels].mean())
    explained = max(crowd.num_classes - 3, 0) * noise**2 / max(len(logs) * logs.var(), 1e-12)
    shares: Floats = softmax(max(1 - explained, 0) * logs)
    return shares


class Annotators:
    """Confusion matrices, each shrunk toward the crowd's, made as much better or worse as its annotator is."""

    def __init__(self, crowd: Annotations, beliefs: Floats) -> None:
        self.crowd, classes, ones = crowd, crowd.num_classes, np.ones(len(crowd))
        cells = crowd.annotators * classes + crowd.labels
        self.cells = csr_array(
            (ones, (cells, crowd.items)), (crowd.num_annotators * classes, crowd.num_items)
        )
        self.by_item = csr_array((ones, (crowd.items, np.arange(len(crowd)))))
        # Read once: if it followed the beliefs, two classes that the crowd confuses could merge.
        pooled = self.counts(beliefs).sum(axis=0) + 2 * np.eye(classes) + 2 / classes
        self.typical = pooled / pooled.sum(axis=0)
        self.accuracy = pooled.trace() / pooled.sum()

    def counts(self, beliefs: Floats) -> Floats:
        """(annotators, given, true)"""
        counts: Floats = (self.cells @ beliefs).reshape(-1, *2 * [self.crowd.num_classes])
        return counts

    def _odds_of_others(self, right: Floats) -> Floats:
        """(labels,) the odds that the same annotator's other labels are right, given each label's chance."""
        who = self.crowd.annotators
        hits = np.bincount(who, right)[who] - right + TYPICAL_LABELS * self.accuracy
        odds: Floats = hits / (self.crowd.workloads()[who] - 1 + TYPICAL_LABELS - hits)
        return odds

    def evidence(self, beliefs: Floats) -> list[Floats]:
        """For each strength, the (items, true) log-likelihood of each item's labels.

        A label is left out of its annotator's confusions, so that it cannot vouch for itself.
        """
        who, given = self.crowd.annotators, self.crowd.labels
        own, counts, diagonal = beliefs[self.crowd.items], self.counts(beliefs), self.typical.diagonal()
        named = np.arange(len(given)), given
        skill = self._odds_of_others(own[named]) / self._odds_of_others(own @ diagonal)
        expected = self.typical[given]
        expected[named] *= skill
        expected /= 1 + (skill[:, None] - 1) * diagonal
        same, seen = counts[who, given] - own, counts.sum(axis=1)[who] - own
        return [self.by_item @ np.log((same + one * expected) / (seen + one)) for one in STRENGTHS]


def sharpening(scores: Floats, predicted: Floats, wanted: Floats) -> float:
    """A bounded Newton step for the factor on `scores`, which moves their softmax from `predicted` to `wanted`."""
    centred = scores - (predicted * scores).sum(axis=1, keepdims=True)
    slope, curvature = (wanted * centred).sum(), (predicted * centred**2).sum()
    return float(np.clip(slope / max(curvature, 1e-12), -0.5, 0.5))


def infer_classes(
    crowd: Annotations, beliefs: Floats, ridge: Ridge, penalty: float, shares: Floats, rounds: int
) -> Floats:
    """(items, classes) beliefs after EM, in which an item's prior is the ridge's leave-one-out prediction.

    The prior's sharpness and the confusions' shrinkage are those that make the crowd's labels likeliest. So
    inputs that say little get a flat prior. Its mean is held at `shares`, or one class could swallow another.
    """
    annotators, sharpness, offsets = Annotators(crowd, beliefs), 1.0, np.log(shares)
    for _ in range(rounds):
        scores = ridge.leave_one_out(beliefs, penalty)
        scores /= max(scores.std(), 1e-6)
        logits, candidates = sharpness * scores + offsets, annotators.evidence(beliefs)
        evidence = candidates[np.argmax([logsumexp(logits + one, axis=1).sum() for one in candidates])]
        for _ in range(4):
            prior = softmax(logits, axis=1)
            sharpness = max(sharpness + sharpening(scores, prior, softmax(logits + evidence, axis=1)), 0)
            offsets += np.log(shares / prior.mean(axis=0))
            logits = sharpness * scores + offsets
        beliefs = softmax(logits + evidence, axis=1)
    return beliefs


def calibrate(predictions: Floats, beliefs: Floats) -> float:
    """The factor that makes logits of a regression's leave-one-out predictions of the beliefs."""
    spread, factor = max(float(predictions.std()), 1e-6), 0.0
    scores = predictions / spread
    for _ in range(20):
        factor = max(factor + sharpening(scores, softmax(factor * scores, axis=1), beliefs), 0)
    return factor / spread


class RidgeConsensus(LossMethod):
    """EM with a leave-one-out kernel ridge as the prior. The network learns its result, and both predict."""

    version = 1
    citation = citations.AGG_NET
    search_space = {
        "ridge_weight": Search.linear(0.3, 0.9),
        "penalty": Search.log(0.25, 2),
        "evening": Search.choice(0.0, 1.0, 2.0),
    }
    targets: Tensor
    weights: Tensor
    offsets: Tensor

    class Config(MethodConfig):
        ridge_weight: float = Field(
            0.7, ge=0, le=1, description="the ridge's part in the prediction; it has none on raw images"
        )
        # Below 1, since the penalty is chosen on Dawid-Skene's beliefs, and EM's are less noisy.
        penalty: float = Field(
            0.5, ge=0.01, description="the ridge's, as a multiple of the best by leave-one-out error"
        )
        evening: float = Field(
            1.0, ge=0, description="how far the classes' shares are evened out; 0 keeps them as estimated"
        )
        rounds: int = Field(6, ge=0, description="of EM")
        landmarks: int = Field(1024, gt=0, description="the most training items that the ridge keeps")
        alpha: float = Field(1.0, gt=0, description="mixing weights are Beta(alpha, alpha)")

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        self.register_buffer("targets", task.tensor(task.annotations.vote_shares()))
        # A convolutional network learns far more from an image than a kernel does from its thumbnail.
        self.ridge_weight = config.ridge_weight if len(task.input_shape) == 1 else 0.0
        if self.ridge_weight:
            self.kernel = Kernel(task, config.landmarks)
            self.register_buffer("weights", torch.zeros(len(self.kernel.landmarks), task.num_classes))
            self.register_buffer("offsets", torch.zeros(task.num_classes))

    def start_epoch(self, epoch: int) -> None:
        if epoch > 0:
            return
        task, crowd, config = self.task, self.task.annotations, self.config
        beliefs = dawid_skene(crowd).posteriors
        kernel = self.kernel if self.ridge_weight else Kernel(task, config.landmarks).to(task.device)
        kernel.fit(task, beliefs)
        ridge = Ridge(task, kernel)
        penalty = config.penalty * ridge.best_penalty(beliefs)
        shares = class_shares(crowd, beliefs, config.evening)
        beliefs = infer_classes(crowd, beliefs, ridge, penalty, shares, config.rounds)
        self.targets = task.tensor(beliefs)
        if self.ridge_weight:
            factor = calibrate(ridge.leave_one_out(beliefs, penalty) + beliefs.mean(axis=0), beliefs)
            self.weights, self.offsets = (
                factor * part.to(task.device) for part in ridge.solve(beliefs, penalty)
            )

    def loss(self, batch: Batch) -> Tensor:
        mixture = draw_mixture(self.task, len(batch.items), self.config.alpha)
        return cross_entropy(
            self.model(mix(batch.inputs, *mixture)), mix(self.targets[batch.items], *mixture)
        )

    def predict(self, inputs: Tensor) -> Tensor:
        network = super().predict(inputs)
        if not self.ridge_weight:
            return network
        ridge = torch.addmm(self.offsets, self.kernel(inputs), self.weights).softmax(dim=1)
        return network.lerp(ridge, self.ridge_weight)

    def annotator_confusions(self) -> Tensor:
        rates = self.task.annotations.confusions(self.targets.cpu().numpy()) + 1e-6
        return self.task.tensor(rates / rates.sum(axis=2, keepdims=True))

    def annotator_accuracy(self) -> Tensor:
        crowd = self.task.annotations
        right = self.targets.cpu().numpy()[crowd.items, crowd.labels]
        totals = np.bincount(crowd.annotators, right, crowd.num_annotators)
        return self.task.tensor(totals / np.maximum(crowd.workloads(), 1))
