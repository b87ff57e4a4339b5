"""The values that a method logs during an epoch."""

import math
from collections import defaultdict

import torch
from torch import Tensor

LONGEST_NAME = 60


class Journal:
    """Tensors stay on their device until the epoch ends, so that no step waits for one."""

    def __init__(self) -> None:
        self._values = defaultdict[str, list[Tensor | float]](list)

    def add(self, name: str, value: Tensor | float) -> None:
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= LONGEST_NAME):
            raise ValueError(
                f"log takes a name of 1 to {LONGEST_NAME} printable characters first, then a value"
            )
        # The mean is a new tensor too, so a parameter is logged as it stands now.
        self._values[name].append(
            value.detach().float().mean() if isinstance(value, Tensor) else float(value)
        )

    def clear(self) -> None:
        self._values.clear()

    def means(self) -> dict[str, float | None]:
        """Each name's mean to six digits, or None where that is not finite."""
        means = {}
        for name, values in self._values.items():
            by_device = defaultdict[torch.device, list[Tensor]](list)
            for value in values:
                if isinstance(value, Tensor):
                    by_device[value.device].append(value)
            total = sum(value for value in values if not isinstance(value, Tensor))
            total += sum(sum(torch.stack(alike).tolist()) for alike in by_device.values())
            means[name] = float(f"{total / len(values):.6g}") if math.isfinite(total) else None
        return means
