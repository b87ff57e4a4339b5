"""Inputs kept on the device, and batches of items with their sparse annotations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from crowdbench.core.crowds.annotations import Annotations, Ints


@dataclass(frozen=True, slots=True)
class Batch:
    """Some training items and all their annotations. It holds no true label."""

    inputs: Tensor
    """(batch, ...) standardised features or images."""
    items: Tensor
    """(batch,) each row's number among the task's items."""
    rows: Tensor
    """(annotations,) the row of `inputs` that each annotation is about."""
    annotators: Tensor
    """(annotations,) who gave it."""
    labels: Tensor
    """(annotations,) the class they gave."""
    indices: Tensor
    """(annotations,) its index in the task's annotations."""


def _fits(size: int, device: torch.device) -> bool:
    if device.type == "cuda":
        return size < torch.cuda.mem_get_info(device)[0] / 4
    return device.type == "cpu" or size < torch.mps.recommended_max_memory() / 4


class Inputs:
    """Rows of an input array: resident on the device if they fit, otherwise streamed from the host."""

    def __init__(
        self,
        array: NDArray[Any],
        device: torch.device,
        mean: NDArray[Any] | float = 0.0,
        std: NDArray[Any] | float = 1.0,
    ) -> None:
        """uint8 images are standardised by `mean` and `std`; float inputs come standardised."""
        self.device = device
        self.shape: tuple[int, ...] = array.shape[1:]
        self._values = torch.from_numpy(array)
        if _fits(array.nbytes, device):
            self._values = self._values.to(device)
        self._mean, self._std = (
            torch.tensor(v, dtype=torch.get_default_dtype()).to(device) for v in (mean, std)
        )

    def __len__(self) -> int:
        return len(self._values)

    @property
    def home(self) -> torch.device:
        """Where the rows lie, and so where `take` needs their numbers."""
        return self._values.device

    def index(self, rows: Ints) -> Tensor:
        """Row numbers, placed where `take` needs them."""
        return torch.tensor(rows, device=self.home)

    def take(self, rows: Tensor, *, augment: bool = False) -> Tensor:
        values = self._values.index_select(0, rows)
        if values.device.type != self.device.type:
            values = values.pin_memory() if self.device.type == "cuda" else values
            values = values.to(self.device, non_blocking=self.device.type == "cuda")
        if values.ndim == 2:
            return values.to(self._mean.dtype)
        images = (values - self._mean) / self._std
        images = crop_and_flip(images) if augment else images
        return images if self.device.type == "mps" else images.contiguous(memory_format=torch.channels_last)

    @property
    def chunk_size(self) -> int:
        """How many rows suit a forward pass without gradients."""
        return 1024 if len(self.shape) == 1 else max(2**20 // int(np.prod(self.shape)), 16)

    def chunks(self, rows: Ints) -> Iterator[Tensor]:
        """These rows in order, in pieces of `chunk_size`."""
        return (self.take(piece) for piece in self.index(rows).split(self.chunk_size))


def crop_and_flip(images: Tensor) -> Tensor:
    """Shift each image by up to an eighth of its side and mirror half of them, in one gather."""
    count, _, height, width = images.shape
    margin, device = max(min(height, width) // 8, 1), images.device
    padded = pad(images, (margin,) * 4, mode="reflect").permute(0, 2, 3, 1)
    top, left = torch.randint(2 * margin + 1, (2, count, 1), device=device)
    down, across = top + torch.arange(height, device=device), left + torch.arange(width, device=device)
    across = torch.where(torch.rand(count, 1, device=device) < 0.5, across.flip(1), across)
    every = torch.arange(count, device=device)
    return padded[every[:, None, None], down[:, :, None], across[:, None, :]].permute(0, 3, 1, 2)


@dataclass(frozen=True)
class TrainingData:
    """What a method trains on. It holds no true label and no test item."""

    annotations: Annotations
    inputs: Inputs
    rows: Ints
    """Item i of `annotations` has its input in row `rows[i]` of `inputs`."""
    unlabelled: Inputs | None = None
    """Training items that nobody labelled, for a method that asks for them. None is a held-out item."""

    def batches(self, order: Ints, size: int, *, augment: bool = False) -> Iterator[Batch]:
        """The items of `order` in batches.

        All indices are laid out and sent to the device at once, so that a step only slices them.
        """
        inputs, annotations = self.inputs, self.annotations
        bounds = [*range(0, len(order), size), len(order)]
        if size > 1 and len(bounds) > 2 and bounds[-1] - bounds[-2] == 1:
            del bounds[-2]  # Batch normalisation cannot train on a last batch of one.
        per_item = annotations.labels_per_item()
        counts, firsts = per_item[order], (per_item.cumsum() - per_item)[order]
        starts = np.concatenate([[0], counts.cumsum()])
        indices = np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(counts)
        rows = (np.arange(len(order)) - np.repeat(bounds[:-1], np.diff(bounds))).repeat(counts)

        item_counts = [end - start for start, end in pairwise(bounds)]
        label_counts = np.diff(starts[bounds]).tolist()
        columns = [torch.tensor(order, device=inputs.device).split(item_counts)]
        for column in (rows, annotations.annotators[indices], annotations.labels[indices], indices):
            columns.append(torch.from_numpy(column).to(inputs.device).split(label_counts))
        for places, *rest in zip(inputs.index(self.rows[order]).split(item_counts), *columns, strict=True):
            yield Batch(inputs.take(places, augment=augment), *rest)
