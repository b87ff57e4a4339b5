"""The kernel ridge against scikit-learn's, and against fitting again without each item."""

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge as PeerRidge

from crowdbench import Annotations, find_consensus
from crowdbench.core.settings.shared import TrainSettings
from crowdbench.engine.training.batches import Inputs, TrainingData
from crowdbench.engine.training.loop import Training
from crowdbench_methods import kernel_ridge
from crowdbench_methods.kernel_ridge import PENALTIES, Ridge, inverse_temperature
from crowdbench_methods.ridge_consensus import RidgeConsensus, calibrate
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
    features = features.transform(X.astype(float) * kernel.scale.numpy())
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


def test_calibration_finds_a_known_factor_and_offsets():
    logits, shift = RNG.normal(size=(3000, 3)), np.array([1.0, 0.0, -1.0])
    factor, offsets = calibrate(logits / 5, softmax(logits + shift, axis=1))
    assert factor == pytest.approx(5, rel=0.02) and np.allclose(offsets, shift, atol=0.02)
    assert calibrate(-logits, softmax(logits, axis=1))[0] == 0


def test_the_inputs_correct_the_consensus_and_noise_does_not_harm_it():
    start = find_consensus(CROWD).probabilities()

    def accuracy(inputs):
        method = trained(RidgeConsensus, inputs)
        return (method.infer_classes(Ridge(method.task, method.kernel), start).argmax(axis=1) == TRUTH).mean()

    alone = (start.argmax(axis=1) == TRUTH).mean()
    assert accuracy(X) > alone + 0.03
    assert accuracy(np.random.default_rng(1).normal(size=X.shape).astype(np.float32)) > alone - 0.04


def test_balance_moves_the_log_odds_toward_equal_classes():
    logits = {
        balance: trained(RidgeConsensus, balance=balance, annotator_model=False)
        .predict(torch.tensor(X))
        .log()
        for balance in (0, 1)
    }
    shift = (logits[1] - logits[0]).numpy()
    shift -= shift.mean(axis=1, keepdims=True)
    prior = np.log(CROWD.vote_shares().mean(axis=0))
    assert np.allclose(shift, prior.mean() - prior, atol=0.02) and np.ptp(prior) > 0.1


def test_the_stored_runs_still_hold():
    """The method calls the default consensus. If that changes these numbers, raise the method's version."""
    assert np.allclose(
        trained(RidgeConsensus).predict(torch.tensor(X[:2])),
        [[0.2117, 0.1729, 0.6154], [0.2615, 0.5293, 0.2092]],
        atol=2e-3,
    )


def test_a_model_holds_no_training_item():
    kernel = trained(RidgeVote).kernel
    assert torch.cdist(kernel.landmarks / kernel.scale, torch.tensor(X)).min() > 0.05
