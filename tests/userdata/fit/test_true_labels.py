import pickle

import numpy as np
import pandas as pd
import pytest

from crowdbench import CrowdClassifier, FileDataset, InputError
from crowdbench.engine.saved_model.calibration import Calibration
from crowdbench.userdata.fit.true_labels import learn_from_sample, random_sample, with_true_labels
from support.simulated import answers, as_crowd, blobs


def quick(method="major-vote", **more):
    settings = {"train.hidden": 16, "train.lr": 0.03, "train.dropout": 0, "train.batch_size": 200}
    return CrowdClassifier(method, epochs=6, settings=settings, preset="real-1", device="cpu", **more)


def biased(items, seed):
    """All annotators take most items of class 2 for class 1."""
    inputs, _, truth = blobs(items, seed)
    rng = np.random.default_rng(seed + 100)
    seen = np.where((truth == 2) & (rng.random(items) < 0.7), 1, truth)
    return inputs, answers(seen, 3, (0.9,) * 5, 3, rng), truth


X, Y, TRUTH = biased(900, 0)
NEW, _, NEW_TRUTH = biased(2000, 1)
SAMPLE = np.where(np.arange(900) < 100, TRUTH, -1)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["major-vote", "crowd-layer", None])
def test_a_small_sample_mends_a_bias_that_all_annotators_share(method, tmp_path):
    model = quick(method) if method else CrowdClassifier(device="cpu")
    assert model.fit(X, Y).score(NEW, NEW_TRUTH) < 0.85
    accuracy = model.fit(X, Y, truth=SAMPLE).score(NEW, NEW_TRUTH)
    assert accuracy > 0.92 and model.scores_["score"]["true labels"] == pytest.approx(accuracy, abs=0.05)
    assert model.predict_table(NEW)["confidence"].mean() == pytest.approx(accuracy, abs=0.05)
    model.save(tmp_path / "model")
    for again in (CrowdClassifier.load(tmp_path / "model", device="cpu"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(again.predict_proba(NEW), model.predict_proba(NEW))


def test_true_labels_that_a_model_can_only_memorise_score_at_chance():
    rng = np.random.default_rng(0)
    noise, truth = rng.normal(size=(200, 100)), rng.integers(2, size=200)
    model = quick().fit(noise, truth[:, None], audit=truth)
    assert model.score(noise, truth) > 0.9 and model.scores_["score"]["audited labels"] < 0.6
    assert "commonest class" in model.remarks_[0]


def test_items_with_only_a_true_label_can_teach_a_class_that_nobody_chose():
    inputs, _, truth = blobs(300)
    frame = pd.DataFrame(inputs, columns=list("abcd")).rename_axis("id")
    votes = pd.DataFrame({"item": range(300), "annotator": "w", "label": truth})
    known = votes[(truth == 2) | (votes.index < 9)][["item", "label"]]
    for given in ({"truth": known}, {"audit": known}):
        model = quick().fit(FileDataset(votes[truth < 2].reset_index(drop=True), frame, **given))
        assert model.score(frame, truth) > 0.9 and len(model.corrected_labels_) == 300


@pytest.mark.parametrize("chosen", ["at random", "one class", "mistakes", "doubtful"])
def test_true_labels_of_chosen_items_speak_for_no_others(chosen):
    _, labels, truth = blobs(1500)
    votes, rng = as_crowd(labels, 3), np.random.default_rng(0)
    predicted = 0.6 * np.eye(3)[answers(truth, 3, [0.85], 1, rng)[:, 0]] + rng.dirichlet([1] * 3, 1500) * 0.4
    pool = {
        "at random": truth >= 0,
        "one class": truth == 1,
        "mistakes": votes.majority_vote(rng) != truth,
        "doubtful": votes.vote_shares().max(axis=1) < 1,
    }[chosen]
    known, audited = pool & (pool.cumsum() <= 60), np.arange(1500) >= 1450
    found = random_sample(predicted, votes, np.where(known | audited, truth, -1), audited)
    assert np.array_equal(found, audited | known if chosen == "at random" else audited)


def test_a_model_that_is_right_is_seldom_corrected():
    changed = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        chances, start = rng.dirichlet([0.5] * 3, 100), Calibration()
        labels = rng.multinomial(1, chances).argmax(axis=1)
        changed += learn_from_sample(chances, rng.normal(size=(100, 20)), labels, start) is not start
    assert changed <= 3


def test_a_true_label_replaces_its_items_votes():
    votes = as_crowd(np.array([[0, 0], [0, 1], [-1, -1]]), 2)
    taught = with_true_labels(votes, np.array([1, -1, 0]))
    assert taught.vote_counts().tolist() == [[0, 3], [1, 1], [3, 0]] and taught.num_annotators == 5


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"audit": np.where(TRUTH == 0, 0, -1)}, "--truth"),
        ({"truth": TRUTH[1:]}, "900"),
        ({"truth": TRUTH, "audit": 2 - TRUTH}, "different"),
    ],
)
def test_true_labels_must_fit_the_items_and_each_other(given, cause):
    with pytest.raises(InputError, match=cause):
        quick().fit(X, Y, **given)


def test_balanced_answers_trade_accuracy_for_the_rare_class(cli, tmp_path):
    rng = np.random.default_rng(0)
    truth = (rng.random(3000) < 0.05).astype(int)
    inputs = 1.1 * truth[:, None] + rng.normal(size=(3000, 2))
    model = quick().fit(inputs, truth[:, None])
    accurate, probabilities = model.predict(inputs), model.predict_proba(inputs)
    assert len(model.remarks_) == 1 and "--balanced" in model.remarks_[0]
    even = model.set_params(balanced=True).predict(inputs)
    assert (accurate == truth).mean() > (even == truth).mean()
    assert even[truth == 1].mean() > 0.7 > 0.4 > accurate[truth == 1].mean()
    assert np.array_equal(model.predict_proba(inputs), probabilities)

    model.save(tmp_path / "model")
    np.save(tmp_path / "new.npy", inputs)
    for flags, expected in (([], even), (["--no-balanced"], accurate)):
        done = cli(
            "predict",
            tmp_path / "model",
            "--inputs",
            tmp_path / "new.npy",
            "--out",
            tmp_path / "out.csv",
            *flags,
        )
        table = pd.read_csv(tmp_path / "out.csv")
        assert done.status == 0 and table["label"].tolist() == expected.tolist()
        assert np.allclose(table["confidence"], probabilities[range(3000), expected], atol=1e-4)
