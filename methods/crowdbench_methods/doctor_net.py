"""DoctorNet: Guan, Gulshan, Dai and Hinton, "Who said what", AAAI 2018."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, nll_loss

from crowdbench import Added, Batch, CrowdMethod, MethodConfig, Search, Task
from crowdbench_methods import citations


class DoctorNet(CrowdMethod):
    """One linear head per annotator on shared features; the prediction averages the heads' softmaxes."""

    version = 1
    citation = citations.DOCTOR_NET
    search_space = {"train.annotator_lr": Search.log(1e-4, 1e-1), "weighted": Search.choice(False, True)}

    class Config(MethodConfig):
        weighted: bool = Field(False, description="learn how much each head counts in the average")
        weight_lr: float = Field(0.03, gt=0, description="Adam's learning rate for the heads' weights")
        by_workload: Annotated[bool, Added(was=False)] = Field(
            False,
            description="a head counts in proportion to its annotator's labels, or starts so if weighted",
        )

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        backbone = task.new_backbone()
        self.body = backbone.body
        # Every head starts as the backbone's own. Heads with few labels then agree with the
        # rest about what the features mean, where independent starts would only add noise.
        weight, bias = backbone.head.weight.detach().T, backbone.head.bias.detach()
        self.weights = task.new_annotator_table(weight.expand(task.num_annotators, -1, -1))
        self.biases = task.new_annotator_table(bias.expand(task.num_annotators, -1))
        self.optimizer = task.new_optimizer(self.parameters())

        workloads = task.tensor(task.annotations.workloads().astype(float))
        self.active = workloads.nonzero()[:, 0]
        counts = workloads[self.active] if config.by_workload else torch.ones_like(workloads[self.active])
        self.head_logits = nn.Parameter(counts.log(), config.weighted)
        if config.weighted:
            self.weighting = task.new_optimizer(
                [self.head_logits], lr=config.weight_lr, kind="adam", weight_decay=0
            )

    def loss(self, features: Tensor, batch: Batch) -> Tensor:
        logits = self.weights.matrices(batch).multiply(features)
        return cross_entropy(logits + self.biases(batch.annotators), batch.labels)

    def update(self, batch: Batch) -> Tensor:
        features = self.body(batch.inputs)
        if self.config.weighted:
            # The source learns the weights after training. Here they follow the frozen heads
            # step by step, so that every epoch has a score.
            self.weighting.minimize(self.weighting_loss(features.detach(), batch))
        return self.optimizer.minimize(self.loss(features, batch))

    @torch.no_grad()
    def head_probabilities(self, features: Tensor, annotators: Tensor) -> Tensor:
        """(heads, classes, batch) for these annotators' heads."""
        weights = self.weights.weight[annotators].transpose(1, 2).flatten(0, 1)
        logits = torch.addmm(self.biases.weight[annotators].reshape(-1, 1), weights, features.T)
        return logits.view(len(annotators), -1, len(features)).softmax(dim=1)

    def weighting_loss(self, features: Tensor, batch: Batch) -> Tensor:
        """Cross-entropy between each item's vote shares and the heads of those who did not label it."""
        absent = features.new_ones(len(self.active), len(features))
        absent.index_put_(
            (torch.searchsorted(self.active, batch.annotators), batch.rows), absent.new_zeros(())
        )
        shares = self.head_logits.softmax(dim=0)[:, None] * absent
        mixture = (shares[:, None] * self.head_probabilities(features, self.active)).sum(dim=0)
        mixture = mixture / shares.sum(dim=0).clamp_min(1e-12)
        losses = nll_loss(mixture.T[batch.rows].clamp_min(1e-12).log(), batch.labels, reduction="none")
        votes = features.new_zeros(len(features)).index_add_(0, batch.rows, torch.ones_like(losses))
        return (losses / votes[batch.rows]).sum() / len(features)

    def predict(self, inputs: Tensor) -> Tensor:
        features = self.body(inputs)
        chunk = max(2**19 // (len(features) * self.task.num_classes), 1)
        mixture = features.new_zeros(self.task.num_classes * len(features))
        for heads, shares in zip(
            self.active.split(chunk), self.head_logits.softmax(0).split(chunk), strict=True
        ):
            mixture += shares @ self.head_probabilities(features, heads).flatten(1)
        probabilities: Tensor = mixture.view(-1, len(features)).T
        return probabilities
