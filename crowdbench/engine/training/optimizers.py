"""The optimisers that methods are handed, and that the harness schedules and checkpoints."""

import math
from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from crowdbench.core.settings.shared import TrainSettings
from crowdbench.engine.training.update_rules import Group, make_rule


class Optimizer(torch.optim.Optimizer):
    """A torch optimiser that may step its groups by different rules. Get one from `Task.new_optimizer`."""

    def __init__(self, parts: list[torch.optim.Optimizer]) -> None:
        self._parts = parts
        # torch's __init__ would make groups of its own. This sets up its hooks and nothing else.
        self.__setstate__({"defaults": parts[0].defaults})

    @property
    def param_groups(self) -> list[Group]:  # type: ignore[override]
        """The parts' own groups, so that a scheduler's changes reach them."""
        return [group for part in self._parts for group in part.param_groups]

    @property
    def state(self) -> ChainMap[Tensor, Any]:  # type: ignore[override]
        return ChainMap(*(part.state for part in self._parts))

    def __reduce__(self) -> tuple[Any, ...]:
        # torch's would lose the parts when a method that holds an optimiser is copied.
        return Optimizer, (self._parts,)

    @property
    def lr(self) -> float:
        """The current learning rate of the first group: the backbone's, if it steps one."""
        return float(self.param_groups[0]["lr"])

    def add_param_group(self, param_group: Group) -> None:
        raise NotImplementedError("give task.new_optimizer all the groups at once, or make another")

    def zero_grad(self, set_to_none: bool = True) -> None:
        if not set_to_none:
            return super().zero_grad(set_to_none)
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = torch.enable_grad()(closure)() if closure else None
        for part in self._parts:
            part.step()
        return loss

    def minimize(self, loss: Tensor) -> Tensor:
        """Take one step on the loss, and return it detached."""
        return minimize(self, loss)

    def state_dict(self) -> dict[str, Any]:
        return {"parts": [part.state_dict() for part in self._parts]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for part, saved in zip(self._parts, state_dict["parts"], strict=True):
            if isinstance(part, torch.optim.RAdam) and "fused" in saved["param_groups"][0]:
                saved = _from_own_radam(saved)
            # An earlier release may have saved fewer of a group's settings.
            groups = [now | then for now, then in zip(part.param_groups, saved["param_groups"], strict=True)]
            part.load_state_dict(saved | {"param_groups": groups})


def _from_own_radam(saved: dict[str, Any]) -> dict[str, Any]:
    """Some checkpoints of format 2 hold the state of a fused RAdam with names of its own."""
    state = {
        place: {"step": own["step"], "exp_avg": own["mean"], "exp_avg_sq": own["square"]}
        for place, own in saved["state"].items()
    }
    groups = [{name: group[name] for name in group.keys() - {"fused"}} for group in saved["param_groups"]]
    return {"state": state, "param_groups": groups}


def minimize(optimizer: torch.optim.Optimizer, loss: Tensor) -> Tensor:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


class Rule(NamedTuple):
    """How a group of parameters steps."""

    kind: str
    sparse: bool = False


class OptimizerPool:
    """All the optimisers of one run. One made late, after a resume, still gets its saved state."""

    def __init__(self, settings: TrainSettings) -> None:
        self._settings = settings
        self._optimizers: list[Optimizer] = []
        self._unclaimed: list[dict[str, Any]] = []
        self._of_epoch = self._factor = 1.0
        self.scheduled: Collection[torch.optim.Optimizer] = ()
        """The optimisers whose rates are left to a scheduler of the method's own."""

    def new(self, groups: Iterable[tuple[Rule, Group]]) -> Optimizer:
        """Each group has its `params`, `lr` and `weight_decay`."""
        by_rule = defaultdict[Rule, list[Group]](list)
        for rule, group in groups:
            by_rule[rule].append(group | {"initial_lr": group["lr"]})
        if not by_rule:
            raise ValueError("new_optimizer was given no parameters")
        momentum = self._settings.momentum
        optimizer = Optimizer(
            [
                make_rule(kind, alike, sparse=sparse, momentum=momentum)
                for (kind, sparse), alike in by_rule.items()
            ]
        )
        self._optimizers.append(optimizer)
        self._claim(optimizer)
        for group in optimizer.param_groups:
            group["lr"] = group["initial_lr"] * self._factor
        return optimizer

    def _groups(self) -> Iterator[Group]:
        for optimizer in self._optimizers:
            if optimizer not in self.scheduled:
                yield from optimizer.param_groups

    def start_epoch(self, epoch: int) -> None:
        epochs = self._settings.epochs
        self._of_epoch = self._factor = {
            "constant": 1.0,
            "step": 0.1 if 3 * epoch >= 2 * epochs else 1.0,
            "cosine": (1 + math.cos(math.pi * epoch / epochs)) / 2,
        }[self._settings.schedule]
        for group in self._groups():
            group["lr"] = group["initial_lr"] * self._factor

    def start_step(self, epochs_done: float) -> None:
        """Warm up the rates for a step at whose end so many epochs are done. A rate set by hand stays."""
        length = self._settings.warm_up * self._settings.epochs
        factor = self._of_epoch * (epochs_done / length if epochs_done < length else 1.0)
        if factor != self._factor:
            for group in self._groups():
                if group["lr"] == group["initial_lr"] * self._factor:
                    group["lr"] = group["initial_lr"] * factor
            self._factor = factor

    def state_dict(self) -> list[dict[str, Any]]:
        return [
            part for optimizer in self._optimizers for part in optimizer.state_dict()["parts"]
        ] + self._unclaimed

    def load_state_dict(self, saved: list[dict[str, Any]]) -> None:
        self._unclaimed = list(saved)
        for optimizer in self._optimizers:
            self._claim(optimizer)

    def _claim(self, optimizer: Optimizer) -> None:
        if self._unclaimed:
            count = len(optimizer._parts)
            optimizer.load_state_dict({"parts": self._unclaimed[:count]})
            del self._unclaimed[:count]
