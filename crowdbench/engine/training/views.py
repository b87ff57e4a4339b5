"""Random views of standardised inputs, in which 0 is the mean and 1 a standard deviation."""

import torch
from torch import Tensor

from crowdbench.engine.training.batches import crop_and_flip

NOISE = 0.1
HIDDEN_FEATURES = 0.3
JITTER = 0.4


def view_of_features(features: Tensor, *, strong: bool) -> Tensor:
    """A little noise. A strong view also sets some of each item's features to their mean."""
    noisy = features + NOISE * torch.randn_like(features)
    return noisy * (torch.rand_like(features) >= HIDDEN_FEATURES) if strong else noisy


def view_of_images(images: Tensor, *, strong: bool) -> Tensor:
    """A shift and perhaps a mirror. A strong view also changes contrast and brightness, and blanks a patch."""
    images = crop_and_flip(images)
    if not strong:
        return images
    count, _, height, width = images.shape
    contrast, brightness, top, left = torch.rand(4, count, 1, 1, 1, device=images.device, dtype=images.dtype)
    images = images * (1 + JITTER * (2 * contrast - 1)) + JITTER * (2 * brightness - 1)
    # The patch has half the image's sides, and may reach over the edge.
    down = (torch.arange(height, device=images.device)[:, None] + 0.5) / height
    across = (torch.arange(width, device=images.device) + 0.5) / width
    return images.masked_fill(((down - top).abs() < 0.25) & ((across - left).abs() < 0.25), 0)
