"""The kernel ridge against scikit-learn's, and against fitting again without each item."""

import numpy as np
import pytest
import torch
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge as PeerRidge

from crowdbench import Annotations
from crowdbench.core.settings.shared import TrainSettings
from crowdbench.engine.training.batches import Inputs, TrainingData
from crowdbench.engine.training.loop import Training
from crowdbench_methods import kernel_ridge
from crowdbench_methods.kernel_ridge import PENALTIES, Ridge, inverse_temperature
from crowdbench_methods.ridge_votes import RidgeSoftVote, RidgeVote

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(3, size=90)
X = (np.eye(3, 5)[TRUTH] * 2 + RNG.normal(size=(90, 5))).clip(-3, 3).astype(np.float32)
ITEMS = np.repeat(np.arange(90), 3)
LABELS = np.where(RNG.random(270) < 0.7, TRUTH[ITEMS], RNG.integers(3, size=270))
CROWD = Annotations(ITEMS, np.tile(np.arange(3), 90), LABELS, 90, 3, 3)


def trained(method, inputs=X, **config):
    data = TrainingData(CROWD, Inputs(inputs, torch.device("cpu"), np.zeros(5), np.ones(5)), np.arange(90))
    training = Training(method, config, TrainSettings(epochs=1), data, 0)
    training.run_epoch(0)
    return training.method


@pytest.mark.parametrize("penalty", [3, 8])
def test_predictions_and_their_leave_one_out_form_are_scikit_learns(penalty):
    method = trained(RidgeSoftVote, landmarks=30)
    kernel, targets = method.kernel, CROWD.vote_shares()
    features = Nystroem(gamma=1, n_components=30).fit(kernel.landmarks.double().numpy())
    features = features.transform(X.astype(float) * kernel.scales.numpy())
    peer = PeerRidge(PENALTIES[penalty] * features.var(axis=0).sum())

    ridge = Ridge(method.task, kernel)
    weights, offsets = ridge.solve(targets, penalty)
    ours = (kernel(torch.tensor(X)) @ weights + offsets).numpy()
    assert np.allclose(ours, peer.fit(features, targets).predict(features), atol=3e-3)
    without = [
        peer.fit(np.delete(features, item, 0), np.delete(targets, item, 0)).predict(features[[item]])[0]
        for item in range(0, 90, 9)
    ]
    assert np.allclose(ridge.leave_one_out(targets, penalty)[::9], without, atol=3e-3)


def test_the_temperature_of_known_logits_is_found():
    logits = RNG.normal(size=(200, 4))
    targets = torch.tensor(logits).softmax(dim=1).numpy()
    assert inverse_temperature(logits / 7, targets) == pytest.approx(7, rel=0.02)


@pytest.mark.parametrize("method", [RidgeVote, RidgeSoftVote])
def test_the_classes_are_learnt_and_constant_inputs_give_their_proportions(method):
    assert (trained(method).predict(torch.tensor(X)).argmax(dim=1).numpy() == TRUTH).mean() > 0.8
    flat = trained(method, 0 * X).predict(torch.zeros(1, 5))
    assert np.allclose(flat, 1 / 3, atol=0.1)


def test_a_very_large_training_set_gets_fewer_landmarks(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "MOST_CELLS", 90 * 20)
    monkeypatch.setattr(kernel_ridge, "FEWEST_LANDMARKS", 1)
    assert len(trained(RidgeVote).kernel.landmarks) == 20
