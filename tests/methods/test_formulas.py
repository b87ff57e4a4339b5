"""Each method's sparse code against crowd-kit, or against its formula written out densely."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import one_hot

from crowdbench import Annotations
from support.tiny import dense, jitter, random_crowd, start

pytestmark = pytest.mark.usefixtures("float64", "every_layout")
CROWD = random_crowd()
ITEMS, ANNOTATORS, CLASSES = CROWD.num_items, CROWD.num_annotators, CROWD.num_classes
MATRIX = dense(CROWD)


def answers():
    """(items, annotators, classes) one-hot, zeros where unobserved."""
    return one_hot(MATRIX + 1, CLASSES + 1)[:, :, 1:].double()


def shares():
    return answers().sum(1) / answers().sum((1, 2))[:, None]


def confusions_against(beliefs):
    counts = torch.einsum("ic,irk->rck", beliefs, answers())
    return (counts / counts.sum(2, keepdim=True)).nan_to_num()


def mean_log_loss(probabilities):
    return -(answers() * probabilities.log()).sum() / answers().sum()


def build(name, **config):
    training, batch = start(name, CROWD, config=config)
    return jitter(training.method), batch


def assert_same_loss(method, ours, naive):
    """In value, and in the gradient of every parameter."""
    parameters = [parameter for parameter in method.parameters() if parameter.requires_grad]
    torch.testing.assert_close(ours, naive, rtol=0, atol=1e-10)
    gradients = (
        torch.autograd.grad(x, parameters, retain_graph=True, materialize_grads=True) for x in (ours, naive)
    )
    torch.testing.assert_close(*gradients, rtol=1e-8, atol=1e-10)


def test_vote_shares_agree_with_crowd_kit():
    from crowdkit.aggregation import MajorityVote

    frame = pd.DataFrame({"task": CROWD.items, "worker": CROWD.annotators, "label": CROWD.labels})
    theirs = MajorityVote().fit_predict_proba(frame).sort_index().sort_index(axis=1)
    np.testing.assert_allclose(CROWD.vote_shares(), theirs)


@pytest.mark.parametrize("variant", ["MW", "VW", "VB", "VW+B"])
def test_crowd_layer_agrees_with_crowd_kit(variant):
    from crowdkit.learning import CrowdLayer

    method, batch = build("crowd-layer", variant=variant)
    theirs = CrowdLayer(CLASSES, ANNOTATORS, conn_type=variant.lower())
    if variant == "VB":
        method.weights.weight.data.fill_(1)  # Frozen at 1 in this variant, and moved only by the jitter.
    state = {"weight": (method.biases if variant == "VB" else method.weights).weight}
    if variant == "MW":
        state["weight"] = state["weight"].transpose(1, 2)  # crowd-kit's matrices are [given, true].
    if variant == "VW+B":
        state = {"scale": method.weights.weight, "bias": method.biases.weight}
    logits = torch.func.functional_call(
        theirs, state, (method.predict(batch.inputs)[batch.rows], batch.annotators)
    )
    assert_same_loss(method, method.loss(batch), torch.nn.functional.cross_entropy(logits, batch.labels))


def test_major_vote_trains_on_a_most_voted_label_and_breaks_ties_both_ways():
    crowd = random_crowd(items=300)
    counts, votes = crowd.vote_counts(), start("major-vote", crowd)[0].method.votes.numpy()
    assert (counts[np.arange(300), votes] == counts.max(1)).all()
    tied = (counts == counts.max(1, keepdims=True)).sum(1) == 2
    assert 0.35 < (votes == counts.argmax(1))[tied].mean() < 0.65


def doctor_heads(method, batch):
    logits = (
        torch.einsum("ih,rhc->irc", method.body(batch.inputs), method.weights.weight) + method.biases.weight
    )
    return logits.softmax(2)


def test_doctor_net():
    method, batch = build("doctor-net")
    method.head_logits.data.zero_()
    heads = doctor_heads(method, batch)
    assert_same_loss(method, method.loss(method.body(batch.inputs), batch), mean_log_loss(heads))
    torch.testing.assert_close(method.predict(batch.inputs), heads[:, :-1].mean(1))


def test_doctor_net_can_count_each_head_by_its_labels():
    training, batch = start("doctor-net", CROWD, config={"by_workload": True}, lr=0.3)
    training.run_epoch(0)
    weights, heads = (MATRIX >= 0).sum(0) / len(CROWD), doctor_heads(training.method, batch)
    torch.testing.assert_close(
        training.method.predict(batch.inputs), torch.einsum("r,irc->ic", weights, heads)
    )


def test_weighted_doctor_net_learns_from_those_who_did_not_label_the_item():
    method, batch = build("doctor-net", weighted=True)
    heads, weights = doctor_heads(method, batch)[:, :-1].detach(), method.head_logits.softmax(0)
    absent = weights * (MATRIX[:, :-1] < 0)
    judged = absent.sum(1) > 0
    mixture = torch.einsum("ir,irc->ic", absent[judged], heads[judged]) / absent[judged].sum(1, keepdim=True)
    naive = -(shares()[judged] * mixture.log()).sum() / ITEMS
    ours = method.weighting_loss(method.body(batch.inputs).detach(), batch)
    torch.testing.assert_close(*(torch.autograd.grad(loss, method.head_logits) for loss in (ours, naive)))
    torch.testing.assert_close(method.predict(batch.inputs), torch.einsum("r,irc->ic", weights, heads))


@pytest.mark.parametrize("variant", ["A", "B"])
def test_union_net(variant):
    method, batch = build("union-net", variant=variant)
    p, union = method.predict(batch.inputs), answers().flatten(1)
    if variant == "A":
        naive = -(union * (p @ method.transition).softmax(1).log()).sum(1).mean()
    else:
        naive = -(union / union.sum(1, keepdim=True) * (p @ method.transition.softmax(1)).log()).sum(1).mean()
    assert_same_loss(method, method.loss(batch), naive)


def test_union_net_starts_at_the_confusions_against_the_votes():
    blocks = start("union-net", CROWD)[0].method.transition.view(CLASSES, ANNOTATORS, CLASSES).transpose(0, 1)
    torch.testing.assert_close(blocks, (confusions_against(shares()) + 1e-5).log())


def test_max_mig_aggregator():
    training, batch = start("max-mig", CROWD)
    weights = (confusions_against(shares()) + 1e-4).log()
    torch.testing.assert_close(
        training.method.aggregate(batch), torch.einsum("irk,rck->ic", answers(), weights).softmax(1)
    )


def test_max_mig_under_the_prior_of_the_votes():
    method, batch = build("max-mig", prior="votes")
    winners = (shares() == shares().max(1, keepdim=True).values).double()
    prior = (1 + (winners / winners.sum(1, keepdim=True)).sum(0)) / (ITEMS + CLASSES)
    assert prior.max() > 1.2 * prior.min()
    g = (torch.einsum("irk,rck->ic", answers(), method.weights.weight) + prior.log()).softmax(1)
    k = torch.einsum("ic,jc->ij", method.predict(batch.inputs), g / prior)
    naive = -(1 + k.diag().log()).mean() + (k.sum() - k.trace()) / (ITEMS * (ITEMS - 1))
    method.optimizer.minimize = lambda loss: loss
    assert_same_loss(method, method.update(batch), naive)


def test_conal_gate_and_finite_first_gradient():
    training, batch = start("conal", CROWD)
    method = training.method
    v, u = method.embed_item(batch.inputs), method.embed_annotator.weight
    gates = ((v / v.norm(dim=1, keepdim=True)) @ (u / u.norm(dim=1, keepdim=True)).T).sigmoid()
    torch.testing.assert_close(method.gate(batch), gates[MATRIX >= 0])
    method.update(batch)
    assert all(parameter.isfinite().all() for parameter in method.parameters())


def test_agg_net_takes_an_em_step_per_epoch():
    method, batch = build("agg-net", smoothing=1e-3)
    targets, p = shares(), method.predict(batch.inputs).detach()
    for epoch in range(3):
        method.start_epoch(epoch)
        assert_same_loss(
            method, method.loss(batch), -(targets * method.predict(batch.inputs).log()).sum(1).mean()
        )
        likelihood = torch.einsum("irk,rck->irc", answers(), confusions_against(targets) + 1e-3)
        targets = p * likelihood.where(MATRIX[:, :, None] >= 0, 1).prod(1)
        targets /= targets.sum(1, keepdim=True)


def test_dawid_skene_trains_on_the_posteriors():
    from crowdbench import dawid_skene

    method, batch = build("dawid-skene")
    targets = torch.tensor(dawid_skene(CROWD).posteriors)
    assert_same_loss(
        method, method.loss(batch), -(targets * method.predict(batch.inputs).log()).sum(1).mean()
    )


@pytest.mark.parametrize(
    ("name", "penalty"),
    [
        ("trace-reg", lambda p, matrices: 0.01 * sum(matrix.trace() for matrix in matrices) / ANNOTATORS),
        ("geo-crowd-net-f", lambda p, matrices: -1e-3 * (p.T @ p).det().log()),
        (
            "geo-crowd-net-w",
            lambda p, matrices: -1e-3 * sum(matrix @ matrix.T for matrix in matrices).det().log(),
        ),
    ],
)
def test_regularised_confusions(name, penalty):
    method, batch = build(name)
    p, matrices = method.predict(batch.inputs), method.confusion_logits.weight.softmax(2)
    naive = mean_log_loss(torch.einsum("ic,rck->irk", p, matrices)) + penalty(p, matrices)
    assert_same_loss(method, method.loss(batch), naive)


def test_a_singular_volume_is_skipped_with_a_finite_gradient():
    from crowdbench_methods.confusion import log_volume

    rows = torch.tensor([[1.0, 0.0]] * 3, requires_grad=True)
    volume = log_volume(rows)
    assert volume == 0
    assert torch.autograd.grad(volume, rows)[0].eq(0).all()


def test_coin_net():
    method, batch = build("coin-net")
    p, matrices = method.predict(batch.inputs), method.confusion_logits.weight.softmax(2)
    outliers = torch.zeros(ITEMS, ANNOTATORS, CLASSES)
    outliers[MATRIX >= 0] = method.outliers.weight
    outliers = outliers - outliers.mean(2, keepdim=True)
    q = (torch.einsum("ic,rck->irk", p, matrices) + outliers).clip(1e-10, 1)
    sparsity = ((outliers**2).sum((1, 2)) + 1e-10).pow(0.2).mean()
    naive = mean_log_loss(q / q.sum(2, keepdim=True)) - 0.01 * (p.T @ p).det().log() + 0.01 * sparsity
    assert_same_loss(method, method.loss(batch), naive)


@pytest.mark.parametrize("per_item", [True, False])
def test_annot_mix(per_item):
    method, batch = build("annot-mix", hidden=7, per_item=per_item)
    rng = np.random.default_rng(0)
    partners, weights = torch.tensor(rng.permutation(len(CROWD))), torch.tensor(rng.random(len(CROWD)))
    triples = batch.inputs[batch.rows], one_hot(batch.annotators, ANNOTATORS), one_hot(batch.labels, CLASSES)
    naive = 0
    for row, (partner, weight) in enumerate(zip(partners, weights, strict=True)):
        x, who, label = (weight * part[row] + (1 - weight) * part[partner] for part in triples)
        features = method.model.body(x[None])[0]
        both = torch.cat(
            [per_item * method.embed_item(features.detach()), who @ method.embed_annotator.weight]
        )
        matrix = method.confuse(both).view(CLASSES, CLASSES).softmax(1)
        naive -= label @ (method.model.head(features).softmax(0) @ matrix).log() / len(CROWD)
    assert_same_loss(method, method.mixed_loss(batch, partners, weights), naive)


def test_annot_mix_with_its_authors_annotator_network():
    method, batch = build("annot-mix", hidden=7, dropout=0.5, batch_norm=True)
    features, annotators = (
        method.model.body(batch.inputs)[batch.rows],
        method.embed_annotator(batch.annotators),
    )
    weight, bias, scale, shift, output_weight, output_bias = method.confuse.parameters()
    method.train()
    torch.manual_seed(0)
    kept = torch.nn.functional.dropout(torch.cat([method.embed_item(features), annotators], dim=1), 0.5)
    hidden = kept @ weight.T + bias
    hidden = (hidden - hidden.mean(0)) / (hidden.var(0, correction=0) + 1e-5).sqrt() * scale + shift
    naive = (hidden.relu() @ output_weight.T + output_bias).view(-1, CLASSES, CLASSES).softmax(2)
    torch.manual_seed(0)
    torch.testing.assert_close(method.output.matrices(method.hidden(features, annotators)), naive)


@pytest.mark.parametrize(("name", "accuracy"), [("annot-mix", 0.9), ("madl", 0.8)])
def test_annotator_networks_start_from_their_papers_accuracy(name, accuracy):
    *_, bias = start(name, CROWD)[0].method.confuse.parameters()
    assert bias.view(CLASSES, CLASSES).softmax(1).diagonal().tolist() == pytest.approx([accuracy] * CLASSES)


def test_soft_vote():
    method, batch = build("soft-vote")
    naive = -(shares() * method.predict(batch.inputs).log()).sum(1).mean()
    assert_same_loss(method, method.loss(batch), naive)


def test_vote_mixup():
    method, batch = build("vote-mixup", alpha=2)
    assert torch.equal(method.votes, start("major-vote", CROWD)[0].method.votes)
    method.task.rng = np.random.default_rng(0)
    weights = torch.tensor(np.random.default_rng(0).beta(2, 2, ITEMS))
    partners = torch.randperm(ITEMS, generator=torch.Generator().manual_seed(0))
    mixing = weights.diag() + (1 - weights)[:, None] * one_hot(partners, ITEMS)
    targets = mixing @ one_hot(method.votes, CLASSES).double()
    naive = -(targets * method.predict(mixing @ batch.inputs).log()).sum(1).mean()
    torch.manual_seed(0)
    assert_same_loss(method, method.loss(batch), naive)


def madl_embeddings(method):
    return torch.eye(method.task.num_annotators) @ method.embed_annotator.weight + method.annotator_bias


def madl_weights(method, gamma):
    a = madl_embeddings(method).detach()
    inverse = 1 / torch.exp(-gamma * ((a[:, None] - a[None]) ** 2).sum(2)).sum(1)
    return inverse / inverse.mean()


@pytest.mark.parametrize("per_item", [True, False])
def test_madl(per_item):
    method, batch = build("madl", embedding_size=4, gamma=0.7, per_item=per_item)
    widen, first_norm, _, narrow, second_norm = method.residual

    def normed(values, norm):
        return (values - values.mean(0)) / (
            values.var(0, correction=0) + 1e-5
        ).sqrt() * norm.weight + norm.bias

    h = method.model.body(batch.inputs)
    a, u = torch.broadcast_tensors(madl_embeddings(method)[None], per_item * method.embed_item(h)[:, None])
    o = torch.einsum("irm,kmn,irn->irk", a + u, method.quadratic_forms, a + u)
    t = torch.zeros_like(a)
    observed = torch.cat([a, u, o], 2)[MATRIX >= 0]
    t[MATRIX >= 0] = normed(narrow(normed(widen(observed), first_norm).relu()), second_norm)
    matrices = method.confuse((t + a).relu()).view(ITEMS, ANNOTATORS, CLASSES, CLASSES).softmax(3)
    q = torch.einsum("ic,irck->irk", method.model.head(h).softmax(1), matrices)
    naive = -(madl_weights(method, 0.7)[:, None] * answers() * q.log()).sum() / len(CROWD)
    assert_same_loss(method, method.loss(batch), naive)


def test_madl_weighs_a_large_crowd_in_pieces_and_only_every_few_steps():
    crowd = Annotations(CROWD.items, CROWD.annotators, CROWD.labels, ITEMS, 2100, CLASSES)
    training, batch = start("madl", crowd, config={"embedding_size": 1})
    method = jitter(training.method)
    first = madl_weights(method, 1)
    for _ in range(2):
        method.update(batch)
        torch.testing.assert_close(method.weights, first)
    method.start_epoch(1)
    method.loss(batch)
    torch.testing.assert_close(method.weights, madl_weights(method, 1))
    assert not torch.allclose(method.weights, first)


def test_madl_steps_on_a_batch_with_one_annotation():
    training, batch = start("madl", CROWD.select(np.flatnonzero(CROWD.labels_per_item() == 1)[:1]))
    assert len(batch.labels) == 1
    assert training.method.update(batch).isfinite()


def test_crowd_ar():
    method, batch = build("crowd-ar", answer_weight=0.7)
    h, (inner, _, outer, _) = method.model.body(batch.inputs), method.difficulty
    p, d = method.model.head(h).softmax(1), outer(inner(h.detach()).sigmoid()).sigmoid()
    margins = (method.expertise.weight.sigmoid()[None] - d[:, None]) * p[:, None]
    rho = (margins @ method.reliability.weight[0] + method.reliability.bias).sigmoid()
    t = rho[:, :, None] * answers() + (1 - rho[:, :, None]) / CLASSES
    answer = -(t * torch.einsum("ic,rck->irk", p, method.confusions.weight).softmax(2).log()).sum(2)
    reliability = -torch.where(p.argmax(1, keepdim=True) == MATRIX, rho, 1 - rho).log()
    assert_same_loss(method, method.loss(batch), (0.7 * answer + 0.3 * reliability)[MATRIX >= 0].mean())


def test_crowd_ar_clips_its_reliability_weights_after_a_step():
    method, batch = build("crowd-ar")
    method.reliability.weight.data = torch.tensor([[-1.0, 1.0, -2.0]])
    method.update(batch)
    assert method.reliability.weight.tolist() == [[0, pytest.approx(1, abs=0.01), 0]]


def test_crowd_layer_x2_averages_crowd_layer_with_a_differently_started_one():
    (one, batch), (two, _) = start("crowd-layer", CROWD), start("crowd-layer-x2", CROWD)
    one.run_epoch(0), two.run_epoch(0)
    first, second = one.method.predict(batch.inputs), two.method.second.predict(batch.inputs)
    assert not torch.allclose(first, second)
    torch.testing.assert_close(two.method.predict(batch.inputs), (first + second) / 2)


def test_with_many_classes_coin_nets_outliers_move_only_in_their_batch():
    training, _ = start("coin-net", random_crowd(classes=12), batch_size=6)
    first, second = training.batches(0)
    training.method.update(first)
    before = training.method.outliers.weight.detach().clone()
    training.method.update(second)
    moved = (training.method.outliers.weight != before).any(dim=1)
    assert moved.nonzero()[:, 0].tolist() == sorted(second.indices.tolist())
