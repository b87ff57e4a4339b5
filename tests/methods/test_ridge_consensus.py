"""RidgeConsensus's parts against brute force and scikit-learn, and what it promises as a whole."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge as PeerRidge

from crowdbench import Annotations, dawid_skene
from crowdbench_methods import kernel_ridge
from crowdbench_methods.kernel_ridge import PENALTIES, Kernel, Ridge, describe
from crowdbench_methods.ridge_consensus import STRENGTHS, TYPICAL_LABELS, Annotators, calibrate, class_shares
from support.tiny import random_crowd, start


def simulate(shares, items, features, separation, accuracy=0.7):
    """The truth, Gaussian classes, and two labels an item from ten annotators."""
    rng, classes = np.random.default_rng(0), len(shares)
    truth = rng.choice(classes, items, p=shares)
    inputs = rng.normal(size=(items, features)) + separation * np.eye(classes, features)[truth]
    rows, who = np.arange(items).repeat(2), rng.random((items, 10)).argsort()[:, :2].ravel()
    slips = rng.integers(1, classes, len(rows)) * (rng.random(len(rows)) > accuracy)
    crowd = Annotations(rows, who, (truth[rows] + slips) % classes, items, 10, classes)
    return truth, (inputs - inputs.mean(0)) / inputs.std(0), crowd


def fitted_ridge(crowd, inputs, landmarks):
    task, beliefs = start("major-vote", crowd, inputs)[0].task, crowd.vote_shares()
    kernel = Kernel(task, landmarks)
    kernel.fit(task, beliefs)
    return kernel, Ridge(task, kernel), beliefs


def inferred(crowd, inputs, **config):
    method = start("ridge-consensus", crowd, inputs, config)[0].method
    method.start_epoch(0)
    return method


@pytest.mark.parametrize("landmarks", [12, 100])
def test_the_ridge_matches_scikit_learn_refitted_without_each_item(float64, monkeypatch, landmarks):
    monkeypatch.setattr(kernel_ridge, "JITTER", 1e-12)
    _, inputs, crowd = simulate([0.5, 0.3, 0.2], 30, 5, 2)
    kernel, ridge, beliefs = fitted_ridge(crowd, inputs, landmarks)
    new = torch.tensor(np.random.default_rng(1).normal(size=(7, 5)))
    peer = Nystroem(gamma=1, n_components=len(kernel.landmarks), random_state=0).fit(kernel.landmarks.numpy())
    seen, unseen = (
        peer.transform((describe(x) * kernel.scales).numpy()) for x in (torch.tensor(inputs), new)
    )
    unit, centred, targets = seen.var(0).sum(), seen - seen.mean(0), beliefs - beliefs.mean(0)

    def left_out(item, penalty):
        others = np.arange(30) != item
        model = PeerRidge(penalty * unit, fit_intercept=False).fit(centred[others], targets[others])
        return model.predict(centred[[item]])[0]

    brute = {penalty: np.array([left_out(item, penalty) for item in range(30)]) for penalty in PENALTIES}
    for penalty, expected in brute.items():
        np.testing.assert_allclose(ridge.leave_one_out(beliefs, penalty), expected, atol=1e-7)
    assert ridge.best_penalty(beliefs) == min(brute, key=lambda one: ((brute[one] - targets) ** 2).sum())
    weights, offsets = ridge.solve(beliefs, 0.5)
    expected = PeerRidge(0.5 * unit).fit(seen, beliefs).predict(unseen)
    np.testing.assert_allclose(kernel(new) @ weights + offsets, expected, atol=1e-7)


def test_stretching_many_useless_features_does_not_leak_an_items_own_belief():
    _, inputs, crowd = simulate([0.5, 0.5], 300, 1000, 0)
    _, ridge, beliefs = fitted_ridge(crowd, inputs, 300)
    assert abs(np.corrcoef(ridge.leave_one_out(beliefs, 1)[:, 0], beliefs[:, 0])[0, 1]) < 0.2


def test_each_label_is_judged_by_confusions_counted_without_it():
    crowd = random_crowd()
    beliefs = np.random.default_rng(0).dirichlet(np.ones(3), crowd.num_items)
    annotators = Annotators(crowd, beliefs)
    typical, hits = annotators.typical.T, TYPICAL_LABELS * annotators.accuracy
    expected = np.zeros((len(STRENGTHS), *beliefs.shape))
    for k, (item, who, given) in enumerate(zip(crowd.items, crowd.annotators, crowd.labels, strict=True)):
        others = (crowd.annotators == who) & (np.arange(len(crowd)) != k)
        counts = beliefs[crowd.items[others]].T @ np.eye(3)[crowd.labels[others]]
        total = others.sum() + TYPICAL_LABELS
        right, usual = counts.trace() + hits, counts.sum(1) @ typical.diagonal() + hits
        prior = typical * np.where(np.eye(3), right / (total - right) / (usual / (total - usual)), 1)
        for place, strength in enumerate(STRENGTHS):
            rates = counts + strength * prior / prior.sum(1, keepdims=True)
            expected[place, item] += np.log(rates[:, given] / rates.sum(1))
    np.testing.assert_allclose(annotators.evidence(beliefs), expected)


def test_calibration_finds_the_factor_with_the_least_cross_entropy():
    rng = np.random.default_rng(0)
    predictions = 0.2 * rng.normal(size=(200, 4))
    beliefs = softmax(20 * predictions + rng.normal(size=(200, 4)), axis=1)
    best = minimize_scalar(lambda factor: -(beliefs * log_softmax(factor * predictions, axis=1)).sum())
    assert calibrate(predictions, beliefs) == pytest.approx(best.x, rel=1e-4)


@pytest.mark.parametrize(
    ("sizes", "evening", "expected"),
    [
        ([110, 100, 100, 100, 90], 1, [0.2] * 5),
        ([110, 100, 100, 100, 90], 0, [0.22, 0.2, 0.2, 0.2, 0.18]),
        ([110, 100, 90], 1, [0.366, 0.333, 0.3]),
        ([900, 40, 30, 20, 10], 1, [0.9, 0.04, 0.03, 0.02, 0.01]),
    ],
)
def test_shares_are_evened_only_where_the_crowds_errors_could_explain_them(sizes, evening, expected):
    truth = np.arange(len(sizes)).repeat(sizes)
    items = np.arange(len(truth))
    crowd = Annotations(items, 0 * items, (truth + (items % 4 == 0)) % len(sizes), len(items), 1, len(sizes))
    shares = class_shares(crowd, np.eye(len(sizes))[truth], evening)
    np.testing.assert_allclose(shares, expected, rtol=0.01, atol=0.003)


@pytest.mark.parametrize("shares", [[0.25] * 4, [0.85, 0.15]])
@pytest.mark.parametrize(("separation", "gain"), [(3, 0.1), (0, -0.02)])
def test_telling_inputs_improve_on_dawid_skene_and_useless_ones_do_no_harm(shares, separation, gain):
    truth, inputs, crowd = simulate(shares, 500, 8, separation, accuracy=0.75 - len(shares) / 40)
    ours, theirs = inferred(crowd, inputs).targets.numpy(), dawid_skene(crowd).posteriors
    assert (ours.argmax(1) == truth).mean() > (theirs.argmax(1) == truth).mean() + gain


def test_the_prediction_blends_the_network_with_a_ridge_of_bounded_size():
    truth, inputs, crowd = simulate([0.5, 0.5], 200, 4, 4)
    methods = [inferred(crowd, inputs, ridge_weight=one, landmarks=20).eval() for one in (0, 1, 0.7)]
    network, ridge, blend = (method.predict(torch.tensor(inputs).float()) for method in methods)
    torch.testing.assert_close(blend, 0.3 * network + 0.7 * ridge)
    assert (ridge.argmax(1).numpy() == truth).mean() > 0.95
    assert methods[2].state_dict()["kernel.landmarks"].shape == (20, 4)
    assert "kernel.landmarks" not in methods[0].state_dict()


def test_on_raw_images_the_network_predicts_alone_and_no_image_is_kept():
    images = np.random.default_rng(0).integers(256, size=(12, 3, 12, 12), dtype=np.uint8)
    training, batch = start("ridge-consensus", random_crowd(), images, backbone="resnet18")
    training.run_epoch(0)
    method = training.method.eval()
    assert torch.equal(method.predict(batch.inputs), method.model(batch.inputs).softmax(1))
    assert {name.split(".")[0] for name in method.state_dict()} == {"model", "targets"}


@pytest.mark.parametrize("items", [1, 40])
def test_inputs_that_are_all_alike_give_the_commonest_class(items):
    rows = np.arange(items)
    crowd = Annotations(rows, rows % 3, (rows % 4 < 3).astype(int), items, 3, 2)
    method = inferred(crowd, np.zeros((items, 4)), ridge_weight=1).eval()
    assert method.predict(torch.zeros(1, 4))[0, 1] > 0.7
