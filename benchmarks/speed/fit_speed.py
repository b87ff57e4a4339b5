"""A whole fit on MUSIC against scikit-activeml's, after `pip install scikit-activeml skorch`.

Both sides get the same standardised features, MLP, fused Adam, batch size, epochs, thread and allocator, and
skorch's callbacks are off. The peer's Annot-Mix runs with an annotator network as wide as ours, and with its
own default, which is much smaller and ignores the item.
"""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from skactiveml.classifier.multiannotator import AnnotMixClassifier, CrowdLayerClassifier
from timing import interleave, planned_jobs, ratio
from torch import Tensor

from crowdbench import Backbone, CrowdClassifier, Grid
from crowdbench.engine.features.prepare import load_prepared
from crowdbench.engine.training.backbones import build_backbone

AS_WIDE = {"sample_embed_dim": 128, "annotator_embed_dim": 128, "hidden_dim": 128, "n_hidden_layers": 1}
PEERS: dict[str, dict[str, Callable[..., Any]]] = {
    "crowd-layer": {"its CrowdLayer": CrowdLayerClassifier},
    "annot-mix": {
        "its Annot-Mix, as wide": partial(AnnotMixClassifier, alpha=1.0, hidden_dropout=0.0, **AS_WIDE),
        "its Annot-Mix, default": partial(AnnotMixClassifier, alpha=1.0),
    },
}


class WithFeatures(Backbone):
    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        features = self.body(inputs)
        return self.head(features), features


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, help="instead of the preset's")
    parser.add_argument("--rounds", type=int, default=3, help="each has a seed of its own")
    arguments = parser.parse_args()
    (job,) = planned_jobs(Grid(methods="major-vote", datasets="music", seeds=1, preset="cpu"))
    data, train = load_prepared(job.data), job.spec.train
    crowd = data.annotations
    assert crowd is not None
    labels = np.full((crowd.num_items, crowd.num_annotators), -1)
    labels[crowd.items, crowd.annotators] = crowd.labels
    shared = {"backbone", "hidden", "layers", "dropout", "batch_size", "optimizer", "lr"}
    settings = {f"train.{name}": value for name, value in train.model_dump(include=shared).items()}

    def ours(method: str, epochs: int, seed: int) -> CrowdClassifier:
        return CrowdClassifier(
            method, epochs=epochs, settings=settings, preset="cpu", device="cpu", random_state=seed
        )

    def theirs(kind: Callable[..., Any], epochs: int, seed: int) -> Any:
        torch.manual_seed(seed)
        network = build_backbone(train, data.train_inputs.shape[1:], crowd.num_classes, torch.device("cpu"))
        options = {"max_epochs": epochs, "batch_size": train.batch_size, "iterator_train__shuffle": True}
        options |= {"optimizer": torch.optim.Adam, "optimizer__fused": True, "lr": train.lr}
        return kind(
            WithFeatures(network.body, network.head),
            neural_net_param_dict=options | {"callbacks": "disable"},
            classes=np.arange(crowd.num_classes),
            missing_label=-1,
            random_state=seed,
        )

    def fit(make: Callable[[int, int], Any], epochs: int, models: list[Any]) -> None:
        models.append(make(epochs, len(models)))
        models[-1].fit(data.train_inputs, labels)

    print(f"{'':24}    fit  test accuracy  against ours")
    for method, peers in PEERS.items():
        makers = {method: partial(ours, method)} | {
            name: partial(theirs, kind) for name, kind in peers.items()
        }
        for make in makers.values():
            fit(make, 1, [])  # Imports and first calls stay off the clock.
        fitted: dict[str, list[Any]] = {name: [] for name in makers}
        epochs = arguments.epochs or train.epochs
        contenders = {name: partial(fit, make, epochs, fitted[name]) for name, make in makers.items()}
        seconds = interleave(contenders, arguments.rounds, uncounted=0)
        for name, models in fitted.items():
            accuracy = np.mean([model.predict(data.test_inputs) == data.test_labels for model in models])
            print(
                f"{name:24} {statistics.median(seconds[name]):4.2f} s {100 * accuracy:12.1f} %"
                f" {ratio(seconds, name, method):11.2f} x",
                flush=True,
            )


if __name__ == "__main__":
    main()
