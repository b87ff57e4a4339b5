"""How parameters step: torch's rules, and rules for tables whose rows keep their own time."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

Group = dict[str, Any]
BETAS, EPSILON = (0.9, 0.999), 1e-8
TRACTABLE = 5
"""RAdam steps by momentum alone until its average of squares is longer than this, as torch's does."""


def _rectification(steps: Tensor, beta: float) -> Tensor:
    """RAdam's factor on Adam's step after so many steps, or 0 while it goes by momentum alone."""
    longest = 2 / (1 - beta) - 1
    length = longest - 2 * steps / torch.expm1(-math.log(beta) * steps)
    squared = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
    return torch.where(length > TRACTABLE, squared.sqrt(), 0)


class Adam(torch.optim.Adam):
    """torch's functional Adam, without the checks of its class, which take as long as a small network's update."""

    OPTIONS = ("lr", "weight_decay", "eps", "amsgrad", "maximize", "fused")

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        stepped = [
            [value for value in group["params"] if value.grad is not None] for group in self.param_groups
        ]
        if not all(self.state.get(value) for values in stepped for value in values):
            super().step()  # This also makes the state.
            return
        for group, parameters in zip(self.param_groups, stepped, strict=True):
            gradients: list[Any] = [parameter.grad for parameter in parameters]
            means, squares, largest, steps = (
                [state[name] for parameter in parameters if name in (state := self.state[parameter])]
                for name in ("exp_avg", "exp_avg_sq", "max_exp_avg_sq", "step")
            )
            options = {name: group[name] for name in self.OPTIONS}
            if group.get(
                "decoupled_weight_decay"
            ):  # torch 2.6 lacks it, but a checkpoint may have it as false.
                options["decoupled_weight_decay"] = True
            options["beta1"], options["beta2"] = group["betas"]
            adam(parameters, gradients, means, squares, largest, steps, **options)


class RowOptimizer(torch.optim.Optimizer):
    """Each row of a table keeps its own time, and rests while it has no gradient."""

    def __init__(self, groups: list[Group], kind: str, momentum: float) -> None:
        own = {"momentum": momentum} if kind == "sgd" else {"betas": BETAS, "eps": EPSILON}
        super().__init__(groups, {"kind": kind, **own})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for table in group["params"]:
                if table.grad is not None:
                    self._step_rows(table, group)

    def _step_rows(self, table: Tensor, group: Group) -> None:
        assert table.grad is not None
        if table.grad.is_sparse:
            merged = table.grad.coalesce()
            rows, gradient = merged.indices()[0], merged.values()
        else:
            rows, gradient = torch.arange(len(table), device=table.device), table.grad
        kind, decay, state = group["kind"], group["weight_decay"], self.state[table]
        if decay and kind == "adamw":
            table.index_add_(0, rows, table.index_select(0, rows), alpha=-group["lr"] * decay)
        elif decay:
            gradient = gradient.add(table.index_select(0, rows), alpha=decay)
        if not state:
            state["mean"] = torch.zeros_like(table)
            if kind != "sgd":
                state["square"] = torch.zeros_like(table)
                state["steps"] = table.new_zeros(len(table), *[1] * (table.ndim - 1))

        if kind == "sgd":
            direction = state["mean"].index_select(0, rows).mul_(group["momentum"]).add_(gradient)
            state["mean"].index_copy_(0, rows, direction)
        else:
            direction = self._adaptive_direction(state, rows, gradient, group)
        table.index_add_(0, rows, direction, alpha=-group["lr"])

    @staticmethod
    def _adaptive_direction(state: dict[str, Tensor], rows: Tensor, gradient: Tensor, group: Group) -> Tensor:
        first, second = group["betas"]
        mean = state["mean"].index_select(0, rows).lerp_(gradient, 1 - first)
        square = state["square"].index_select(0, rows).mul_(second)
        square.addcmul_(gradient, gradient, value=1 - second)
        steps = state["steps"][rows] + 1
        for name, values in (("mean", mean), ("square", square), ("steps", steps)):
            state[name].index_copy_(0, rows, values)
        if group["kind"] == "radam":
            factor = _rectification(steps, second) * (1 - second**steps).sqrt()
            scale = torch.where(factor > 0, square.sqrt_().add_(group["eps"]).div_(factor), 1)
        else:
            scale = square.div_(1 - second**steps).sqrt_().add_(group["eps"])
        return mean.div_(scale.mul_(1 - first**steps))


def make_rule(kind: str, groups: list[Group], *, sparse: bool, momentum: float) -> torch.optim.Optimizer:
    """Each group has its `params`, `lr` and `weight_decay`."""
    if sparse:
        return RowOptimizer(groups, kind, momentum)
    if kind == "sgd":
        return torch.optim.SGD(groups, momentum=momentum)
    if kind == "radam":
        return torch.optim.RAdam(groups)
    return (torch.optim.AdamW if kind == "adamw" else Adam)(groups, fused=True)
