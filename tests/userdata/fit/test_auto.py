import csv
import io
import logging
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from crowdbench import CrowdClassifier, make_leaderboard
from crowdbench.benchmark.store.results import reference_results
from crowdbench.core.util.errors import InputError
from crowdbench.engine.config.method_names import find_methods
from crowdbench.engine.plugins.lineup import BASELINE, SHORT_LIST
from crowdbench.engine.training.loop import Diverged, Training
from crowdbench.userdata.fit import auto, recipe
from crowdbench.userdata.fit.arrays import from_arrays
from crowdbench.userdata.fit.recipe import DEFAULT_METHOD, choose_recipes
from crowdbench.userdata.fit.verdict import Judge
from support import texts
from support.paths import ROOT
from support.simulated import blobs

pytestmark = pytest.mark.slow
encoded = texts.encoded
X, Y, TRUTH = blobs(60)
ORDER = [*dict.fromkeys([DEFAULT_METHOD, *SHORT_LIST, BASELINE])]
SMALL = {"train.hidden": 8, "train.lr": 0.05, "train.dropout": 0}


def quick(method="auto", **more):
    return CrowdClassifier(method, **{"epochs": 4, "settings": SMALL, "device": "cpu"} | more)


@pytest.fixture(scope="module")
def chosen():
    return quick().fit(X, Y)


def test_the_short_list_follows_the_leaderboard():
    board = [row for row in csv.DictReader(io.StringIO(make_leaderboard(format="csv"))) if row["rank"]]
    assert board[0]["method"] == DEFAULT_METHOD
    assert [row["method"] for row in board[1:] if float(row["cost"]) < 2][:2] == [*SHORT_LIST]


def test_the_recipe_is_the_one_that_ranked_the_methods():
    shipped = [run for run in reference_results() if run.spec.tag == "real-2/default"]
    runs = {(run.spec.method, run.crowd.items): run.spec for run in shipped}
    for items in {items for method, items in runs if method == BASELINE}:
        examples = from_arrays(np.zeros((items, 1)), np.arange(items) % 2, -1)
        for one in choose_recipes(examples, "auto"):
            spec = runs[one.method.name, items]
            assert choose_recipes(examples, one.method.name)[0].settings == one.settings
            assert (one.settings.training, one.settings.config) == (spec.training, spec.config)


def test_auto_is_a_calibrated_fit_of_the_method_that_it_names(chosen, tmp_path):
    assert chosen.candidates_.index.tolist() == ORDER
    assert chosen.candidates_.loc[chosen.method_].tolist() == [chosen.scores_["score"].iloc[0], "chosen"]
    named = quick(chosen.method_).fit(X, Y)
    assert np.array_equal(chosen.predict_proba(X), named.predict_proba(X)) and chosen.temperature_ != 1
    pd.testing.assert_frame_equal(named.scores_, chosen.scores_)
    plain = quick(chosen.method_, folds=0).fit(X, Y)
    assert (plain.scores_, plain.temperature_) == (None, 1) and (plain.predict(X) == named.predict(X)).all()
    chosen.save(tmp_path / "model")
    loaded = CrowdClassifier.load(tmp_path / "model", device="cpu")
    assert loaded.method_ == chosen.method_
    assert np.array_equal(loaded.predict_proba(X), chosen.predict_proba(X))


def test_a_limit_that_does_not_bind_changes_nothing(chosen):
    again = quick(time_limit=1e6).fit(X, Y)
    pd.testing.assert_frame_equal(again.candidates_, chosen.candidates_)
    assert np.array_equal(again.predict_proba(X), chosen.predict_proba(X))


@pytest.fixture
def before_each_epoch(monkeypatch):
    """With three networks for candidates. `act` gets the method's name and the number of items it trains on."""
    monkeypatch.setattr(recipe, "DEFAULT_METHOD", "soft-vote")
    monkeypatch.setattr(recipe, "SHORT_LIST", ["crowd-layer"])
    names = {found.cls: found.name for found in find_methods(["soft-vote", "crowd-layer", BASELINE])}
    run_epoch = Training.run_epoch

    def watch(act):
        def watched(training, epoch):
            act(names.get(type(training.method)), training.task.num_items)
            return run_epoch(training, epoch)

        monkeypatch.setattr(Training, "run_epoch", watched)

    return watch


@pytest.mark.parametrize(
    ("limit", "cut"),
    [
        (10_000, ["crowd-layer"]),
        (4000, ["crowd-layer", BASELINE]),
        (500, ["soft-vote", "crowd-layer", BASELINE]),
    ],
)
def test_the_limit_covers_the_last_training_and_names_what_it_cut(
    limit, cut, before_each_epoch, monkeypatch, caplog
):
    spent = []  # An item takes a second, and five for one method.
    before_each_epoch(lambda name, items: spent.append(items * (5 if name == "crowd-layer" else 1)))
    monkeypatch.setattr(auto, "monotonic", lambda: sum(spent))
    model = quick(time_limit=limit, epochs=20).fit(X, Y)
    outcomes = model.candidates_["outcome"]
    assert outcomes.index[outcomes == "cut by the time limit"].tolist() == cut
    assert "crowd-layer is out of the comparison (cut by the time limit)" in caplog.text
    if len(cut) < 3:
        assert sum(spent) <= limit + max(spent) and outcomes[model.method_] == "chosen"
    else:
        assert (model.method_, model.scores_, model.temperature_) == ("soft-vote", None, 1)


def test_a_method_that_diverges_gives_way(before_each_epoch, monkeypatch):
    def act(name, items):
        if name == "soft-vote" or (name != BASELINE and items == len(X)):
            raise Diverged("the loss became NaN")

    before_each_epoch(act)
    monkeypatch.setattr(Judge, "objection", lambda *_: None)
    outcomes = quick().fit(X, Y).candidates_["outcome"].tolist()
    assert outcomes == [
        "failed: the loss became NaN",
        "failed on all the items: the loss became NaN",
        "chosen",
    ]
    with pytest.raises(Diverged):
        quick(settings={"train.lr": 1e30, "train.batch_norm": False}).fit(X, Y)


def test_texts_are_encoded_once_for_all_folds_and_methods(encoded):
    model = quick().fit(texts.TEXTS, texts.ANSWERS)
    assert sorted(encoded) == sorted(texts.TEXTS) and model.score(texts.TEXTS, texts.TRUTH) > 0.9


def test_tiny_data_gets_the_default():
    model = quick().fit(X[:12], Y[:12])
    assert model.method_ == DEFAULT_METHOD and set(model.candidates_["outcome"]) == {
        "not tried on only 12 items"
    }


def test_one_label_an_item_and_a_class_that_most_folds_lack(caplog):
    caplog.set_level(logging.INFO, "crowdbench")
    labels = np.concatenate([[3, -1], TRUTH[2:]])
    model = quick().fit(X, labels)
    assert set(model.candidates_["outcome"]) == {"chosen", "compared"}
    assert model.predict_proba(X).shape == (60, 4) and model.scores_.loc["crowd labels", "count"] == 59
    assert "calibrated to an annotator's label" in caplog.text


@pytest.mark.parametrize(
    "wrong",
    [{"folds": 0}, {"folds": 1}, {"folds": 2.5}, {"folds": 61}, {"time_limit": 0}, {"time_limit": np.nan}],
)
def test_senseless_numbers_are_refused(wrong):
    with pytest.raises(InputError, match=r"must be|too few"):
        quick(**wrong).fit(X, Y)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    items, annotators = np.nonzero(Y >= 0)
    words = np.array(["cat", "[red]dog", "owl\u202e"])
    votes = pd.DataFrame({"item": items, "annotator": annotators, "label": words[Y[items, annotators]]})
    votes.to_csv("labels.csv", index=False)
    for name in ("features.csv", "new.csv"):
        pd.DataFrame(X, columns=list("abcd")).to_csv(name, index_label="id")
    pd.DataFrame({"item": range(30), "label": words[TRUTH[:30]]}).to_csv("truth.csv", index=False)
    return ["fit", "--annotations", "labels.csv", "--inputs", "features.csv", "--epochs", 2]


def test_a_plain_fit_is_scored(cli, files):
    assert cli(*files, "--folds", 0).out == ""
    done = cli(*files, "--truth", "truth.csv")
    for words in ("commonest class", "precision", "[red]dog", r"owl\u202e", "30 true", "not accuracy"):
        assert words in " ".join(done.out.split())


def test_the_pages_commands_and_code_run(cli, files, monkeypatch):
    # One epoch each, since the examples' sizes are not the point.
    run_epoch = Training.run_epoch
    monkeypatch.setattr(Training, "run_epoch", lambda training, epoch: epoch or run_epoch(training, epoch))
    page = (ROOT / "docs" / "fitting.md").read_text(encoding="utf-8")
    lines = "".join(re.findall(r"```sh\n(crowdbench .*?)```", page, re.DOTALL)).splitlines()
    done = [cli(*shlex.split(line)[1:]) for line in lines]
    assert {command.status for command in done} == {0} and any("Chose " in command.out for command in done)
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
