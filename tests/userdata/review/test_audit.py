import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from crowdbench import InputError, aggregate, inspect_crowd, write_review
from crowdbench.userdata.audit import check_random, draw_audit
from crowdbench.userdata.review.estimates import estimate_proportion
from support.hard_crowds import copiers, from_matrix, named, rare, true_labels


def covers(row, value):
    return row["low"] <= value <= row["high"]


def test_useless_predictions_leave_wilsons_interval():
    found = estimate_proportion(np.arange(50) < 7, np.full(50, 0.9), np.full(500, 0.9))
    expected = binomtest(7, 50).proportion_ci(method="wilson")
    assert list(found.values()) == pytest.approx([0.14, *expected], abs=1e-4)


@pytest.mark.parametrize("mean", [0.03, 0.5])
def test_intervals_cover_and_are_narrower_although_the_predictions_are_biased(mean):
    rng = np.random.default_rng(0)
    outcomes = (rng.random(4000) < mean) * 1.0
    predicted = 0.2 + 0.7 * np.where(rng.random(4000) < 0.98, outcomes, 1 - outcomes)
    hits, widths = [], []
    for _ in range(400):
        sample, rest = np.split(rng.permutation(4000), [200])
        found = estimate_proportion(outcomes[sample], predicted[sample], predicted[rest])
        hits.append(covers(found, outcomes.mean()))
        widths.append(found["high"] - found["low"])
    assert np.mean(hits) > 0.93
    assert np.mean(widths) < 0.9 * 2 * 1.96 * np.sqrt(outcomes.var() / 200)


@pytest.mark.slow
def test_from_the_empty_audit_to_final_labels(cli, tmp_path):
    annotations, truth = copiers(groups=(4,), each=0)
    columns = {"item": annotations.items, "annotator": annotations.annotators, "label": annotations.labels}
    pd.DataFrame(columns).to_csv(labels := tmp_path / "labels.csv", index=False)
    review = "inspect", labels, "--out", tmp_path / "review", "--json", "--permutations", 99
    before = json.loads(cli(*review).out)
    assert (before["consensus_accuracy"], before["accuracy_basis"]) == (None, "agreement")
    page = (tmp_path / "review" / "index.html").read_text("utf-8")
    assert "cannot know" in page.partition("Findings")[0] and "ccuracy" not in page

    sheet = pd.read_csv(path := tmp_path / "review" / "audit.csv")
    assert list(sheet) == ["item", "label"] and len(sheet) == 200 and sheet["label"].isna().all()
    sheet.assign(label=np.where(sheet.index < 180, truth[sheet["item"]].astype(str), "")).to_csv(
        path, index=False
    )
    filled = path.read_bytes()
    assert "--audit" in cli(*review, "--force").err
    after = json.loads(cli(*review, "--audit", path).out)
    assert path.read_bytes() == filled and after["audited_items"] == 180
    assert "cannot know" not in (tmp_path / "review" / "index.html").read_text("utf-8")

    items = pd.read_csv(tmp_path / "review" / "items.csv").sort_values("item")
    rest = ~items["gold"].to_numpy()
    assert covers(
        after["consensus_accuracy"], right := (items["consensus"] == truth[items["item"]])[rest].mean()
    )
    assert items["confidence"][rest].mean() == pytest.approx(right, abs=0.06)
    assert sum(covers(after["class_proportions"][str(k)], (truth == k).mean()) for k in range(4)) >= 3
    assert after["acceptance"][-1]["items"] == len(truth)
    for step in after["acceptance"]:
        assert abs(step["items"] - (items["confidence"][rest] >= step["confidence"]).sum()) <= 180
    record = (annotations.labels == truth[annotations.items])[annotations.annotators == 0][
        sheet["item"][:180]
    ]
    assert after["annotator_accuracy"][0]["accuracy"] == pytest.approx(record.mean(), abs=1e-4)

    cli("aggregate", labels, "--audit", path, "--out", tmp_path / "final.csv")
    final = pd.read_csv(tmp_path / "final.csv").to_numpy()
    np.testing.assert_array_equal(final, items[["item", "consensus", "confidence"]].to_numpy())
    assert cli("aggregate", labels, "--audit", path, "--out", path, "--force").status == 2
    assert "Consensus accuracy" in cli("inspect", labels, "--audit", path, "--permutations", 99).out


@pytest.mark.parametrize("method", ["major-vote", "bwa"])
def test_other_aggregators_keep_their_labels_and_are_calibrated(method):
    annotations, truth = copiers(groups=(5,), each=0)
    crowd = named(annotations)
    plain, audited = (
        aggregate(crowd, method=method, audit=a) for a in (None, true_labels(truth, range(300)))
    )
    assert plain["label"][300:].equals(audited["label"][300:]) and (audited["confidence"][:300] == 1).all()
    right = (plain["label"].str[1:].astype(int) == truth).mean()
    assert audited["confidence"][300:].mean() == pytest.approx(right, abs=0.05)


@pytest.mark.parametrize("method", ["blend", "major-vote"])
def test_chosen_items_are_no_audit(method):
    annotations, truth = copiers()
    crowd = named(annotations)
    for chosen in (np.argsort(aggregate(crowd)["confidence"].to_numpy()), np.flatnonzero(truth == 1)):
        with pytest.raises(InputError, match="--truth"):
            aggregate(crowd, method=method, audit=true_labels(truth, chosen[:100]))


def test_random_samples_pass_as_an_audit():
    rng = np.random.default_rng(0)
    labels, confidence = rng.geometric(0.1, 2000), rng.random(2000).round(1)
    for size in [1, 5, 200, 2000] * 50:
        check_random(labels, confidence, rng.permutation(2000) < size)


def test_an_audit_must_not_contradict_other_true_labels():
    annotations, truth = copiers(items=100)
    with pytest.raises(InputError, match="disagree on 1 item: '3'"):
        aggregate(
            named(annotations), truth=true_labels((truth + 1) % 4, [3]), audit=true_labels(truth, range(9))
        )


def test_the_sample_follows_the_seed_and_survives_a_larger_size():
    crowd = named(rare(items=1000)[0])
    first = draw_audit(crowd, 100, 0)
    assert np.array_equal(first, draw_audit(crowd, 300, 0)[:100])
    assert len(np.intersect1d(first, draw_audit(crowd, 100, 1))) < 25 and 400 < first.mean() < 600


def test_groups_are_named_and_those_who_always_give_the_common_class_are_caught(tmp_path):
    found = write_review(named(copiers()[0]), tmp_path, permutations=99)
    assert found["annotator_groups"] == [["a0", "a1", "a2"]]
    assert pd.read_csv(tmp_path / "annotators.csv").dropna(subset="group")["annotator"].count() == 3
    found = inspect_crowd(named(rare(lazy=4, each=3)[0]), permutations=99)
    assert found["likely_spammers"] == ["a0", "a1", "a2", "a3"]
    assert found["annotator_accuracy"][0]["recall"] == {"c0": 1, "c1": 0}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_any_small_crowd_gives_finite_figures_and_one_consensus(tmp_path):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        items, size, count = rng.choice([1, 4, 40]), rng.choice([1, 2, 6]), int(rng.choice([1, 2, 3, 20]))
        truth = rng.integers(count, size=items)
        table = np.where(
            rng.random((items, size)) < 0.7, truth[:, None], rng.integers(-1, count, (items, size))
        )
        table[0, 0] = truth[0]
        crowd, chosen = named(from_matrix(table, count)), rng.permutation(items)
        known = {"truth": true_labels(truth, chosen[-2:])} if seed % 2 else {}
        known |= {"audit": true_labels(truth, chosen[: 1 + seed])} if seed % 3 else {}
        json.dumps(write_review(crowd, tmp_path, permutations=99, **known), allow_nan=False)
        assert "nan" not in (tmp_path / "index.html").read_text("utf-8")
        reviewed = pd.read_csv(tmp_path / "items.csv").sort_values("item")["consensus"].fillna("")
        assert aggregate(crowd, **known)["label"].fillna("").tolist() == reviewed.tolist()
        voted = aggregate(crowd, method="major-vote", probabilities=True, **known).dropna()
        np.testing.assert_allclose(voted.filter(like="p_").sum(axis=1), 1)
