"""What the built-in methods declare besides their training: confusions, citations, ranges and optimisers."""

import re

import numpy as np
import pytest
import torch

from crowdbench import Annotations, Grid
from crowdbench.benchmark.runs.runner import plan_grid
from crowdbench.engine.plugins.registry import load_method, method_names
from crowdbench_methods.confusion import average_over_items
from support.tiny import jitter, random_crowd, start

BUILT_IN = [
    name for name in method_names() if load_method(name).cls.__module__.startswith("crowdbench_methods")
]
WITHOUT_PAPER = ["major-vote", "soft-vote", "true-labels", "ridge-vote", "ridge-soft-vote", "ridge-consensus"]
LATER = ["trace-reg", "geo-crowd-net-f", "geo-crowd-net-w", "coin-net", "annot-mix", "madl", "crowd-ar"]
TABLES = [
    "crowd-layer",
    "crowd-layer-x2",
    "max-mig",
    "conal",
    "union-net",
    "ccc",
    "agg-net",
    "trace-reg",
    "crowd-ar",
]
ANNOTATOR_RATES = dict.fromkeys(TABLES, 0.1) | {"annot-mix": 3e-3, "madl": 0.03}


@pytest.mark.parametrize("name", ANNOTATOR_RATES)
def test_confusions_are_true_by_given(name):
    """Annotators 0 to 2 are always right, 3 always gives the next class, and 4 gives no label."""
    truth, (items, annotators) = np.arange(30) % 3, np.ones((30, 4)).nonzero()
    crowd = Annotations(items, annotators, (truth[items] + (annotators == 3)) % 3, 30, 5, 3)
    training, _ = start(
        name,
        crowd,
        3 * np.eye(3)[truth],
        hidden=16,
        batch_size=10,
        lr=0.03,
        annotator_lr=ANNOTATOR_RATES[name],
    )
    for epoch in range(30):
        training.run_epoch(epoch)
    with torch.no_grad():
        confusions = training.method.annotator_confusions()
    torch.testing.assert_close(confusions.sum(2), torch.ones(5, 3))
    assert confusions[:4].argmax(2).tolist() == 3 * [[0, 1, 2]] + [[1, 2, 0]]


def test_confusions_that_differ_by_item_are_averaged_by_the_items_classes(float64):
    crowd = random_crowd()
    training, whole = start("conal", crowd, batch_size=5, dropout=0.5)
    method, matrices = jitter(training.method), torch.rand(len(crowd), 3, 3).softmax(2)
    with torch.no_grad():
        ours = average_over_items(method, lambda batch: matrices[batch.indices])
        assert method.training
        p = method.eval().predict(whole.inputs)[whole.rows]
    for annotator in range(4):
        own = whole.annotators == annotator
        mean = torch.einsum("ac,ack->ck", p[own] / p[own].sum(0), matrices[own])
        torch.testing.assert_close(ours[annotator], mean)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_method_with_a_paper_cites_it(name):
    citation = load_method(name).cls.citation
    assert bool(citation) == (name not in WITHOUT_PAPER)
    if citation:
        assert re.fullmatch(r"@\w+\{\w+,\s.*\}", citation.strip(), re.DOTALL)
        assert citation.count("{") == citation.count("}")
        assert {"author", "title", "year"} < set(re.findall(r"(\w+) += ", citation))


@pytest.mark.parametrize("name", ["geo-crowd-net-f", "geo-crowd-net-w"])
def test_geo_crowd_nets_search_reaches_its_authors_weight(name):
    assert load_method(name).cls.search_space["volume"](0.97) >= 0.2


@pytest.mark.parametrize("dataset", ["fmnist", "cifar10", "cifar10n"])
def test_under_the_paper_preset_later_methods_step_their_annotators_by_adam_without_decay(dataset):
    runs = plan_grid(Grid(methods=[*LATER, "ccc"], datasets=dataset, preset="paper", seeds=1))
    for method, settings in {run.spec.method: run.spec.training for run in runs}.items():
        assert (settings.optimizer, settings.weight_decay) == ("sgd", 5e-4)
        own = settings.annotator_optimizer, settings.annotator_weight_decay
        assert own == (("adam", 0) if method in LATER else (None, None))
