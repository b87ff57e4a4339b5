"""The parts of CCC that the one-step reference does not reach."""

import copy

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from crowdbench import Annotations, AnnotatorTable
from crowdbench_methods.answer_loss import AnswerLoss
from crowdbench_methods.ccc import SMOOTHING
from support.tiny import jitter, random_crowd, start

pytestmark = pytest.mark.usefixtures("float64", "every_layout")
CROWD = random_crowd(items=30)
IMAGES = np.random.default_rng(0).integers(256, size=(30, 1, 8, 8), dtype=np.uint8)


def answer_loss(logits, matrices, batch):
    answers = torch.einsum("kt,ktg->kg", logits.softmax(1)[batch.rows], matrices).softmax(1)
    return -(answers.gather(1, batch.labels[:, None]) + 1e-5).log().mean()


@pytest.mark.parametrize("spread", [1, 30])  # At 30, many answers are less likely than the epsilon.
def test_the_written_out_derivatives_are_autograds(spread):
    _, batch = start("ccc", CROWD)
    torch.manual_seed(0)
    logits, direction = torch.randn(30, 3, requires_grad=True), torch.randn(30, 3)
    table = AnnotatorTable(spread * torch.randn(5, 3, 3))
    value = answer_loss(logits, table.weight[batch.annotators], batch)
    first = torch.autograd.grad(value, [logits, table.weight], create_graph=True)
    (second,) = torch.autograd.grad(first[0], table.weight, direction)
    ours = AnswerLoss(logits, matrices := table.matrices(batch), batch)
    by_annotator = [
        torch.zeros(5, 3, 3).index_add(0, matrices.annotators, gradient)
        for gradient in (ours.matrix_gradient(), ours.mixed_gradient(direction))
    ]
    found = ours.value(), ours.logit_gradient(), *by_annotator
    torch.testing.assert_close(found, (value, *first, second), atol=1e-12, rtol=0)


def build(name="ccc", **config):
    training, batch = start(name, CROWD, config={"warm_up": 0, "meta_size": 6} | config, lr=0.3)
    return jitter(training.method), batch


@pytest.mark.parametrize("name", ["ccc", "ccc-fast"])
def test_the_correction_follows_finite_differences_of_the_meta_loss(name):
    method, batch = build(name)
    learner, meta_inputs, meta_labels = method.first, batch.inputs[:5], torch.tensor([0, 1, 2, 1, 0])
    learner.groups, learner.num_groups = torch.tensor([0, 1, 1, 0, 1]), 2

    def stepped(correction):
        model = copy.deepcopy(learner.model)
        matrices = (learner.confusions.weight.detach() + correction[learner.groups])[batch.annotators]
        answer_loss(model(batch.inputs), matrices, batch).backward()
        torch.optim.SGD(model.parameters(), 0.3).step()
        return model

    body = stepped(torch.zeros(2, 3, 3)).body if name == "ccc" else learner.model.body
    losses = [
        [
            cross_entropy(stepped(sign * nudge.view(2, 3, 3)).head(body(meta_inputs)), meta_labels)
            for sign in (1, -1)
        ]
        for nudge in 1e-5 * torch.eye(18)
    ]
    slope = torch.tensor([(up - down).item() for up, down in losses])
    features = learner.model.body(batch.inputs)
    ours, _ = learner.correction(features, learner.model.head(features), batch, meta_inputs, meta_labels, 0.5)
    torch.testing.assert_close(
        ours.flatten() / ours.abs().max(), -slope / slope.abs().max(), atol=1e-6, rtol=0
    )


@pytest.mark.parametrize("source", ["other", "own"])
def test_meta_sets_hold_the_smallest_losses_among_the_voted_and_are_swapped(source):
    method, batch = build(meta_source=source)
    method.start_epoch(0)
    teachers = [method.second, method.first] if source == "other" else [method.first, method.second]
    for teacher, (items, labels) in zip(teachers, method.meta_sets, strict=True):
        p = teacher.model(batch.inputs).softmax(1)
        for label in range(3):
            voted = sorted(set(CROWD.items[CROWD.labels == label].tolist()), key=lambda item: -p[item, label])
            assert items[labels == label].tolist() == voted[:2]
    assert not torch.equal(method.meta_sets[0][0], method.meta_sets[1][0])


def test_an_item_can_enter_a_meta_set_once_per_vote():
    method, batch = build(meta_source="own", meta_repeats=True, meta_size=24)
    method.start_epoch(0)
    p, (items, labels) = method.first.model(batch.inputs).softmax(1), method.meta_sets[0]
    for label in range(3):
        votes = sorted(CROWD.items[CROWD.labels == label].tolist(), key=lambda item: -p[item, label])
        assert items[labels == label].tolist() == votes[:8]
    assert len(set(zip(items.tolist(), labels.tolist(), strict=True))) < len(items)


@pytest.mark.parametrize(("prior", "sizes"), [("uniform", [10, 10, 3]), ("votes", [22, 6, 1])])
def test_a_meta_set_can_follow_the_classes_shares(prior, sizes):
    labels = np.repeat([0, 1, 2], [74, 20, 3])
    crowd = Annotations(np.arange(97), np.arange(97) % 4, labels, 97, 4, 3)
    method = start("ccc", crowd, config={"warm_up": 0, "meta_size": 30, "meta_prior": prior})[0].method
    method.start_epoch(0)
    assert method.meta_sets[0][1].bincount().tolist() == sizes


def test_at_any_scale_the_warm_up_is_crowd_layers():
    ccc, batch = start("ccc", CROWD, config={"scale": 3})
    plain = start("crowd-layer", CROWD, config={"scale": 3})[0].method
    torch.testing.assert_close(ccc.method.second.confusions.weight, plain.weights.weight)
    torch.testing.assert_close(ccc.method.first.warm_up(batch), plain.loss(batch), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["ccc", "ccc-fast"])
def test_a_start_from_the_votes_keeps_the_correction_on(name):
    training, batch = start(name, CROWD, config={"start": "votes", "scale": 2})
    learner, rates = training.method.first, torch.tensor(CROWD.confusions()) + SMOOTHING
    torch.testing.assert_close(training.method.annotator_confusions(), rates / rates.sum(2, keepdim=True))
    features = learner.model.body(batch.inputs)
    meta = batch.inputs[:3], torch.arange(3)
    correction, _ = learner.correction(features, learner.model.head(features), batch, *meta, 0.5)
    assert correction.abs().max().item() == pytest.approx(0.5 * 2, abs=0.25)


def test_a_class_with_few_candidates_gives_all_it_has():
    method, _ = build(meta_size=3000)
    method.start_epoch(0)
    assert len(method.meta_sets[0][0]) == np.count_nonzero(CROWD.vote_counts())


def test_distillation_passes_each_item_once_through_each_network():
    method, _ = build()
    seen = []
    for learner in (method.first, method.second):
        learner.model.body.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
    method.start_epoch(0)
    assert sum(seen) == 2 * CROWD.num_items < 2 * len(CROWD)


@pytest.mark.parametrize(
    ("config", "groups"), [({"groups": 2}, 2), ({"groups": 30}, 2), ({"grouping": False}, 5)]
)
def test_like_annotators_share_a_group(config, groups):
    method, _ = build(**config)
    method.first.confusions.weight.data = torch.tensor([1.0, 5, 1, 5, 5])[:, None, None] * torch.eye(3)
    method.start_epoch(0)
    found = method.first.groups.tolist()
    assert len(set(found)) == method.first.num_groups == groups
    assert groups == 5 or found[0] == found[2] != found[1] == found[3] == found[4]


def test_warm_up_is_a_sixth_of_the_epochs():
    method = start("ccc", CROWD, epochs=60)[0].method
    method.start_epoch(9)
    assert method.trusted_items() is None
    method.start_epoch(10)
    assert method.trusted_items() is not None


@pytest.mark.parametrize("name", ["ccc", "ccc-fast"])
def test_the_meta_batch_leaves_batch_norm_statistics_alone(name):
    training, batch = start(name, CROWD, IMAGES, {"warm_up": 0}, backbone="cnn")
    method = training.method
    method.start_epoch(0)
    plain = copy.deepcopy(method.first.model)
    plain(batch.inputs)
    method.update(batch)
    torch.testing.assert_close(dict(method.first.model.named_buffers()), dict(plain.named_buffers()))
