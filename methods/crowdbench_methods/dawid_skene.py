"""Dawid and Skene, "Maximum likelihood estimation of observer error-rates using the EM algorithm", 1979."""

from typing import Annotated

from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from crowdbench import Added, Batch, LossMethod, MethodConfig, Task, dawid_skene
from crowdbench_methods import citations


class DawidSkene(LossMethod):
    """Cross-entropy on the posteriors of EM over the labels alone."""

    title = "Dawid-Skene"
    version = 2
    citation = citations.DAWID_SKENE

    class Config(MethodConfig):
        iterations: Annotated[int, Added(was=100)] = Field(100, ge=0, description="the most rounds of EM")
        smoothing: Annotated[float, Added(was=10.0)] = Field(
            10.0, ge=0, description="pseudo-counts in each row of a confusion matrix"
        )

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config)
        fitted = dawid_skene(task.annotations, iterations=config.iterations, smoothing=config.smoothing)
        self.posteriors = task.tensor(fitted.posteriors)
        self.confusions = fitted.confusions
        self.accuracy = task.tensor(fitted.confusions.diagonal(axis1=1, axis2=2) @ fitted.prior)

    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self.model(batch.inputs), self.posteriors[batch.items])

    def annotator_accuracy(self) -> Tensor:
        return self.accuracy

    def annotator_confusions(self) -> Tensor:
        return self.task.tensor(self.confusions)
