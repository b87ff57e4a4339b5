"""Kernel ridge regression on a bounded number of landmarks, with its exact leave-one-out predictions."""

from abc import abstractmethod

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from crowdbench import Batch, CrowdMethod, MethodConfig, Search, Task

Floats = NDArray[np.float64]

PENALTIES = 2.0 ** np.arange(-6, 11)
"""Those to choose from, in units of an item's mean squared distance from the centre of the kernel's space."""
THUMBNAIL = 8
"""The side to which images are pooled."""
CLIP = 3.0
"""In standard deviations. Unclipped, a rare category or an outlier puts its item far from all others."""
JITTER = 1e-4
"""Added to the diagonal of the landmarks' kernel, which is singular if two of them are equal."""
NEIGHBOURS = 3
"""A landmark is the mean of so many neighbouring items, so that a saved model holds no item's own features."""
MOST_CELLS = 2**27
"""Bounds items × landmarks, so that a very large training set gets fewer landmarks."""
FEWEST_LANDMARKS = 128
CHUNK = 4096
SAMPLE = 20_000
"""So many items are enough to choose a penalty or a temperature."""


def sample(items: int) -> slice:
    return slice(None, None, (items - 1) // SAMPLE + 1)


def flatten(inputs: Tensor) -> Tensor:
    """(batch, features) what the kernel sees of standardised features or images."""
    if inputs.ndim > 2:  # On the host, since MPS pools only sides that divide evenly.
        inputs = adaptive_avg_pool2d(inputs.cpu(), THUMBNAIL).flatten(1).to(inputs.device)
    return inputs.clamp(-CLIP, CLIP)


def gaussian(rows: Tensor, columns: Tensor) -> Tensor:
    """exp(-squared distance) between two sets of points."""
    squares = rows.square().sum(dim=1, keepdim=True) + columns.square().sum(dim=1)
    return squares.addmm_(rows, columns.T, beta=-1, alpha=2).exp_()


class Kernel(nn.Module):
    """The Gaussian similarity of inputs to the landmarks, which are points among the training items."""

    landmarks: Tensor
    scale: Tensor

    def __init__(self, task: Task, landmarks: int) -> None:
        super().__init__()
        count = min(landmarks, task.num_items, max(MOST_CELLS // task.num_items, FEWEST_LANDMARKS))
        width = flatten(torch.zeros(1, *task.input_shape)).shape[1]
        self.register_buffer("landmarks", torch.zeros(count, width))
        self.register_buffer("scale", torch.ones(()))

    def fit(self, task: Task, gamma: float) -> None:
        """Draw the landmarks. Two items at the mean squared distance get a similarity of exp(-gamma)."""
        drawn = task.tensor(task.rng.permutation(task.num_items)[: NEIGHBOURS * len(self.landmarks)])
        points = torch.cat([flatten(task.inputs(items)) for items in drawn.split(256)])
        spread = points.var(dim=0, correction=0).sum()
        self.scale = (gamma / (2 * spread.clamp_min(1e-6))).sqrt()
        points *= self.scale
        nearest = gaussian(points[: len(self.landmarks)], points).topk(min(NEIGHBOURS, len(points))).indices
        self.landmarks = points[nearest].mean(dim=1)

    def forward(self, inputs: Tensor) -> Tensor:
        """(batch, landmarks)"""
        return gaussian(flatten(inputs) * self.scale, self.landmarks)


class Ridge:
    """Regression of any targets on the training items, in the landmarks' span (Nyström's approximation).

    One eigendecomposition serves all targets and penalties. The work is done on the host, since not every
    device has the decompositions. A penalty is an index into `PENALTIES`.
    """

    def __init__(self, task: Task, kernel: Kernel) -> None:
        features = task.evaluate(lambda inputs: kernel(inputs).cpu())
        self.centre = features.mean(dim=0)
        landmarks = kernel.landmarks.cpu().double()
        among = gaussian(landmarks, landmarks)
        among.diagonal().add_(JITTER)
        self.factor = torch.linalg.cholesky(among).to(features.dtype).T
        features -= self.centre
        torch.linalg.solve_triangular(self.factor, features, upper=True, left=False, out=features)
        spectrum, self.axes = torch.linalg.eigh(features.T @ features)
        spectrum = spectrum.clamp_min(0)
        unit = max(float(spectrum.sum()) / task.num_items, JITTER)
        self.gains = 1 / (spectrum[:, None] + unit * torch.as_tensor(PENALTIES, dtype=spectrum.dtype))
        """(axes, penalties)"""
        leverages = [rows.copy_(rows @ self.axes).square() @ self.gains for rows in features.split(CHUNK)]
        self.features = features
        # The intercept adds 1 / items to each item's pull on its own prediction.
        self.leverages = (torch.cat(leverages) + 1 / task.num_items).clamp_max(1 - 1e-4)
        """(items, penalties)"""

    def _project(self, targets: Floats) -> tuple[Tensor, Tensor]:
        """The centred targets, and their (axes, targets) products with the features."""
        centred = torch.as_tensor(targets - targets.mean(axis=0), dtype=self.features.dtype)
        return centred, (centred.T @ self.features).T

    def _errors(self, centred: Tensor, projected: Tensor, penalty: int, rows: slice) -> Tensor:
        """The leave-one-out errors of these items."""
        fitted = self.features[rows] @ (self.gains[:, penalty, None] * projected)
        errors: Tensor = (centred[rows] - fitted) / (1 - self.leverages[rows, penalty, None])
        return errors

    def leave_one_out(self, targets: Floats, penalty: int) -> Floats:
        """(items, targets) what a fit to all other items predicts for each one."""
        predictions: Floats = targets - self._errors(*self._project(targets), penalty, slice(None)).numpy()
        return predictions

    def best_penalty(self, targets: Floats) -> int:
        """The one whose leave-one-out predictions have the least squared error."""
        parts, rows = self._project(targets), sample(len(targets))
        return min(
            range(len(PENALTIES)), key=lambda one: float(self._errors(*parts, one, rows).square().sum())
        )

    def solve(self, targets: Floats, penalty: int) -> tuple[Tensor, Tensor]:
        """The (landmarks, targets) weights and the offsets that turn similarities into predictions."""
        coefficients = self.axes @ (self.gains[:, penalty, None] * self._project(targets)[1])
        weights = torch.linalg.solve_triangular(self.factor, coefficients, upper=True)
        return weights, torch.as_tensor(targets.mean(axis=0), dtype=weights.dtype) - self.centre @ weights


def inverse_temperature(predictions: Floats, targets: Floats) -> float:
    """The factor under which the softmax of a regression's predictions has the least cross-entropy."""

    predictions, targets = predictions[sample(len(targets))], targets[sample(len(targets))]

    def loss(log_factor: float) -> float:
        return -float((targets * log_softmax(np.exp(log_factor) * predictions, axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-2, 6), method="bounded", options={"xatol": 1e-2}).x))


class RidgeMethod(CrowdMethod):
    """A method whose classifier is a kernel ridge, which it fits at once, in place of the backbone."""

    own_learner = True
    search_space = {"gamma": Search.log(0.125, 4)}
    weights: Tensor
    offsets: Tensor

    class Config(MethodConfig):
        gamma: float = Field(
            1.0,
            gt=0,
            le=100,
            description="two items at the mean squared distance have a similarity of exp(-gamma)",
        )
        landmarks: int = Field(
            1000, gt=0, le=20_000, description="the most points that an input is compared with"
        )

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        self.kernel = Kernel(task, config.landmarks)
        self.register_buffer("weights", torch.zeros(len(self.kernel.landmarks), task.num_classes))
        self.register_buffer("offsets", torch.zeros(task.num_classes))

    @abstractmethod
    def fit(self) -> tuple[Tensor, Tensor]:
        """Fit the kernel, and return the weights and offsets that turn its similarities into logits."""

    def start_epoch(self, epoch: int) -> None:
        if epoch == 0:
            # Contiguous, as in a loaded model. On some processors another layout rounds differently.
            self.weights, self.offsets = (part.to(self.task.device).contiguous() for part in self.fit())

    def update(self, batch: Batch) -> None:
        return None

    def predict(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.offsets, self.kernel(inputs), self.weights).softmax(dim=1)
