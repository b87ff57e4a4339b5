"""TraceReg: Tanno, Saeedi, Sankaranarayanan, Alexander and Silberman, CVPR 2019."""

import torch
from pydantic import Field
from torch import Tensor

from crowdbench import Batch, MethodConfig, Search, Task
from crowdbench_methods.confusion import ConfusionMethod, log_loss


class TraceReg(ConfusionMethod):
    """A penalty on the confusions' traces leaves the noise to the annotators, not the classifier."""

    version = 1
    search_space = {"train.annotator_lr": Search.log(1e-4, 1e-1), "penalty": Search.log(1e-3, 1e-1)}

    class Config(MethodConfig):
        penalty: float = Field(0.01, ge=0, description="weight of the mean trace")

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config, start=6 * torch.eye(task.num_classes) - 5)

    def loss(self, batch: Batch) -> Tensor:
        confusions = self.confusion_logits.stepped(batch.annotators).softmax(dim=2)
        mean_trace = confusions.diagonal(dim1=1, dim2=2).sum() / self.task.num_annotators
        penalty: float = self.config.penalty
        return log_loss(self.answers(self.predict(batch.inputs), batch), batch) + penalty * mean_trace
