"""RidgeConsensus: this project's own method.

As in AggNet (Albarqouni et al., 2016), a classifier's prediction is each item's prior in a model of the annotators.
A network's prediction would repeat the labels that it has memorised. A kernel ridge can leave the item out exactly.
"""

import numpy as np
import torch
from pydantic import Field
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from torch import Tensor

from crowdbench import Search, Task, find_consensus
from crowdbench_methods.kernel_ridge import Floats, Ridge, RidgeMethod, inverse_temperature, sample

MOST_BIAS = 2.0
"""The largest factor by which a crowd is taken to overstate or understate how common a class is."""


def calibrate(predictions: Floats, targets: Floats) -> tuple[float, Floats]:
    """The factor and the offsets that make logits of a regression's predictions, by the least cross-entropy."""
    spread = max(float(predictions.std()), 1e-9)
    scores, targets = predictions[sample(len(targets))] / spread, targets[sample(len(targets))]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        factor, offsets = parameters[0], parameters[1:]
        logs = log_softmax(factor * scores + offsets, axis=1)
        errors = np.exp(logs) - targets
        # The penalty keeps the offset of a class without labels finite.
        value = offsets @ offsets / 2 - (targets * logs).sum()
        return value / len(targets), np.r_[(errors * scores).sum(), errors.sum(axis=0) + offsets] / len(
            targets
        )

    classes = targets.shape[1]
    # Where inputs say nothing, leaving an item out lowers its own class's score. A negative factor would exploit that.
    bounds = [(0, None)] + classes * [(None, None)]
    best = minimize(loss, np.r_[1, np.zeros(classes)], jac=True, bounds=bounds, options={"maxiter": 25}).x
    return best[0] / spread, best[1:]


class RidgeConsensus(RidgeMethod):
    """A kernel ridge on the crowd's consensus, which the ridge's leave-one-out predictions improve in turn."""

    version = 1
    models_rules = True
    search_space = {**RidgeMethod.search_space, "balance": Search.linear(0, 1)}
    sweep_values = {"rounds": (0, 1, 2), "balance": (0.0, 0.5, 1.0), "annotator_model": (True, False)}
    accuracies: Tensor

    class Config(RidgeMethod.Config):
        rounds: int = Field(
            2, ge=0, le=100, description="how often the ridge's predictions improve the consensus"
        )
        balance: float = Field(
            0.5, ge=0, le=1, description="how far the class prior moves from the crowd's toward equal classes"
        )
        annotator_model: bool = Field(
            True, description="false trains on the vote proportions, without rounds"
        )

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        self.register_buffer("accuracies", torch.zeros(task.num_annotators))

    def infer_classes(self, ridge: Ridge, start: Floats) -> Floats:
        """(items, classes) posteriors from each item's labels, and from what the other items say of its inputs."""
        posteriors, penalty = start, ridge.best_penalty(start)
        for _ in range(self.config.rounds):
            predictions = ridge.leave_one_out(posteriors, penalty)
            factor, offsets = calibrate(predictions, posteriors)
            logits = factor * predictions + offsets
            consensus = find_consensus(self.task.annotations, predictions=softmax(logits, axis=1))
            # Bayes' rule is best where the annotator model is right, and the consensus bounds the harm elsewhere.
            posteriors = (
                softmax(logits + consensus.log_likelihood(), axis=1) + consensus.probabilities()
            ) / 2
        return posteriors

    def fit(self) -> tuple[Tensor, Tensor]:
        task, crowd, config = self.task, self.task.annotations, self.config
        self.kernel.fit(task, config.gamma)
        ridge = Ridge(task, self.kernel)
        targets = start = (
            find_consensus(crowd).probabilities() if config.annotator_model else crowd.vote_shares()
        )
        if config.annotator_model:
            targets = self.infer_classes(ridge, start)
        right = np.bincount(crowd.annotators, targets[crowd.items, crowd.labels], task.num_annotators)
        self.accuracies = task.tensor(right / np.maximum(crowd.workloads(), 1))

        penalty = ridge.best_penalty(targets)
        predictions = ridge.leave_one_out(targets, penalty)
        factor, offsets = calibrate(predictions, targets)
        # The targets echo the ridge, so its confidence is set against the consensus that has not seen it.
        caution = inverse_temperature(factor * predictions + offsets, start)
        # A crowd's votes tend to be more uneven than the truth.
        evenness = (task.num_classes * targets.mean(axis=0)).clip(1 / MOST_BIAS, MOST_BIAS)
        offsets = offsets - config.balance * np.log(evenness)
        weights, intercepts = ridge.solve(targets, penalty)
        return caution * factor * weights, caution * (
            factor * intercepts + torch.as_tensor(offsets).to(weights)
        )

    def annotator_accuracy(self) -> Tensor:
        return self.accuracies
