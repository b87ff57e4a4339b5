"""Kernel ridge regression on a bounded number of landmarks, with its exact leave-one-out predictions."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from crowdbench import Task

Floats = NDArray[np.float64]

PENALTIES = 2.0 ** np.arange(-4, 10)
"""Those to choose from, in units of an item's mean squared distance from the centre of the kernel's space."""
THUMBNAIL = 8
"""The side to which images are pooled."""
CLIP = 3.0
"""In standard deviations. Unclipped, a rare category or an outlier puts its item far from all others."""
JITTER = 1e-4
"""Added to the diagonal of the landmarks' kernel, which is singular if two of them are equal."""


def describe(inputs: Tensor) -> Tensor:
    """(batch, features) what the kernel sees of standardised features or images."""
    if inputs.ndim > 2:  # On the host, since MPS pools only sides that divide evenly.
        inputs = adaptive_avg_pool2d(inputs.cpu(), THUMBNAIL).flatten(1).to(inputs.device)
    return inputs.clamp(-CLIP, CLIP)


def gaussian(rows: Tensor, columns: Tensor) -> Tensor:
    """exp(-squared distance) between two sets of points."""
    squares = rows.square().sum(dim=1, keepdim=True) + columns.square().sum(dim=1)
    return torch.addmm(squares, rows, columns.T, beta=-1, alpha=2).exp()


class Kernel(nn.Module):
    """The Gaussian similarity of inputs to the landmarks, which are some of the training items."""

    landmarks: Tensor
    scales: Tensor

    def __init__(self, task: Task, landmarks: int) -> None:
        super().__init__()
        width = describe(torch.zeros(1, *task.input_shape)).shape[1]
        self.register_buffer("landmarks", torch.zeros(min(landmarks, task.num_items), width))
        self.register_buffer("scales", torch.ones(width))

    def fit(self, task: Task, beliefs: Floats) -> None:
        """Draw the landmarks, and stretch each feature by how much it differs between the classes."""
        contrasts = task.tensor((beliefs - beliefs.mean(axis=0)) / np.sqrt(beliefs.sum(axis=0) + 1))
        sums = self.scales.new_zeros(task.num_classes, len(self.scales))
        for items in torch.arange(task.num_items, device=task.device).split(task.batch_size):
            sums.addmm_(contrasts[items].T, describe(task.inputs(items)))
        between = sums.square().sum(dim=0)
        # A useless feature has about `classes - 1`. The floor grows with the number of features, or else
        # many useless ones would together let an item's own belief into its leave-one-out prediction.
        scales = (between + (task.num_classes - 1) * math.sqrt(len(between))).sqrt()
        drawn = task.tensor(task.rng.permutation(task.num_items)[: len(self.landmarks)])
        points = torch.cat([describe(task.inputs(items)) for items in drawn.split(task.batch_size)])
        # Two items at the mean squared distance get a similarity of exp(-1/2).
        spread = (points * scales).var(dim=0, correction=0).sum()
        self.scales = scales / (4 * spread.clamp_min(1)).sqrt()
        self.landmarks = points * self.scales

    def forward(self, inputs: Tensor) -> Tensor:
        """(batch, landmarks)"""
        return gaussian(describe(inputs) * self.scales, self.landmarks)


class Ridge:
    """Regression of any targets on the training items, in the landmarks' span (Nyström's approximation).

    One eigendecomposition serves all targets and penalties. The work is done on the host, since not every
    device has the decompositions, and takes memory in proportion to items × landmarks.
    """

    def __init__(self, task: Task, kernel: Kernel) -> None:
        similarities = task.evaluate(lambda inputs: kernel(inputs).cpu())
        self.centre = similarities.mean(dim=0)
        landmarks = kernel.landmarks.cpu().double()
        among = gaussian(landmarks, landmarks)
        among.diagonal().add_(JITTER)
        self.factor = torch.linalg.cholesky(among).to(similarities.dtype).T
        features = similarities.sub_(self.centre)
        torch.linalg.solve_triangular(self.factor, features, upper=True, left=False, out=features)
        spectrum, self.axes = torch.linalg.eigh(features.T @ features)
        self.spectrum = spectrum.clamp_min(0)
        self.unit = max(float(self.spectrum.sum()) / task.num_items, JITTER)
        self.features = features @ self.axes
        self.squares = torch.square(self.features, out=features)

    def _coefficients(self, targets: Floats, penalty: float) -> tuple[Tensor, Tensor, Tensor]:
        """The centred targets, each axis's gain, and the (axes, targets) solution."""
        centred = torch.as_tensor(targets - targets.mean(axis=0), dtype=self.features.dtype)
        gains = 1 / (self.spectrum[:, None] + penalty * self.unit)
        return centred, gains, gains * (centred.T @ self.features).T

    def leave_one_out(self, targets: Floats, penalty: float) -> Floats:
        """(items, targets) what a fit to all other items gives each one, less the targets' mean."""
        centred, gains, coefficients = self._coefficients(targets, penalty)
        leverage = self.squares @ gains
        predictions = (self.features @ coefficients - leverage * centred) / (1 - leverage)
        return np.asarray(predictions.numpy(), dtype=np.float64)

    def best_penalty(self, targets: Floats) -> float:
        """The one whose leave-one-out predictions have the least squared error."""
        centred = targets - targets.mean(axis=0)
        return float(
            min(PENALTIES, key=lambda one: np.square(self.leave_one_out(targets, one) - centred).sum())
        )

    def solve(self, targets: Floats, penalty: float) -> tuple[Tensor, Tensor]:
        """The (landmarks, targets) weights and the offsets that turn similarities into predictions."""
        coefficients = self.axes @ self._coefficients(targets, penalty)[2]
        weights = torch.linalg.solve_triangular(self.factor, coefficients, upper=True)
        return weights, torch.as_tensor(targets.mean(axis=0), dtype=weights.dtype) - self.centre @ weights
