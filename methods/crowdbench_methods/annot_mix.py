"""Annot-Mix: Herde, Lührs, Huseljic and Sick, ECAI 2024."""

from typing import Annotated, cast

import torch
from pydantic import Field
from torch import Tensor, nn

from crowdbench import Added, Batch, LossMethod, MethodConfig, Search, Task
from crowdbench_methods import citations
from crowdbench_methods.confusion import average_over_items, clamped_log
from crowdbench_methods.item_confusions import AnnotationNorm, ConfusionLayer
from crowdbench_methods.mixup import draw_mixture, mix


class AnnotMix(LossMethod):
    """Mixup of (input, annotator, label) triples, with confusions that depend on item and annotator.

    As in the source, a step mixes the annotations of one batch of items.
    """

    title = "Annot-Mix"
    version = 1
    citation = citations.ANNOT_MIX
    search_space = {"train.annotator_lr": Search.log(1e-4, 1e-1), "alpha": Search.log(0.25, 4)}

    class Config(MethodConfig):
        alpha: float = Field(1.0, gt=0, description="mixing weights are Beta(alpha, alpha)")
        start_accuracy: float = Field(0.9, gt=0, lt=1, description="of every annotator, before training")
        hidden: int = Field(128, gt=0, description="width of the embeddings and the annotator network")
        dropout: Annotated[float, Added(was=0.0)] = Field(
            0.0, ge=0, lt=1, description="on the annotator network's input; the authors' program has 0.5"
        )
        batch_norm: Annotated[bool, Added(was=False)] = Field(
            False, description="in the annotator network's hidden layer, as in the authors' program"
        )
        per_item: Annotated[bool, Added(was=True)] = Field(
            True, description="false gives an annotator one confusion matrix for all items"
        )

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        hidden = config.hidden
        self.embed_item = nn.Linear(self.model.head.in_features, hidden)
        # A linear layer on the one-hot annotator, stored by annotator.
        layer = nn.Linear(task.num_annotators, hidden)
        self.embed_annotator = task.new_annotator_table((layer.weight.T + layer.bias).detach())
        output = ConfusionLayer(hidden, task.num_classes, config.start_accuracy)
        # Unused layers are left out, since saved models name their parameters by position.
        dropout = [nn.Dropout(config.dropout)] if config.dropout else []
        norm = [AnnotationNorm(hidden)] if config.batch_norm else []
        self.confuse = nn.Sequential(*dropout, nn.Linear(2 * hidden, hidden), *norm, nn.ReLU(), output)

    @property
    def output(self) -> ConfusionLayer:
        return cast(ConfusionLayer, self.confuse[-1])

    def hidden(self, features: Tensor, annotators: Tensor) -> Tensor:
        """The annotator network up to its last layer, on (annotations, features) and embedded annotators."""
        items = self.embed_item(features.detach()) if self.config.per_item else torch.zeros_like(annotators)
        values = torch.cat([items, annotators], dim=1)
        for layer in list(self.confuse)[:-1]:
            values = layer(values)
        return values

    def mixed_loss(self, batch: Batch, partners: Tensor, shares: Tensor) -> Tensor:
        """The loss when annotation k is `shares[k]` of itself and the rest of annotation `partners[k]`."""
        features = self.model.body(mix(batch.inputs.index_select(0, batch.rows), partners, shares))
        hidden = self.hidden(features, mix(self.embed_annotator(batch.annotators), partners, shares))
        labels = torch.stack([batch.labels[partners], batch.labels])
        likelihoods = self.output.likelihoods(hidden, self.model.head(features).softmax(dim=1), labels)
        of_partner, own = clamped_log(likelihoods)
        return -torch.lerp(of_partner, own, shares).mean()

    def loss(self, batch: Batch) -> Tensor:
        return self.mixed_loss(batch, *draw_mixture(self.task, len(batch.labels), self.config.alpha))

    def annotator_confusions(self) -> Tensor:
        def unmixed(batch: Batch) -> Tensor:
            features = self.model.body(batch.inputs).index_select(0, batch.rows)
            return self.output.matrices(self.hidden(features, self.embed_annotator(batch.annotators)))

        return average_over_items(self, unmixed)
