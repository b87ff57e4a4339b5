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
from crowdbench.engine.plugins.lineup import BASELINE, METHOD_CITATIONS, SHORT_LIST
from crowdbench.engine.saved_model.trained import tempered
from crowdbench.engine.training.loop import Diverged, Training
from crowdbench.userdata.fit import auto, fitting
from crowdbench.userdata.fit.arrays import from_arrays
from crowdbench.userdata.fit.verdict import Judge
from support import texts
from support.paths import ROOT
from support.simulated import blobs

encoded = texts.encoded
X, Y, TRUTH = blobs(60)
LEADER = SHORT_LIST[0]
SMALL = {"train.hidden": 8, "train.lr": 0.05, "train.dropout": 0}


def quick(method="auto", **more):
    return CrowdClassifier(method, **{"epochs": 4, "settings": SMALL, "device": "cpu"} | more)


@pytest.fixture(scope="module")
def chosen():
    return quick().fit(X, Y)


def test_the_short_list_follows_the_leaderboard():
    papers = {}
    for row in csv.DictReader(io.StringIO(make_leaderboard(track="default", format="csv"))):
        papers.setdefault(METHOD_CITATIONS.get(row["method"], row["method"]), row["method"])
    assert tuple(papers.values())[:3] == SHORT_LIST


def test_the_recipe_is_the_one_that_ranked_the_methods():
    shipped = [run for run in reference_results() if run.spec.tag == "real-1/default"]
    runs = {(run.spec.method, run.crowd.items): run.spec for run in shipped}
    for items in {items for method, items in runs if method == BASELINE}:
        examples = from_arrays(np.zeros((items, 1)), np.arange(items) % 2, -1)
        for recipe in auto.short_list(examples, None, None, {}, "cpu"):
            spec = runs[recipe.method.name, items]
            assert (recipe.settings.training, recipe.settings.config) == (spec.training, spec.config)


def test_auto_is_a_calibrated_fit_of_the_method_that_it_names(chosen, tmp_path):
    assert chosen.candidates_.index.tolist() == [*SHORT_LIST, BASELINE]
    assert chosen.candidates_.loc[chosen.method_].tolist() == [chosen.scores_["score"].iloc[0], "chosen"]
    plain = quick(chosen.method_, preset="real-1").fit(X, Y)
    assert (plain.scores_, plain.temperature_) == (None, 1) and chosen.temperature_ != 1
    assert np.allclose(chosen.predict_proba(X), tempered(plain.predict_proba(X), chosen.temperature_))
    scored = quick(chosen.method_, preset="real-1", folds=3).fit(X, Y)
    pd.testing.assert_frame_equal(scored.scores_, chosen.scores_)
    chosen.save(tmp_path / "model")
    loaded = CrowdClassifier.load(tmp_path / "model", device="cpu")
    assert loaded.method_ == chosen.method_
    assert np.array_equal(loaded.predict_proba(X), chosen.predict_proba(X))


def test_a_limit_that_does_not_bind_changes_nothing(chosen):
    again = quick(time_limit=1e6).fit(X, Y)
    pd.testing.assert_frame_equal(again.candidates_, chosen.candidates_)
    assert np.array_equal(again.predict_proba(X), chosen.predict_proba(X))


def before_each_epoch(monkeypatch, act):
    """`act` gets the method's name and the number of items that it trains on."""
    names, run_epoch = (
        {found.cls: found.name for found in find_methods([*SHORT_LIST, BASELINE])},
        Training.run_epoch,
    )

    def watched(training, epoch):
        act(names.get(type(training.method)), training.task.num_items)
        return run_epoch(training, epoch)

    monkeypatch.setattr(Training, "run_epoch", watched)


@pytest.mark.parametrize(("limit", "cut"), [(10_000, 1), (4000, 3), (500, 4)])
def test_the_limit_covers_the_last_training_and_names_what_it_cut(limit, cut, monkeypatch, caplog):
    spent = []  # An item takes a second, and five for the leader.
    before_each_epoch(monkeypatch, lambda name, items: spent.append(items * (5 if name == LEADER else 1)))
    monkeypatch.setattr(auto, "monotonic", lambda: sum(spent))
    model = quick(time_limit=limit, epochs=20).fit(X, Y)
    outcomes = model.candidates_["outcome"]
    assert outcomes.index[outcomes == "cut by the time limit"].tolist() == [*SHORT_LIST, BASELINE][:cut]
    assert f"{LEADER} is out of the comparison (cut by the time limit)" in caplog.text
    if cut < 4:
        assert sum(spent) <= limit + max(spent) and outcomes[model.method_] == "chosen"
    else:
        assert (model.method_, model.scores_, model.temperature_) == (BASELINE, None, 1)


def test_a_method_that_diverges_gives_way(monkeypatch):
    def act(name, items):
        if name == LEADER or (name != BASELINE and items == len(X)):
            raise Diverged("the loss became NaN")

    before_each_epoch(monkeypatch, act)
    monkeypatch.setattr(Judge, "objection", lambda *_: None)
    model = quick().fit(X, Y)
    assert model.candidates_["outcome"].tolist() == [
        "failed: the loss became NaN",
        *["failed on all the items: the loss became NaN"] * 2,
        "chosen",
    ]
    with pytest.raises(Diverged):
        quick(settings={"train.lr": 1e30, "train.batch_norm": False}).fit(X, Y)


def test_texts_are_encoded_once_for_all_folds_and_methods(encoded):
    model = quick().fit(texts.TEXTS, texts.ANSWERS)
    assert sorted(encoded) == sorted(texts.TEXTS) and model.score(texts.TEXTS, texts.TRUTH) > 0.9


def test_tiny_data_gets_the_baseline():
    model = quick().fit(X[:12], Y[:12])
    assert model.method_ == BASELINE and set(model.candidates_["outcome"]) == {"not tried on only 12 items"}


def test_one_label_an_item_and_a_class_that_most_folds_lack(caplog):
    caplog.set_level(logging.INFO, "crowdbench")
    labels = np.concatenate([[3, -1], TRUTH[2:]])
    model = quick().fit(X, labels)
    assert set(model.candidates_["outcome"]) == {"chosen", "compared"}
    assert model.predict_proba(X).shape == (60, 4) and model.scores_.loc["crowd labels", "count"] == 59
    assert "calibrated to an annotator's label" in caplog.text


@pytest.mark.parametrize(
    "wrong", [{"folds": 1}, {"folds": 2.5}, {"folds": 61}, {"time_limit": 0}, {"time_limit": np.nan}]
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


def test_plain_fit_points_to_auto_and_scores_on_request(cli, files):
    done = cli(*files)
    assert done.out == "" and "--method auto" in done.err and "--folds" in done.err
    done = cli(*files, "--folds", 2, "--truth", "truth.csv")
    for words in ("commonest class", "recall of [red]dog", r"owl\u202e", "30 true", "not accuracy"):
        assert words in " ".join(done.out.split())


def test_the_pages_commands_and_code_run(cli, files, monkeypatch):
    # One epoch each, since the examples' sizes are not the point.
    monkeypatch.setattr(fitting, "track", lambda epochs, *_, **__: epochs[:1])
    page = (ROOT / "docs" / "fitting.md").read_text(encoding="utf-8")
    lines = "".join(re.findall(r"```sh\n(crowdbench .*?)```", page, re.DOTALL)).splitlines()
    done = [cli(*shlex.split(line)[1:]) for line in lines]
    assert {command.status for command in done} == {0} and "Chose " in done[0].out
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
