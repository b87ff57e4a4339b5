import runpy
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from crowdbench import Annotations, Evidence, InputError
from crowdbench.engine.plugins.registry import load_aggregator
from crowdbench_aggregators.ebcc import EBCC
from crowdbench_aggregators.glad import GLAD
from crowdbench_aggregators.mace import MACE
from support.paths import ROOT

MODELS = ["blend", "dawid-skene", "bwa", "ibcc", "ebcc", "glad", "mace"]
# The accuracies of Li, Rubinstein and Cohn's programs. ZenCrowd_us repeats pairs of an item and an annotator.
PUBLISHED = {
    "bluebird": {"bwa": 75.93, "ibcc": 88.89, "ebcc": 86.11},
    "CF": {"bwa": 89.33, "ibcc": 88.33, "ebcc": 88.33},
    "MS": {"bwa": 78.57, "ibcc": 79.00, "ebcc": 78.71},
    "ZenCrowd_us": {"bwa": 91.08, "ibcc": 82.70, "ebcc": 91.23},
}


def quick(name):
    return {"ebcc": EBCC(starts=3), "mace": MACE(starts=2)}.get(name) or load_aggregator(name)


def infer(aggregator, crowd, gold=None, **rest):
    return aggregator.infer(Evidence(crowd, np.full(crowd.num_items, -1) if gold is None else gold, **rest))


def simulate(accuracies, items, classes):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=items)
    item, annotator = np.indices((items, len(accuracies))).reshape(2, -1)
    wrong = rng.random(len(item)) > np.array(accuracies)[annotator]
    labels = (truth[item] + wrong * rng.integers(1, classes, len(item))) % classes
    return Annotations(item, annotator, labels, items, len(accuracies), classes), truth


@pytest.fixture(scope="module")
def sparse_crowd():
    """A crowd, and the frame for crowd-kit, in which ids first appear in the order of their numbers."""
    full, _ = simulate([0.9, 0.8, 0.7, 0.6, 0.5, 0.3], 60, 3)
    frame = pd.DataFrame({"task": full.items, "worker": full.annotators, "label": full.labels})
    frame = frame.sample(frac=0.6, random_state=0).apply(lambda column: pd.factorize(column)[0])
    frame = frame.reset_index(drop=True)
    return Annotations(*frame.to_numpy().T, *(frame.max() + 1)), frame


@pytest.mark.slow
def test_real_crowds_give_the_authors_accuracies(real_data):
    script = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks" / "aggregation.py")))
    found = {
        name: {m: script.accuracy(script.infer(load_aggregator(m), crowd), truth) for m in PUBLISHED[name]}
        for name, crowd, truth in script.label_only_crowds(real_data)
        if name in PUBLISHED
    }
    gaps = (pd.DataFrame(found) - pd.DataFrame(PUBLISHED)).abs()
    assert (gaps.loc[["bwa", "ibcc"]] < 0.01).all(axis=None)
    assert gaps.loc["ebcc"].mean(skipna=False) < 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shares", [None, np.array([0.6, 0.3, 0.1])])
@pytest.mark.slow
def test_glad_agrees_with_crowd_kit(shares, sparse_crowd):
    crowd, frame = sparse_crowd
    priors = None if shares is None else pd.Series(shares)
    oracle = pytest.importorskip("crowdkit.aggregation").GLAD(n_iter=3, tol=-1e99, labels_priors=priors)
    expected = oracle.fit_predict_proba(frame).sort_index()[[0, 1, 2]]
    found = infer(GLAD(rounds=3, tolerance=-np.inf), crowd, class_shares=shares)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_mace_agrees_with_crowd_kit(sparse_crowd):
    crowd, frame = sparse_crowd
    oracle = pytest.importorskip("crowdkit.aggregation").MACE(n_restarts=1)
    expected = oracle.fit_predict_proba(frame).sort_index()[[0, 1, 2]]
    # crowd-kit seeds each of its draws anew.
    same_start = SimpleNamespace(uniform=lambda *arguments: np.random.RandomState(0).uniform(*arguments))
    np.testing.assert_allclose(infer(MACE(starts=1), crowd, rng=same_start), expected, atol=1e-9)


def test_dropping_empty_subtypes_changes_no_belief(monkeypatch):
    crowd, _ = simulate([0.9, 0.8, 0.7, 0.6, 0.5, 0.3], 200, 3)
    dropped = infer(EBCC(starts=5), crowd)
    monkeypatch.setattr("crowdbench_aggregators.ebcc.EMPTY", -1)
    np.testing.assert_allclose(dropped, infer(EBCC(starts=5), crowd), atol=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_gold_is_kept_and_exposes_a_wrong_majority(name):
    crowd, truth = simulate([0.97, 0.25, 0.25], 400, 2)
    gold = np.where(np.arange(400) < 320, truth, -1)
    beliefs = infer(quick(name), crowd, gold)
    np.testing.assert_allclose(beliefs[:320], np.eye(2)[truth[:320]], atol=1e-12)
    assert (beliefs.argmax(axis=1) == truth)[320:].mean() > 0.85
    assert (infer(quick(name), crowd).argmax(axis=1) == truth).mean() < 0.5


@pytest.mark.parametrize("name", ["ebcc", "mace"])
def test_random_starts_follow_the_seed(name, sparse_crowd):
    first, again, other = (
        infer(quick(name), sparse_crowd[0], rng=np.random.default_rng(s)) for s in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("name", MODELS)
def test_progress_rises_toward_its_total(name, sparse_crowd):
    shown = []
    infer(quick(name), sparse_crowd[0], progress=lambda done, total: shown.append(done / total))
    assert len(shown) > 1 and (np.diff(shown) > 0).all() and shown[0] >= 0 and shown[-1] < 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", MODELS)
def test_50000_labels_on_one_item_among_50000_items(name):
    # As a dense table, items × annotators would take 20 GB.
    each = np.arange(50_000)
    items, labels = np.r_[0 * each, each + 1], np.r_[each % 5 < 3, each % 2]
    crowd = Annotations(items, np.r_[each, each], labels, 50_001, 50_000, 2)
    beliefs = infer(
        {"ebcc": EBCC(2, starts=1), "mace": MACE(1), "glad": GLAD(2)}.get(name) or quick(name), crowd
    )
    np.testing.assert_allclose(beliefs.sum(axis=1), 1)
    assert beliefs[0, 1] > 0.55


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("classes", [1, 3])
def test_unanimous_votes_with_idle_annotators_and_classes(name, classes):
    crowd = Annotations(np.arange(6) // 2, np.arange(6) % 2, np.zeros(6), 4, 3, classes)
    beliefs = infer(quick(name), crowd, np.array([-1, -1, -1, 0]))
    np.testing.assert_allclose(beliefs.sum(axis=1), 1)
    assert (beliefs[:, 0] > 0.5).all()


@pytest.mark.parametrize("name", ["ibcc", "ebcc"])
def test_tables_of_an_impossible_size_are_refused_at_once(name):
    each = np.arange(20_001)
    with pytest.raises(InputError, match="its limit is 20,000,000"):
        infer(load_aggregator(name), Annotations(0 * each, each, each % 10_000, 1, len(each), 10_000))
