"""The shipped methods against outputs of their authors' programs."""

import json

import numpy as np
import pytest
import torch
from torch import nn

from crowdbench import Annotations
from crowdbench_methods.max_mig import information_loss
from support.paths import FIXTURES
from support.tiny import start

pytestmark = pytest.mark.usefixtures("float64", "every_layout")
REFERENCE = json.loads((FIXTURES / "one_step.json").read_text())
CROWD = Annotations(*np.array(REFERENCE["annotations"]).T, 6, 5, 3)


def assert_matches(ours, theirs):
    np.testing.assert_allclose(ours.detach().numpy(), theirs, rtol=0, atol=1e-9)


def assign(parameter, values):
    parameter.data = torch.tensor(values)


@pytest.fixture(params=[False, True], ids=["dense", "sparse"])
def ccc(request):
    given = REFERENCE["ccc"]["inputs"]
    settings = {
        "hidden": 5,
        "optimizer": "sgd",
        "lr": given["lr"],
        "momentum": 0,
        "sparse_updates": request.param,
    }
    training, batch = start("ccc", CROWD, np.array(given["x"]), **settings)
    learner = training.method.first
    learner.model.body[2] = nn.Tanh()
    layer, head = learner.model.body[1], learner.model.head
    parameters = {"W1": layer.weight, "b1": layer.bias, "W2": head.weight, "b2": head.bias}
    parameters["T"] = learner.confusions.weight
    for name, parameter in parameters.items():
        assign(parameter, given[name])
    learner.groups, learner.num_groups = torch.tensor(given["groups"]), 2
    return (
        learner,
        batch,
        (torch.tensor(given["meta_x"]), torch.tensor(given["meta_y"]), given["rate"]),
        parameters,
    )


def test_ccc_warm_up_loss(ccc):
    learner, batch, _, _ = ccc
    assert_matches(learner.warm_up(batch), REFERENCE["ccc"]["expected"]["warm_up_loss"])


def test_ccc_correction(ccc):
    learner, batch, meta, _ = ccc
    features = learner.model.body(batch.inputs)
    correction, meta_loss = learner.correction(features, learner.model.head(features), batch, *meta)
    assert_matches(meta_loss, REFERENCE["ccc"]["expected"]["meta_loss"])
    assert_matches(correction, REFERENCE["ccc"]["expected"]["V"])


def test_ccc_corrected_step(ccc):
    learner, batch, meta, parameters = ccc
    expected = REFERENCE["ccc"]["expected"]
    assert_matches(learner.corrected_step(batch, *meta), expected["corrected_loss"])
    for name, parameter in parameters.items():
        assert_matches(parameter, expected["after_step"][name])


def test_max_mig_loss():
    given = REFERENCE["max_mig"]["inputs"]
    loss = information_loss(torch.tensor(given["p"]), torch.tensor(given["g"]))
    assert_matches(loss, REFERENCE["max_mig"]["expected"]["loss"])


def test_conal_loss():
    given = REFERENCE["conal"]["inputs"]
    training, batch = start("conal", CROWD, np.log(given["p"]), {"separation": given["lambda"]})
    method = training.method
    method.model = nn.Identity()
    gates = {
        (row, who): gate
        for (row, who, _), gate in zip(REFERENCE["annotations"], given["gate_per_annotation"], strict=True)
    }
    method.gate = lambda _: torch.tensor(
        [gates[pair] for pair in zip(CROWD.items, CROWD.annotators, strict=True)]
    )
    assign(method.own.weight, given["W"])
    assign(method.common, given["W_common"])
    assert_matches(method.loss(batch), REFERENCE["conal"]["expected"]["loss"])
