"""The small simulated problems that methods are checked on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.crowds.simulation.simulate import simulate
from crowdbench.core.settings.shared import DataSettings, Group
from crowdbench.core.util.seeds import stream
from crowdbench.engine.features.dataset import Dataset, DatasetSource
from crowdbench.engine.features.kinds import KindName
from crowdbench.engine.features.prepare import item_signatures

FEATURES = 20
IMAGE_SHAPE = (3, 8, 8)
TEST_ITEMS = 200
UNLABELLED_ITEMS = 13


@dataclass(frozen=True, eq=False)
class Problem(DatasetSource):
    """Well-separated clusters. Their crowd is drawn first and handed over as a real one, so that the
    true labels can change while the crowd stays."""

    items: int = 40
    classes: int = 4
    error: float = 0.3
    epochs: int = 2
    """Unless the user sets `train.epochs`."""
    usual: Mapping[str, Any] = field(default_factory=dict)
    """Further `train` settings, unless the user sets them."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The `train` settings that make this problem what it is, whatever the user sets."""
    alter: Callable[[Dataset], Dataset] = lambda dataset: dataset
    input_kind: KindName = "features"
    real_crowd: bool = True

    def identity(self) -> str:
        return "check"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        rng, images = stream(0, "check", "inputs"), self.input_kind == "images"
        truth = rng.permutation(self.items + TEST_ITEMS) % self.classes
        shape = IMAGE_SHAPE if images else (FEATURES,)
        centres = 2 * rng.normal(size=(self.classes, *shape))

        def draw(classes: Ints) -> NDArray[Any]:
            values: NDArray[Any] = centres[classes] + rng.normal(size=(len(classes), *shape))
            return (128 + 20 * values).clip(0, 255).astype(np.uint8) if images else values

        inputs = draw(truth)
        train, test = slice(self.items), slice(self.items, None)
        crowd = simulate(
            truth[train],
            self.classes,
            [Group(kind="sym", error=self.error)],
            signatures=item_signatures(inputs[train]),
            # Unlike every other size here, so that a mix-up of axes cannot go unnoticed.
            num_annotators=11,
            labels_per_item=3,
            imbalance=0,
            seed=0,
        )
        dataset = Dataset(
            class_names=tuple(map(str, range(self.classes))),
            train_inputs=inputs[train],
            train_labels=truth[train],
            annotations=crowd,
            test_inputs=inputs[test],
            test_labels=truth[test],
            unlabelled_inputs=draw(rng.integers(self.classes, size=UNLABELLED_ITEMS)),
        )
        return self.alter(dataset)


def _crowd(dataset: Dataset) -> Annotations:
    assert dataset.annotations is not None
    return dataset.annotations


def _idle_annotators(dataset: Dataset) -> Dataset:
    """The first and the last annotator give no label, and the second gives one."""
    crowd = _crowd(dataset)
    annotators = crowd.annotators + 2
    annotators[0] = 1
    return replace(
        dataset, annotations=replace(crowd, annotators=annotators, num_annotators=crowd.num_annotators + 3)
    )


def _unvoted_class(dataset: Dataset) -> Dataset:
    """The last class, which a count of the labels seen would miss."""
    crowd = _crowd(dataset)
    return replace(dataset, annotations=replace(crowd, labels=crowd.labels % (crowd.num_classes - 1)))


def _uneven_labels(dataset: Dataset) -> Dataset:
    """Items keep one, two or three labels in turn."""
    crowd = _crowd(dataset)
    kept = np.arange(len(crowd)) % 3 <= crowd.items % 3
    columns = {name: getattr(crowd, name)[kept] for name in ("items", "annotators", "labels")}
    return replace(dataset, annotations=replace(crowd, **columns))


def _scrambled(dataset: Dataset) -> Dataset:
    assert dataset.train_labels is not None and dataset.test_labels is not None
    rng = stream(0, "check", "scrambling")
    return replace(
        dataset,
        train_labels=rng.permutation(dataset.train_labels),
        test_labels=rng.permutation(dataset.test_labels),
    )


# Nine epochs put two before the end of a warm-up that lasts a sixth of training.
PLAIN = Problem(epochs=9)
BRIEF = Problem()
EASY = Problem(items=400, classes=10, error=0.15, epochs=20)
# Annotators' matrices that move quickly lose in ten epochs the classes that a longer run would lose.
MANY_CLASSES = Problem(
    items=800, classes=80, error=0.15, epochs=10, usual={"batch_norm": True, "lr": 1e-2, "annotator_lr": 3e-2}
)
HELD_OUT = Problem(items=80, epochs=3, fixed={"holdout": 0.2})
SCRAMBLED = replace(HELD_OUT, alter=_scrambled)
SINGLE_ITEMS = Problem(items=9, fixed={"batch_size": 1}, alter=_uneven_labels)
IDLE_ANNOTATORS = Problem(alter=_idle_annotators)
UNVOTED_CLASS = Problem(alter=_unvoted_class)
ALL_LABELLED = Problem(alter=lambda dataset: replace(dataset, unlabelled_inputs=None))
TWO_CLASSES = Problem(classes=2)
RECIPE = Problem(fixed={"hidden": (16, 12), "layers": 2, "batch_norm": True, "warm_up": 0.5, "average": 1.0})
IMAGES = Problem(items=16, input_kind="images", fixed={"backbone": "cnn", "augment": True, "batch_size": 8})
SPARSE_UPDATES = Problem(items=12, fixed={"sparse_updates": True, "batch_size": 4}, alter=_idle_annotators)
