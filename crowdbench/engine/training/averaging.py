"""Weight averaging (Izmailov et al., UAI 2018): a method predicts with the mean of its last epochs' weights."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from crowdbench.engine.training.method import CrowdMethod


class WeightAverage:
    """The mean of a method's parameters, with batch-norm statistics to suit. Training never sees either."""

    def __init__(self, method: CrowdMethod) -> None:
        self._method = method
        self._count = 0
        self._tensors: dict[str, Tensor] = {}

    @torch.no_grad()
    def add(self, inputs: Iterable[Tensor]) -> None:
        """Take in the present weights. `inputs`, shuffled pieces of the training set, are read only for norms."""
        self._count += 1
        for name, parameter in self._method.named_parameters():
            if name in self._tensors and parameter.is_floating_point():
                self._tensors[name].lerp_(parameter, 1 / self._count)
            else:
                self._tensors[name] = parameter.detach().clone()
        # A norm that the method keeps in evaluation mode is frozen, and keeps its statistics.
        norms = {
            name: module
            for name, module in self._method.named_modules()
            if isinstance(module, _BatchNorm) and module.training and module.track_running_stats
        }
        if norms:
            statistics = {
                name: buffer for path, norm in norms.items() for name, buffer in norm.named_buffers(path)
            }
            self._tensors |= {name: buffer.clone() for name, buffer in statistics.items()}
            with self.applied():
                self._measure(list(norms.values()), inputs)
                self._tensors |= {name: buffer.clone() for name, buffer in statistics.items()}

    def _measure(self, norms: list[_BatchNorm], inputs: Iterable[Tensor]) -> None:
        """The mean of the statistics of several networks is not the statistics of their mean."""
        momenta, seen = [norm.momentum for norm in norms], 0
        self._method.eval()
        for piece in inputs:
            seen += len(piece)
            for norm in norms:
                norm.training, norm.momentum = True, len(piece) / seen
            self._method.predict(piece)
        for norm, momentum in zip(norms, momenta, strict=True):
            norm.training, norm.momentum = False, momentum

    def _live(self) -> dict[str, Tensor]:
        tensors = {**dict(self._method.named_parameters()), **dict(self._method.named_buffers())}
        return {name: tensor.detach() for name, tensor in tensors.items() if name in self._tensors}

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Within this the method holds the average, if there is one yet."""
        live = self._live() if self._count else {}
        trained = {name: tensor.clone() for name, tensor in live.items()}
        try:
            for name, tensor in live.items():
                tensor.copy_(self._tensors[name])
            yield
        finally:
            for name, tensor in live.items():
                tensor.copy_(trained[name])

    def state_dict(self) -> dict[str, Any]:
        return {"count": self._count, "tensors": self._tensors}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._count = state["count"]
        self._tensors = {
            name: tensor.to(self._method.task.device) for name, tensor in state["tensors"].items()
        }
