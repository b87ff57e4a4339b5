"""Annot-Mix: Herde, Lührs, Huseljic and Sick, ECAI 2024."""

import math

import torch
from pydantic import Field
from torch import Tensor, nn

from crowdbench import Batch, LossMethod, MethodConfig, Search, Task


class AnnotMix(LossMethod):
    """Mixup of (input, annotator, label) triples, with confusions that depend on item and annotator.

    A step mixes the annotations of one batch of items, so it takes as many steps as the other methods.
    The source draws batches of annotations instead.
    """

    title = "Annot-Mix"
    version = 1
    search_space = {"train.annotator_lr": Search.log(1e-4, 1e-1), "alpha": Search.log(0.25, 4)}

    class Config(MethodConfig):
        alpha: float = Field(1.0, gt=0, description="mixing weights are Beta(alpha, alpha)")
        start_accuracy: float = Field(0.9, gt=0, lt=1, description="of every annotator, before training")
        hidden: int = Field(128, gt=0, description="width of the embeddings and the annotator network")

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        classes, hidden, accuracy = task.num_classes, config.hidden, config.start_accuracy
        self.embed_item = nn.Linear(self.model.head.in_features, hidden)
        # A linear layer on the one-hot annotator, stored by annotator.
        layer = nn.Linear(task.num_annotators, hidden)
        self.embed_annotator = task.new_annotator_table((layer.weight.T + layer.bias).detach())
        output = nn.Linear(hidden, classes * classes)
        output.bias.data = math.log(accuracy * (classes - 1) / (1 - accuracy)) * torch.eye(classes).flatten()
        self.confuse = nn.Sequential(nn.Linear(2 * hidden, hidden), nn.ReLU(), output)

    def mixed_loss(self, batch: Batch, partners: Tensor, shares: Tensor) -> Tensor:
        """The loss when annotation k is `shares[k]` of itself and the rest of annotation `partners[k]`."""
        classes = self.task.num_classes

        def mix(values: Tensor) -> Tensor:
            return torch.lerp(
                values.index_select(0, partners), values, shares.view(-1, *[1] * (values.ndim - 1))
            )

        features = self.model.body(mix(batch.inputs.index_select(0, batch.rows)))
        embedded = torch.cat(
            [self.embed_item(features.detach()), mix(self.embed_annotator(batch.annotators))], 1
        )
        confusions = self.confuse(embedded).view(-1, classes, classes).softmax(dim=2)
        answers = torch.bmm(self.model.head(features).softmax(dim=1)[:, None], confusions)[:, 0]
        targets = mix(torch.eye(classes, device=answers.device)[batch.labels])
        return -(targets * answers.clamp_min(1e-20).log()).sum(dim=1).mean()

    def loss(self, batch: Batch) -> Tensor:
        count, alpha = len(batch.labels), self.config.alpha
        # Drawn by NumPy, since not every device has a Beta sampler; the copy does not wait for the device.
        shares = torch.as_tensor(self.task.rng.beta(alpha, alpha, count), dtype=batch.inputs.dtype)
        shares = shares.to(self.task.device, non_blocking=self.task.device.type == "cuda")
        return self.mixed_loss(batch, torch.randperm(count, device=shares.device), shares)
