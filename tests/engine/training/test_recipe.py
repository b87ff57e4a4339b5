"""The MLP's widths and batch norm, weight averaging, and the limits on sizes."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.optim.swa_utils import AveragedModel, update_bn

from crowdbench import CrowdClassifier, Grid, InputError
from crowdbench.benchmark.runs.runner import plan_grid
from crowdbench.core.settings.shared import TrainSettings, parse_settings
from support.tiny import assert_resumes, dense, random_crowd, start

RECIPE = {
    **{"hidden": [6, 5], "batch_norm": True, "dropout": 0.2, "optimizer": "radam", "schedule": "cosine"},
    **{"warm_up": 0.5, "average": 0.75, "annotator_optimizer": "adamw", "annotator_weight_decay": 0.1},
}


def identity(**settings):
    chosen = {f"train.{name}": value for name, value in settings.items()}
    (run,) = plan_grid(Grid(methods="major-vote", cases="IND-I", seeds=1, preset="cpu", settings=chosen))
    return run.spec.id


def test_equal_networks_have_one_identity():
    assert identity(hidden=[64, 64]) == identity(hidden=64, layers=2) == identity(hidden="64,64", layers=2)
    assert identity(hidden=[256]) == identity()
    assert identity(layers=0, batch_norm=True) == identity(layers=0)
    assert identity(hidden=[64, 32]) == identity(hidden=[64, 32], layers=2) != identity(hidden=[32, 64])


def test_a_list_of_the_presets_width_still_shows_as_a_change():
    (run,) = plan_grid(
        Grid(methods="ccc", cases="IND-I", seeds=1, preset="cpu", settings={"train.hidden": [256] * 2})
    )
    assert run.spec.display.changed == {"train.layers": 2}


def test_the_mlp_has_the_listed_widths():
    body = start("major-vote", random_crowd(), hidden=[7, 5], batch_norm=True)[0].method.model.body
    assert [layer.out_features for layer in body if isinstance(layer, torch.nn.Linear)] == [7, 5]
    assert [layer.num_features for layer in body if isinstance(layer, torch.nn.BatchNorm1d)] == [7, 5]


@pytest.mark.parametrize(
    "settings",
    [{"hidden": [8, 4], "layers": 3}, {"hidden": [8, 0]}, {"hidden": "wide"}, {"hidden": 10**6, "layers": 2}],
    ids=str,
)
def test_impossible_widths_are_named(settings):
    with pytest.raises(InputError, match=r"train\.hidden"):
        parse_settings(TrainSettings, settings, "train")


@pytest.mark.parametrize(
    "name",
    [
        "train.hidden",
        "train.layers",
        "train.epochs",
        "train.batch_size",
        "data.image_size",
        "crowd.annotators",
    ],
)
def test_a_huge_size_is_refused_in_planning(name):
    with pytest.raises(InputError, match=name):
        plan_grid(Grid(methods="major-vote", preset="cpu", settings={name: 10**20}))


def test_parameters_beyond_the_memory_are_refused_before_they_are_made():
    with pytest.raises(InputError, match=r"Lower train\.hidden"):
        start("major-vote", random_crowd(), np.zeros((12, 10**5), np.float32), hidden=10**7)
    with pytest.raises(InputError, match="fewer annotators"):
        start("major-vote", random_crowd())[0].task.new_annotator_table(torch.eye(1000).expand(10**7, -1, -1))


@pytest.mark.parametrize("name", ["major-vote", "ccc"])
def test_batch_norm_trains_on_batches_of_one(name):
    training, _ = start(name, random_crowd(), batch_norm=True, batch_size=1)
    assert np.isfinite(training.run_epoch(59))


def test_cccs_virtual_step_leaves_the_real_statistics():
    training, batch = start("ccc", random_crowd(), batch_norm=True)
    training.method.start_epoch(59)
    twin = deepcopy(training.method.first.model)
    twin(batch.inputs)
    training.method.update(batch)
    torch.testing.assert_close(dict(training.method.first.model.named_buffers()), dict(twin.named_buffers()))


def test_the_average_is_torchs_and_training_never_sees_it(float64):
    settings = {"hidden": [6, 5], "batch_norm": True, "epochs": 25, "lr": 0.05, "batch_size": 4}
    (plain, batch), (averaged, _) = (
        start("crowd-layer", random_crowd(), average=a, **settings) for a in (0, 0.28)
    )
    reference = AveragedModel(plain.method.model)
    for epoch in range(25):
        assert plain.run_epoch(epoch) == averaged.run_epoch(epoch)
        predicted = averaged.predict(averaged._data.inputs)
        if epoch < 18:
            np.testing.assert_array_equal(predicted, plain.predict(plain._data.inputs))
        else:
            reference.update_parameters(plain.method.model)
            update_bn([batch.inputs], reference)
            np.testing.assert_allclose(predicted, reference.eval()(batch.inputs).softmax(dim=1).detach())
    torch.testing.assert_close(averaged.method.state_dict(), plain.method.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("name", ["ccc", "crowdlab", "major-vote"])
def test_a_method_resumes_under_the_whole_recipe(tmp_path, name):
    assert_resumes(tmp_path, name, epochs=4, batch_size=6, **RECIPE)


def test_a_saved_model_holds_the_average(tmp_path):
    inputs, labels = np.random.default_rng(0).normal(size=(12, 4)), dense(random_crowd()).numpy()

    def fitted(average):
        settings = {
            f"train.{name}": value for name, value in (RECIPE | {"average": average, "lr": 0.1}).items()
        }
        return CrowdClassifier("crowdlab", epochs=6, settings=settings).fit(inputs, labels)

    fitted(0.75).save(tmp_path / "model")  # Fitting checks that the kept weights predict as the training did.
    loaded = CrowdClassifier.load(tmp_path / "model").predict_proba(inputs)
    assert np.abs(loaded - fitted(0).predict_proba(inputs)).max() > 0.01
