"""GeoCrowdNet: Ibrahim, Nguyen and Fu, ICLR 2023."""

from abc import abstractmethod
from typing import Annotated

from pydantic import Field
from torch import Tensor

from crowdbench import Added, Batch, MethodConfig, Search, Task
from crowdbench_methods import citations
from crowdbench_methods.confusion import ConfusionMethod, log_volume, row_softmax
from crowdbench_methods.starts import SCALE


class GeoCrowdNet(ConfusionMethod):
    """The confusion loss, less a log volume that makes classifier and confusions identifiable."""

    citation = citations.GEO_CROWD_NET
    # The volume's range runs a little past the authors' 0.2, since a trial never falls on a range's very end.
    search_space = {"train.annotator_lr": Search.log(1e-4, 1e-1), "volume": Search.log(1e-4, 0.3)}

    class Config(MethodConfig):
        volume: float = Field(1e-3, ge=0, description="weight of the log-determinant")
        scale: Annotated[float, Added(was=1.0)] = Field(1.0, gt=0, description=SCALE)

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config, config.scale)

    @abstractmethod
    def spanning_rows(self, probabilities: Tensor, batch: Batch) -> Tensor:
        """(any, classes) the vectors whose volume is rewarded."""

    def loss(self, batch: Batch) -> Tensor:
        probabilities = self.predict(batch.inputs)
        reward: Tensor = self.config.volume * log_volume(self.spanning_rows(probabilities, batch))
        return self.answer_loss(probabilities, batch) - reward


class GeoCrowdNetF(GeoCrowdNet):
    """GeoCrowdNet that rewards the volume of the batch's predictions."""

    title = "GeoCrowdNet (F)"
    version = 1

    def spanning_rows(self, probabilities: Tensor, batch: Batch) -> Tensor:
        return probabilities


class GeoCrowdNetW(GeoCrowdNet):
    """GeoCrowdNet that rewards the volume of the annotators' confusions."""

    title = "GeoCrowdNet (W)"
    version = 1

    def spanning_rows(self, probabilities: Tensor, batch: Batch) -> Tensor:
        return row_softmax(self.confusion_logits.stepped(batch.annotators)).transpose(1, 2).flatten(0, 1)
