"""The torch optimisers and schedulers that a method made itself, found among its attributes."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.optim.lr_scheduler import LRScheduler

from crowdbench.engine.training.annotator_table import AnnotatorTable
from crowdbench.engine.training.optimizers import Optimizer

_OF_ANY_MODULE = frozenset(vars(nn.Module()))


def _attributes(method: nn.Module) -> Iterator[tuple[str, Any]]:
    """Of the method and its submodules, with the members of lists, tuples and dictionaries."""
    for path, module in method.named_modules():
        for name, value in vars(module).items():
            if name in _OF_ANY_MODULE:
                continue
            if isinstance(value, dict | list | tuple):
                members = value.values() if isinstance(value, dict) else value
                yield from ((f"{path}.{name}.{place}", member) for place, member in enumerate(members))
            else:
                yield f"{path}.{name}", value


def own_parts(method: nn.Module) -> dict[str, torch.optim.Optimizer | LRScheduler]:
    """By a name that is the same in every process. Optimisers from the task are not among them."""
    return {
        name: value
        for name, value in _attributes(method)
        if isinstance(value, torch.optim.Optimizer | LRScheduler) and not isinstance(value, Optimizer)
    }


def scheduled_optimizers(method: nn.Module) -> list[torch.optim.Optimizer]:
    return [part.optimizer for part in own_parts(method).values() if isinstance(part, LRScheduler)]


def keep_own_tables_dense(method: nn.Module) -> None:
    """Few of torch's optimisers take a sparse gradient, so a table that one of them steps gives none."""
    optimizers = [part for part in own_parts(method).values() if isinstance(part, torch.optim.Optimizer)]
    stepped = {
        parameter for part in optimizers for group in part.param_groups for parameter in group["params"]
    }
    for module in method.modules():
        if isinstance(module, AnnotatorTable) and module.weight in stepped:
            module._sparse = False
