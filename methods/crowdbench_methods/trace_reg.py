"""TraceReg: Tanno, Saeedi, Sankaranarayanan, Alexander and Silberman, CVPR 2019."""

from typing import Annotated

from pydantic import Field
from torch import Tensor

from crowdbench import Added, Batch, MethodConfig, Search, Task
from crowdbench_methods import citations
from crowdbench_methods.confusion import ConfusionMethod, row_softmax
from crowdbench_methods.starts import SCALE


class TraceReg(ConfusionMethod):
    """A penalty on the confusions' traces leaves the noise to the annotators, not the classifier.

    The source starts at a scale of 6, where every annotator is all but infallible. At a backbone's usual rate
    the confusions stay there for thousands of steps, while the classifier learns the noise. The softer start
    and the confusions' own rate were chosen by agreement with held-out crowd labels.
    """

    version = 2
    citation = citations.TRACE_REG
    annotator_defaults = {"lr": 1e-2}
    search_space = {
        "train.annotator_lr": Search.log(1e-3, 1e-1),
        "penalty": Search.log(1e-3, 1e-1),
        "scale": Search.log(1, 6),
    }

    class Config(MethodConfig):
        penalty: float = Field(0.01, ge=0, description="weight of the mean trace")
        scale: Annotated[float, Added(was=6.0)] = Field(1.0, gt=0, description=SCALE)

    def __init__(self, task: Task, config: Config) -> None:
        super().__init__(task, config, config.scale, offset=-5)

    def loss(self, batch: Batch) -> Tensor:
        confusions = row_softmax(self.confusion_logits.stepped(batch.annotators))
        mean_trace = confusions.diagonal(dim1=1, dim2=2).sum() / self.task.num_annotators
        penalty: float = self.config.penalty
        return self.answer_loss(self.predict(batch.inputs), batch) + penalty * mean_trace
