"""COINNet: Nguyen, Ibrahim and Fu, NeurIPS 2024."""

import torch
from pydantic import Field
from torch import Tensor

from crowdbench import Batch, MethodConfig, Search, Task
from crowdbench_methods import citations
from crowdbench_methods.confusion import ConfusionMethod, clamped_log, log_volume
from crowdbench_methods.starts import SCALE


class COINNet(ConfusionMethod):
    """Confusions, plus an outlier term per annotation that a penalty keeps to few items."""

    version = 1
    citation = citations.COIN_NET
    search_space = {
        "train.annotator_lr": Search.log(1e-4, 1e-1),
        "volume": Search.log(1e-3, 1e-1),
        "sparsity": Search.log(1e-3, 1e-1),
        "scale": Search.log(1, 6),
    }

    class Config(MethodConfig):
        volume: float = Field(0.01, ge=0, description="weight of the predictions' log-determinant")
        sparsity: float = Field(0.01, ge=0, description="weight of the penalty on outliers")
        # From the identity itself, the volume term sorts the items into arbitrary classes before the labels can.
        scale: float = Field(3.0, gt=0, description=SCALE)

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config, config.scale)
        # One row per observed (item, annotator) pair; the source keeps one for every pair. Adam moves an outlier
        # by about its learning rate, and momentum goes on moving it between its batches. That would swamp the small
        # probabilities of many classes, so there the outliers have a smaller unit, and move only in their batch.
        start, many = torch.zeros(len(task.annotations), task.num_classes), task.num_classes > 10
        self.outliers = task.new_annotator_table(start, sparse=many)
        self.outlier_unit = min(10 / task.num_classes, 1)

    def loss(self, batch: Batch) -> Tensor:
        probabilities = self.predict(batch.inputs)
        outliers = self.outliers(batch.indices)
        outliers = self.outlier_unit * (outliers - outliers.mean(dim=1, keepdim=True))
        answers = (self.confusions(batch).multiply(probabilities) + outliers).clamp(1e-10, 1)
        likelihoods = answers.gather(1, batch.labels[:, None])[:, 0] / answers.sum(dim=1)
        squares = outliers.new_zeros(len(batch.items)).index_add(0, batch.rows, outliers.square().sum(dim=1))
        loss: Tensor = (
            -clamped_log(likelihoods).mean()
            - self.config.volume * log_volume(probabilities)
            + self.config.sparsity * (squares + 1e-10).pow(0.2).mean()
        )
        return loss
