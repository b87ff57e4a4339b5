"""A whole fit of CrowdLayer against scikit-activeml's, after `pip install scikit-activeml skorch`.

Both sides get the same standardised features, MLP, fused Adam, batch size, epochs, thread and allocator. Each
trains one model: our cross-validation and skorch's callbacks are off.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from skactiveml.classifier.multiannotator import CrowdLayerClassifier
from timing import interleave, planned_jobs, ratio
from torch import Tensor

from crowdbench import Backbone, CrowdClassifier, Grid
from crowdbench.benchmark.runs.job.job import Job
from crowdbench.core.settings.suites import STANDARD
from crowdbench.engine.features.prepare import load_prepared
from crowdbench.engine.training.backbones import build_backbone

SHARED = {"hidden", "layers", "batch_norm", "dropout", "input_dropout", "batch_size", "lr"}


class WithFeatures(Backbone):
    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        features = self.body(inputs)
        return self.head(features), features


def fits(job: Job, epochs: int) -> dict[str, Callable[[], object]]:
    data, train = load_prepared(job.data), job.spec.train
    crowd = data.annotations
    assert crowd is not None
    labels = np.full((crowd.num_items, crowd.num_annotators), -1)
    labels[crowd.items, crowd.annotators] = crowd.labels
    settings = {f"train.{name}": value for name, value in train.model_dump(include=SHARED).items()}
    ours = partial(
        CrowdClassifier, "crowd-layer", epochs=epochs, folds=0, settings=settings, preset="cpu", device="cpu"
    )

    def theirs() -> CrowdLayerClassifier:
        network = build_backbone(train, data.train_inputs.shape[1:], crowd.num_classes, torch.device("cpu"))
        options = {"max_epochs": epochs, "batch_size": train.batch_size, "iterator_train__shuffle": True}
        options |= {"optimizer": torch.optim.Adam, "optimizer__fused": True, "lr": train.lr}
        return CrowdLayerClassifier(
            WithFeatures(network.body, network.head),
            neural_net_param_dict=options | {"callbacks": "disable"},
            classes=np.arange(crowd.num_classes),
            missing_label=-1,
        )

    return {
        "ours": lambda: ours().fit(data.train_inputs, labels),
        "theirs": lambda: theirs().fit(data.train_inputs, labels),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", default="music,banking77-llm")
    parser.add_argument("--presets", default=f"{STANDARD},cpu", help="whose networks and epochs to take")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    grid = partial(Grid, methods="major-vote", datasets=arguments.datasets, seeds=1)
    for job in (job for preset in arguments.presets.split(",") for job in planned_jobs(grid(preset=preset))):
        interleave(fits(job, 1), rounds=0)  # Imports and first calls stay off the clock.
        contenders = fits(job, job.spec.train.epochs)
        seconds = interleave(contenders, arguments.rounds, uncounted=0, clock=time.process_time)
        ours, theirs = map(statistics.median, seconds.values())
        print(
            f"{job.spec.display.preset:7} {job.spec.dataset:14} {ours:5.2f} s against {theirs:5.2f} s:"
            f" {ratio(seconds, 'theirs', 'ours'):.2f} x as fast",
            flush=True,
        )


if __name__ == "__main__":
    main()
