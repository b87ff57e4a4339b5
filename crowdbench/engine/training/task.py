"""All that a method may know and ask for. Nothing here leads to a true label or a score."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, get_args

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crowdbench.core.settings.shared import OptimizerKind, TrainSettings
from crowdbench.core.util.errors import match_name
from crowdbench.core.util.seeds import derive, stream
from crowdbench.engine.training.annotator_table import AnnotatorTable
from crowdbench.engine.training.backbones import Backbone, build_backbone
from crowdbench.engine.training.batches import Batch, Inputs, TrainingData
from crowdbench.engine.training.journal import Journal
from crowdbench.engine.training.memory import check_room
from crowdbench.engine.training.optimizers import Optimizer, OptimizerPool, Rule
from crowdbench.engine.training.update_rules import Group
from crowdbench.engine.training.views import view_of_features, view_of_images


def _first_set(*values: Any) -> Any:
    return next(value for value in values if value is not None)


class Task:
    """One training problem. crowdbench builds it and hands it to the method.

    Attributes:
        annotations: the crowd's labels of the training items, each of which has at least one.
        num_items, num_annotators, num_classes, input_shape: the problem's sizes. An annotator may have no label.
        device, epochs, batch_size, lr: the run's device and settings.
        rng: NumPy randomness. Like torch's global generator, it is seeded anew at each epoch, so
            read it from the task each time and a resumed run repeats exactly.
    """

    def __init__(
        self, data: TrainingData, settings: TrainSettings, optimizers: OptimizerPool, seed: int
    ) -> None:
        self.annotations = annotations = data.annotations
        self.num_items = annotations.num_items
        self.num_annotators = annotations.num_annotators
        self.num_classes = annotations.num_classes
        self.input_shape = data.inputs.shape
        self.device = data.inputs.device
        self.epochs = settings.epochs
        self.batch_size = settings.batch_size
        self.lr = settings.lr
        self.rng = stream(seed, "method")
        self._data = data
        self._input_index = data.inputs.index(data.rows)
        self._settings = settings
        self._optimizers = optimizers
        self._seed = seed
        self._journal = Journal()
        self._backbones: list[Backbone] = []
        self._tables: list[AnnotatorTable] = []

    def tensor(self, array: NDArray[Any]) -> Tensor:
        """A copy of the array on the device; floats take torch's default precision."""
        dtype = torch.get_default_dtype() if array.dtype.kind == "f" else None
        return torch.tensor(array, dtype=dtype, device=self.device)

    def inputs(self, items: Tensor) -> Tensor:
        """The inputs of these training items, without augmentation."""
        return self._data.inputs.take(self._input_index[items.to(self._input_index.device)])

    def view(self, inputs: Tensor, *, strong: bool = False) -> Tensor:
        """A randomly altered copy of a batch of features or images, different at each call."""
        return (view_of_features if len(self.input_shape) == 1 else view_of_images)(inputs, strong=strong)

    def _unlabelled(self) -> Inputs:
        if self._data.unlabelled is None:
            raise RuntimeError(
                "to be given unlabelled items, the method's class must set uses_unlabelled = True"
            )
        return self._data.unlabelled

    @property
    def num_unlabelled(self) -> int:
        """How many training items nobody labelled. They are numbered apart from the others, and may be none."""
        return len(self._unlabelled())

    def unlabelled_inputs(self, items: Tensor) -> Tensor:
        """The inputs of these unlabelled items, without augmentation."""
        inputs = self._unlabelled()
        return inputs.take(items.to(inputs.home))

    def draw_unlabelled(self, count: int) -> Tensor:
        """The inputs of so many unlabelled items, drawn with replacement. It has no rows if there are none."""
        inputs = self._unlabelled()
        return inputs.take(
            torch.randint(len(inputs) or 1, (count if len(inputs) else 0,), device=inputs.home)
        )

    def batches(self) -> Iterator[Batch]:
        """One more pass over the training items, shuffled by `rng`."""
        return self._data.batches(self.rng.permutation(self.num_items), self.batch_size)

    @torch.no_grad()
    def evaluate(self, network: nn.Module | Callable[[Tensor], Tensor]) -> Tensor:
        """(items, ...) the outputs for every training item in order; a module is in evaluation mode for it."""
        modes = (
            [(part, part.training) for part in network.modules()] if isinstance(network, nn.Module) else []
        )
        for part, _ in modes:
            part.training = False
        try:
            return torch.cat([network(chunk) for chunk in self._data.inputs.chunks(self._data.rows)])
        finally:
            for part, mode in modes:
                part.training = mode

    def new_backbone(self) -> Backbone:
        """A fresh classifier. Every method's n-th backbone starts from the same weights at the same seed."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive(self._seed, "backbone", len(self._backbones)))
            backbone = build_backbone(self._settings, self.input_shape, self.num_classes, self.device)
        self._backbones.append(backbone)
        return backbone

    def new_annotator_table(self, start: Tensor, *, sparse: bool = False) -> AnnotatorTable:
        """Trainable parameters that start at `start`, of shape (annotators, ...).

        A step moves only the looked-up entries of a `sparse` table, as of every table under `train.sparse_updates`.
        """
        advice = (
            "Use fewer annotators or classes, or a method without such a table, such as the majority vote."
        )
        check_room(start.numel(), self.device, "A table of annotators", advice)
        table = AnnotatorTable(start.to(self.device), sparse=sparse or self._settings.sparse_updates)
        self._tables.append(table)
        return table

    def new_optimizer(
        self,
        parameters: Iterable[Tensor] | Iterable[Mapping[str, Any]],
        *,
        lr: float | None = None,
        kind: str | None = None,
        weight_decay: float | None = None,
    ) -> Optimizer:
        """An optimiser at the run's settings, unless overridden, which crowdbench schedules and checkpoints.

        Parameters outside backbones follow `train.annotator_*` where that is set. As in torch, `parameters`
        may be groups: dictionaries of `params` and their own `lr`, `kind`, `weight_decay`, `betas` and so on.
        """
        if isinstance(parameters, Tensor):
            raise TypeError("new_optimizer takes a list of parameters, not a single tensor")
        given: list[Any] = list(parameters)
        groups = given if given and isinstance(given[0], Mapping) else [{"params": given}]
        shared = {"lr": lr, "kind": kind, "weight_decay": weight_decay}
        return self._optimizers.new(part for group in groups for part in self._by_rule({**shared, **group}))

    def _by_rule(self, group: Group) -> Iterator[tuple[Rule, Group]]:
        """Splits a group into backbones' parameters, other dense ones and sparse tables, with their settings."""
        settings = self._settings
        in_backbones = {parameter for backbone in self._backbones for parameter in backbone.parameters()}
        in_tables = {table.weight for table in self._tables if table._sparse}
        network, others, tables = list[Tensor](), list[Tensor](), list[Tensor]()
        for parameter in [group["params"]] if isinstance(group["params"], Tensor) else group["params"]:
            (network if parameter in in_backbones else tables if parameter in in_tables else others).append(
                parameter
            )
        of_backbone = settings.optimizer, settings.lr, settings.weight_decay
        of_annotators = settings.annotator_optimizer, settings.annotator_lr, settings.annotator_weight_decay
        asked = group.pop("kind"), group["lr"], group["weight_decay"]
        for part in filter(None, (network, others, tables)):
            kind, lr, decay = map(
                _first_set, asked, of_backbone if part is network else of_annotators, of_backbone
            )
            if not (lr >= 0 and decay >= 0):
                raise ValueError("new_optimizer needs an lr and a weight_decay of 0 or more")
            rule = Rule(match_name(str(kind), get_args(OptimizerKind), "kind of optimiser"), part is tables)
            yield rule, group | {"params": part, "lr": lr, "weight_decay": decay}
