"""Dropout for small layers on a CPU, where drawing the mask takes longer than the layer's products."""

import math

import torch
from torch import Tensor, nn

_FRACTIONS = 2**53


class Dropout(nn.Dropout):
    """torch draws 64 bits for each entry, and makes a fraction of the low 53 to compare with the rate.

    This draws the same bits and compares them as integers, all at once, in a third of the time.
    """

    def forward(self, features: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return features
        if not features.is_cpu or self.p == 1 or torch.compiler.is_compiling():
            return super().forward(features)
        kept = 1 - self.p
        draws = torch.empty_like(features, dtype=torch.int64).random_().bitwise_and_(_FRACTIONS - 1)
        mask = torch.lt(draws, math.ceil(kept * _FRACTIONS), out=torch.empty_like(features))
        return features * mask.div_(kept)
