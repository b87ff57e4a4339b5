"""The interface that every method implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

from numpy.typing import NDArray
from torch import Tensor, nn

from crowdbench.engine.training.batches import Batch
from crowdbench.engine.training.config import MethodConfig
from crowdbench.engine.training.optimizers import Optimizer, minimize
from crowdbench.engine.training.search import Search
from crowdbench.engine.training.task import Task

FEW_CLASSES = 10


@dataclass(frozen=True, eq=False)
class Stage:
    """A method that crowdbench trains afresh, at the run's settings. Return some from `first_stages`."""

    method: type["CrowdMethod"]
    _: KW_ONLY
    items: NDArray[Any] | Tensor | None = None
    """The numbers of the task's items to train on, or a mask of them. All by default."""
    labels: NDArray[Any] | Tensor | None = None
    """(the task's items,) a class for each, which replaces the crowd as its only annotator."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """Fields of that method's `Config`."""
    epochs: int | None = None
    """The run's by default."""


class CrowdMethod(nn.Module, ABC):
    """A way to train a classifier from crowd labels.

    crowdbench checkpoints `state_dict()`, the optimisers from `task.new_optimizer`, and torch's optimisers
    and schedulers that `__init__` keeps as attributes. Keep whatever else must outlive an epoch or a stage in
    a parameter or a buffer.
    """

    Config: ClassVar[type[MethodConfig]] = MethodConfig
    """The method's own settings. Every field is part of a run's identity."""
    title: ClassVar[str] = ""
    """The name in tables; the class's name if empty."""
    version: ClassVar[int] = 0
    """Raise it when the results change. The code of any method that is not built in is hashed as well."""
    many_class_revision: ClassVar[int] = 0
    """Raise it in place of `version` when the results change only for more than ten classes."""
    role: ClassVar[Literal["method", "ceiling"]] = "method"
    """A ceiling is trained on one perfect annotator, and is never ranked."""
    search_space: ClassVar[Mapping[str, Search]] = {}
    """What `tune` varies besides the shared settings: fields of `Config`, or `train.*` names."""
    sweep_values: ClassVar[Mapping[str, tuple[Any, ...]]] = {}
    """For fields of `Config`, the values that `sweep` takes unless it is given others."""
    annotator_defaults: ClassVar[Mapping[str, Any]] = {}
    """The `optimizer`, `lr` and `weight_decay` of parameters outside backbones, where `train.annotator_*` is unset."""
    uses_unlabelled: ClassVar[bool] = False
    """Whether the task should hold the training items that nobody labelled."""
    own_learner: ClassVar[bool] = False
    """Whether it uses no backbone and finishes in its first epoch, like a kernel ridge. Tables mark it."""
    models_rules: ClassVar[bool] = False
    """Whether it models labelling rules itself, and so gets them apart even under `train.pool_rules`."""
    citation: ClassVar[str] = ""
    """The BibTeX entry of the method's paper."""

    def __init__(self, task: Task, config: Any) -> None:
        super().__init__()
        self.task = task
        self.config = config

    @classmethod
    def revision(cls, num_classes: int) -> int:
        """A stored run or checkpoint with this many classes is reused only if it has this revision."""
        return cls.many_class_revision if num_classes > FEW_CLASSES else 0

    def log(self, name: str, value: Tensor | float) -> None:
        """Record a value. Its mean over the epoch joins the run's curves as `log/NAME`."""
        self.task._journal.add(name, value)

    def first_stages(self) -> Sequence[Stage]:
        """Trainings to come before the method's own. Asked again before each, which may build on earlier ones."""
        return ()

    def end_stage(self, stage: int, trained: "CrowdMethod") -> None:
        """Take what is needed from a first stage, counted from 0. `trained` is in evaluation mode."""

    def start_epoch(self, epoch: int) -> None:
        """Called before each epoch, counted from 0."""

    def end_epoch(self, epoch: int) -> None:
        """Called after each epoch's last step, before the method is scored."""

    @abstractmethod
    def update(self, batch: Batch) -> Tensor | None:
        """Take one training step, and return its loss."""

    @abstractmethod
    def predict(self, inputs: Tensor) -> Tensor:
        """(batch, classes) probabilities. Called in evaluation mode, without gradients."""

    def annotator_accuracy(self) -> Tensor | None:
        """(annotators,) the method's estimate of each annotator's accuracy, if it has one."""
        return None

    def annotator_confusions(self) -> Tensor | None:
        """(annotators, true, given) its estimate of each confusion matrix, if any. Rows sum to 1."""
        return None

    def trusted_items(self) -> tuple[Tensor, Tensor] | None:
        """The items that the method now takes for clean, and the labels it gives them, if any."""
        return None


class LossMethod(CrowdMethod):
    """A method that trains one backbone, `self.model`, and any parameters it adds, on one loss."""

    def __init__(self, task: Task, config: Any) -> None:
        super().__init__(task, config)
        self.model = task.new_backbone()

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """The scalar to minimise."""

    @cached_property
    def optimizer(self) -> Optimizer:
        """Made at the first step, when a subclass has added its parameters. `__init__` may assign any other."""
        return self.task.new_optimizer(self.parameters())

    def update(self, batch: Batch) -> Tensor:
        return minimize(self.optimizer, self.loss(batch))

    def predict(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.model(inputs)
        return logits.softmax(dim=1)
