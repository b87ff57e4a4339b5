"""CCC: Zhang, Li, Zeng, Yan and Ge, "Coupled Confusion Correction", AAAI 2024 (arXiv 2312.07331)."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from crowdbench import Added, Batch, BatchMatrices, CrowdMethod, MethodConfig, Search, Task
from crowdbench_methods import citations
from crowdbench_methods.answer_loss import AnswerLoss
from crowdbench_methods.class_shares import Prior, relative_shares
from crowdbench_methods.confusion import mean_diagonal
from crowdbench_methods.starts import SCALE, layer_diagonal

SMOOTHING = 1e-2
"""Added to the confusions against the votes before their logarithm."""


@contextmanager
def _holding(values: dict[Tensor, Tensor]) -> Iterator[None]:
    """Meanwhile, these parameters and buffers hold other values."""
    own = {tensor: tensor.data for tensor in values}
    try:
        for tensor, value in values.items():
            tensor.data = value
        yield
    finally:
        for tensor, value in own.items():
            tensor.data = value


class Learner(nn.Module):
    """One of the two networks, with its annotators' confusions and its optimiser."""

    def __init__(self, task: Task, start: Tensor, *, step_body: bool) -> None:
        super().__init__()
        self.model = task.new_backbone()
        self.confusions = task.new_annotator_table(start)
        self.optimizer = task.new_optimizer(self.parameters())
        self.step_body = step_body
        self.groups = torch.arange(task.num_annotators, device=task.device)
        self.num_groups = task.num_annotators

    def regroup(self, count: int, task: Task) -> None:
        """Group the annotators by K-Means on their confusions."""
        points = self.confusions.weight.detach().flatten(1).cpu().numpy().astype(np.float64)
        seed, distinct = int(task.rng.integers(2**31)), dict[bytes, int]()
        groups = np.array([distinct.setdefault(point.tobytes(), len(distinct)) for point in points])
        self.num_groups = min(count, len(distinct))
        if count < len(distinct):
            groups = KMeans(count, n_init=1, random_state=seed).fit_predict(points)
        self.groups = task.tensor(groups.astype(np.int64))

    def step(self, logits: Tensor, matrices: BatchMatrices, batch: Batch) -> Tensor:
        """Descend the loss of (batch, classes) logits through these (true, given) matrices."""
        loss = AnswerLoss(logits, matrices, batch)
        self.optimizer.zero_grad()
        torch.autograd.backward([logits, matrices.held], [loss.logit_gradient(), loss.matrix_gradient()])
        self.optimizer.step()
        return loss.value()

    def warm_up(self, batch: Batch) -> Tensor:
        return self.step(self.model(batch.inputs), self.confusions.matrices(batch), batch)

    def corrected_step(self, batch: Batch, meta_inputs: Tensor, meta_labels: Tensor, rate: float) -> Tensor:
        # This one forward pass serves the virtual step and the real one.
        features = self.model.body(batch.inputs)
        logits = self.model.head(features)
        correction, _ = self.correction(features, logits, batch, meta_inputs, meta_labels, rate)
        matrices = self.confusions.matrices(batch)
        correction = correction.index_select(0, self.groups[matrices.annotators])
        return self.step(logits, matrices.map(correction.add), batch)

    @torch.no_grad()
    def correction(
        self,
        features: Tensor,
        logits: Tensor,
        batch: Batch,
        meta_inputs: Tensor,
        meta_labels: Tensor,
        rate: float,
    ) -> tuple[Tensor, Tensor]:
        """The (groups, true, given) change of confusions that most lowers the meta loss, and that loss."""
        lr, head, confusions = self.optimizer.lr, self.model.head, self.confusions.weight
        matrices = self.confusions.matrices(batch)
        loss = AnswerLoss(logits, matrices, batch)
        logit_gradient = loss.logit_gradient()

        # The virtual step: plain SGD, in which only the head's part counts as depending on the matrices.
        # It moves a meta item's logits by the batch's gradients, each as much as the two items are alike.
        meta_features = self.meta_features(meta_inputs, logits, logit_gradient)
        pull = -lr * (meta_features @ features.T + 1)
        meta_logits = head(meta_features) + pull @ logit_gradient
        meta_targets = torch.zeros_like(meta_logits).scatter_(1, meta_labels[:, None], 1)
        meta_errors = meta_logits.softmax(dim=1) - meta_targets
        per_matrix = loss.mixed_gradient(pull.T @ meta_errors)

        # A group's correction is added to each of its annotators' matrices, so its gradient is their sum.
        direction = confusions.new_zeros(self.num_groups, *confusions.shape[1:])
        direction.index_add_(0, self.groups[matrices.annotators], per_matrix)
        largest = confusions.index_add(0, matrices.annotators, loss.matrix_gradient(), alpha=-lr).max()
        direction /= direction.abs().max().clamp_min(torch.finfo(direction.dtype).tiny)
        return -rate * largest * direction, cross_entropy(meta_logits, meta_labels)

    @cached_property
    def body_state(self) -> tuple[list[Tensor], list[Tensor]]:
        """The body's parameters that the virtual step moves, and its buffers."""
        body = self.model.body
        return [value for value in body.parameters() if value.requires_grad and self.step_body], [
            *body.buffers()
        ]

    def meta_features(self, meta_inputs: Tensor, logits: Tensor, logit_gradient: Tensor) -> Tensor:
        """The virtually stepped body's features, in training mode, on copies of the batch-norm statistics."""
        stepped, buffers = self.body_state
        state = {buffer: buffer.clone() for buffer in buffers}
        if stepped:
            gradients = torch.autograd.grad(
                logits, stepped, logit_gradient, retain_graph=True, materialize_grads=True
            )
            lr = self.optimizer.lr
            for value, gradient in zip(stepped, gradients, strict=True):
                state[value] = value.add(gradient, alpha=-lr)
        with _holding(state):
            features: Tensor = self.model.body(meta_inputs)
        return features


class CCC(CrowdMethod):
    """Two networks correct each other's confusions, by meta-learning on items that the other trusts.

    Annotators with like confusions share a correction, which helps those who gave few labels.
    """

    version = 1
    many_class_revision = 1
    citation = citations.CCC
    search_space = {
        "train.annotator_lr": Search.log(1e-4, 1e-1),
        "rate": Search.log(0.1, 2),
        "groups": Search.choice(5, 10, 20, 30),
        "scale": Search.log(1, 8),
        "start": Search.choice("identity", "votes"),
        "meta_prior": Search.choice("uniform", "votes"),
    }
    sweep_values = {"groups": (5, 30, 100, 250), "grouping": (True, False), "meta_source": ("other", "own")}
    step_body: ClassVar[bool] = True

    class Config(MethodConfig):
        warm_up: int | None = Field(
            None, ge=0, description="epochs without correction; a sixth of all if unset"
        )
        meta_size: int | None = Field(
            None, gt=0, description="1,000 if unset, or a fifth of the items if fewer"
        )
        groups: int = Field(30, gt=0, description="K-Means groups of annotators")
        rate: float = Field(
            0.5, ge=0, description="size of the correction, relative to the matrices' largest entry"
        )
        grouping: bool = Field(True, description="false gives each annotator a correction of their own")
        meta_source: Literal["other", "own"] = Field(
            "other", description="whose meta set a network learns from"
        )
        meta_repeats: Annotated[bool, Added(was=False)] = Field(
            False, description="an item may enter a meta set once per vote, as in the authors' program"
        )
        meta_prior: Annotated[Prior, Added(was="uniform")] = Field(
            "uniform", description="a meta set's class proportions: equal, or those of the majority votes"
        )
        start: Annotated[Literal["identity", "votes"], Added(was="identity")] = Field(
            "identity",
            description="the confusion matrices start at the identity, or are estimated from the votes",
        )
        scale: Annotated[float, Added(was=1.0)] = Field(1.0, gt=0, description=SCALE)

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        crowd, identity = task.annotations, torch.eye(task.num_classes, device=task.device)
        diagonal = layer_diagonal(config.scale, task.num_classes)
        if config.start == "identity":
            start = (diagonal * identity).expand(task.num_annotators, -1, -1)
        else:
            # The softmax ignores the constant. Without it the largest entry is near 0, and so is the correction.
            start = task.tensor(np.log(crowd.confusions() + SMOOTHING)) + config.scale
            start += (diagonal - config.scale) * identity
        self.first = Learner(task, start, step_body=self.step_body)
        self.second = Learner(task, start, step_body=self.step_body)
        self.warm_up = round(task.epochs / 6) if config.warm_up is None else config.warm_up

        meta_size = config.meta_size or min(1000, task.num_items // 5)
        quotas = meta_size * relative_shares(crowd, config.meta_prior) // task.num_classes
        self.quotas = [max(int(quota), 1) for quota in quotas]
        voted = [crowd.items[crowd.labels == label] for label in range(task.num_classes)]
        self.candidates = [task.tensor(items if config.meta_repeats else np.unique(items)) for items in voted]
        self.meta_sets: list[tuple[Tensor, Tensor]] = []
        """The (items, labels) that each network learns from in this epoch."""

    def distil(self, learner: Learner) -> tuple[Tensor, Tensor]:
        """For each class, the items with a vote for it on which the network's loss is smallest."""
        # Float64 on the host: in float32 the confident items all tie at a loss of 0.
        log_probabilities = self.task.evaluate(learner.model).cpu().double().log_softmax(dim=1)
        items = [
            voted[log_probabilities[voted.cpu(), label].topk(min(quota, len(voted))).indices]
            for label, (voted, quota) in enumerate(zip(self.candidates, self.quotas, strict=True))
        ]
        return torch.cat(items), torch.cat(
            [torch.full_like(chosen, label) for label, chosen in enumerate(items)]
        )

    def start_epoch(self, epoch: int) -> None:
        if epoch < self.warm_up:
            return
        self.meta_sets = [self.distil(self.first), self.distil(self.second)]
        if self.config.meta_source == "other":
            self.meta_sets.reverse()
        if self.config.grouping:
            self.first.regroup(self.config.groups, self.task)
            self.second.regroup(self.config.groups, self.task)

    def update(self, batch: Batch) -> Tensor:
        if not self.meta_sets:
            return (self.first.warm_up(batch) + self.second.warm_up(batch)) / 2
        losses = []
        for learner, (items, labels) in zip((self.first, self.second), self.meta_sets, strict=True):
            drawn = torch.randperm(len(items), device=items.device)[: self.task.batch_size]
            losses.append(
                learner.corrected_step(batch, self.task.inputs(items[drawn]), labels[drawn], self.config.rate)
            )
        return (losses[0] + losses[1]) / 2

    def predict(self, inputs: Tensor) -> Tensor:
        return (torch.softmax(self.first.model(inputs), 1) + torch.softmax(self.second.model(inputs), 1)) / 2

    def annotator_confusions(self) -> Tensor:
        return (
            torch.stack([self.first.confusions.weight, self.second.confusions.weight])
            .softmax(dim=3)
            .mean(dim=0)
        )

    def annotator_accuracy(self) -> Tensor:
        return mean_diagonal(self.annotator_confusions())

    def trusted_items(self) -> tuple[Tensor, Tensor] | None:
        if not self.meta_sets:
            return None
        items, labels = zip(*self.meta_sets, strict=True)
        return torch.cat(items), torch.cat(labels)
