"""Batches, annotator tables, optimisers and backbones."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from crowdbench.core.settings.presets import preset_settings
from crowdbench.engine.features.scaling import Scaling
from crowdbench.engine.plugins.lineup import PAPER_METHODS
from crowdbench.engine.plugins.registry import method_names
from crowdbench.engine.training.batches import Inputs, TrainingData, crop_and_flip
from support.tiny import random_crowd, start

CPU = torch.device("cpu")
IMAGES = np.random.default_rng(0).integers(256, size=(12, 3, 8, 8), dtype=np.uint8)


@given(st.integers(0, 100), st.integers(1, 14))
def test_batches_hold_every_annotation_once_beside_its_own_input(seed, size):
    crowd, rng = random_crowd(seed, items=13), np.random.default_rng(seed)
    input_rows = rng.permutation(20)[:13]
    batches = list(
        TrainingData(crowd, Inputs(np.arange(20.0)[:, None], CPU), input_rows).batches(
            rng.permutation(13), size
        )
    )
    seen = []
    for batch in batches:
        assert batch.inputs[:, 0].tolist() == input_rows[batch.items.tolist()].tolist()
        assert crowd.labels[batch.indices.tolist()].tolist() == batch.labels.tolist()
        assert len(batch.items) > 1 or size == 1
        seen += torch.stack([batch.items[batch.rows], batch.annotators, batch.labels], 1).tolist()
    assert sorted(seen) == np.stack([crowd.items, crowd.annotators, crowd.labels], 1).tolist()


def test_augmentation_shifts_and_mirrors_each_image():
    torch.manual_seed(0)
    image = torch.arange(64.0).view(1, 1, 8, 8)
    padded = torch.nn.functional.pad(image, (1,) * 4, mode="reflect")[0]
    crops = [padded[:, top : top + 8, left : left + 8] for top in range(3) for left in range(3)]
    allowed = {tuple(view.flatten().tolist()) for crop in crops for view in (crop, crop.flip(2))}
    assert {
        tuple(view.flatten().tolist()) for view in crop_and_flip(image.expand(300, -1, -1, -1))
    } == allowed


def test_scaling_agrees_with_scikit_learn():
    from sklearn.preprocessing import scale

    features = np.random.default_rng(0).normal(5, 3, (50, 3)) * [1, 1e-6, 0] + [0, 0, 0.1]
    np.testing.assert_allclose(
        Scaling.measure(features).apply(features, flat=True), scale(features), atol=1e-5
    )
    scaling = Scaling.measure(IMAGES)
    by_batch = Inputs(IMAGES, CPU, scaling.mean, scaling.std).take(torch.arange(12))
    np.testing.assert_allclose(by_batch.flatten(1), scaling.apply(IMAGES, flat=True), atol=1e-5)
    np.testing.assert_allclose(by_batch.std(dim=(0, 2, 3), correction=0), 1, atol=1e-5)


@pytest.mark.parametrize("name", method_names())
def test_sparse_and_dense_updates_agree_while_every_annotator_is_in_the_batch(float64, name):
    crowd = random_crowd()
    crowd = type(crowd)(crowd.items, crowd.annotators, crowd.labels, 12, 4, 3)
    predictions = []
    for sparse in (False, True):
        training, batch = start(name, crowd, epochs=6, lr=0.05, optimizer="sgd", sparse_updates=sparse)
        for epoch in range(3):
            training.run_epoch(epoch)
        predictions.append(training.method.predict(batch.inputs))
    torch.testing.assert_close(*predictions)


def test_methods_start_from_the_same_network():
    one, two = (start(name, random_crowd())[0].method for name in ("conal", "ccc"))
    torch.testing.assert_close(one.model.state_dict(), two.first.model.state_dict())
    assert not torch.equal(two.first.model.head.weight, two.second.model.head.weight)


@pytest.mark.parametrize("name", PAPER_METHODS)
@pytest.mark.slow
def test_the_seven_step_under_the_paper_preset(name):
    settings = preset_settings("paper", "cifar10")["train"]
    training, _ = start(name, random_crowd(items=6), IMAGES[:6], **settings)
    first = next(parameter for parameter in training.method.parameters() if parameter.ndim == 4)
    before = first.clone()
    training.run_epoch(59)
    assert first.shape == (64, 3, 3, 3)
    assert not torch.equal(first, before)


@pytest.mark.parametrize(
    "settings",
    [
        {"backbone": "timm/resnet10t"},
        {"backbone": "cnn", "precision": "bf16", "augment": True},
        {"backbone": "lenet"},
        {"layers": 0},
    ],
    ids=str,
)
def test_other_backbones_take_corrected_steps_with_float32_losses(settings):
    training, batch = start("ccc", random_crowd(), IMAGES, **settings)
    training.run_epoch(59)
    assert training.method.update(batch).dtype == torch.float32
    assert training.predict(Inputs(IMAGES, CPU, 128, 64)).shape == (12, 3)
