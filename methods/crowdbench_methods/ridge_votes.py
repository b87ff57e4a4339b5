"""The simple rivals: a kernel ridge on the votes, with no model of the annotators.

They show how much of a method's gain over MajorVote is regularisation.
"""

import numpy as np
from torch import Tensor

from crowdbench_methods.kernel_ridge import Floats, Ridge, RidgeMethod, inverse_temperature


class RidgeVote(RidgeMethod):
    """A kernel ridge on the majority vote, at the penalty with the least leave-one-out error."""

    version = 1

    def targets(self) -> Floats:
        votes = self.task.annotations.majority_vote(self.task.rng)
        one_hot: Floats = (votes[:, None] == np.arange(self.task.num_classes)).astype(np.float64)
        return one_hot

    def fit(self) -> tuple[Tensor, Tensor]:
        self.kernel.fit(self.task, self.config.gamma)
        ridge, targets = Ridge(self.task, self.kernel), self.targets()
        penalty = ridge.best_penalty(targets)
        factor = inverse_temperature(ridge.leave_one_out(targets, penalty), targets)
        weights, offsets = ridge.solve(targets, penalty)
        return factor * weights, factor * offsets


class RidgeSoftVote(RidgeVote):
    """The same kernel ridge on each item's vote proportions."""

    version = 1

    def targets(self) -> Floats:
        return self.task.annotations.vote_shares()
