"""A control for CCC: two networks, without the correction."""

import torch
from torch import Tensor

from crowdbench import Batch, CrowdMethod, Task
from crowdbench_methods import citations
from crowdbench_methods.crowd_layer import CrowdLayer


class CrowdLayerX2(CrowdMethod):
    """The mean of two CrowdLayers with different starts: how much of CCC's gain is the ensemble?"""

    title = "CrowdLayer x2"
    version = 1
    many_class_revision = CrowdLayer.many_class_revision
    citation = citations.CROWD_LAYER
    search_space = CrowdLayer.search_space
    Config = CrowdLayer.Config

    def __init__(self, task: Task, config: CrowdLayer.Config) -> None:
        super().__init__(task, config)
        self.first, self.second = CrowdLayer(task, config), CrowdLayer(task, config)

    def update(self, batch: Batch) -> Tensor:
        return (self.first.update(batch) + self.second.update(batch)) / 2

    def predict(self, inputs: Tensor) -> Tensor:
        return (self.first.predict(inputs) + self.second.predict(inputs)) / 2

    def annotator_confusions(self) -> Tensor:
        return torch.lerp(self.first.annotator_confusions(), self.second.annotator_confusions(), 0.5)

    def annotator_accuracy(self) -> Tensor:
        return torch.lerp(self.first.annotator_accuracy(), self.second.annotator_accuracy(), 0.5)
