import json
import subprocess
import sys
from itertools import combinations

import krippendorff
import numpy as np
import pandas as pd
import pytest

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.crowds.consensus import find_consensus
from crowdbench.core.crowds.thinning import thin
from crowdbench.core.util.errors import InputError
from crowdbench.userdata.crowd_sources import dataset_crowd
from crowdbench.userdata.label_files.reader import read_crowd
from crowdbench.userdata.label_files.truth import add_truth
from crowdbench.userdata.review import permutation
from crowdbench.userdata.review.agreement import krippendorff_alpha, raw_agreement
from crowdbench.userdata.review.annotators import against_consensus
from crowdbench.userdata.review.inspection import inspect_crowd
from crowdbench.userdata.review.ordinal import scale_order
from crowdbench.userdata.review.permutation import annotators_differ
from support.hard_crowds import named, rules
from support.paths import FILES

COUNTS = ("items", "annotators", "annotations", "classes")


def simulate(rng, skill, *, items=150, classes=4, per_item=(1, 6), ease=(1, 1)):
    """Unequal workloads; the first half of the annotators mostly gets the items of `ease[0]`."""
    annotators, truth, kind = len(skill), rng.integers(classes, size=items), rng.integers(2, size=items)
    pull = np.log(rng.gamma(1, size=annotators)) + 3 * (
        (np.arange(annotators) >= annotators / 2) == kind[:, None]
    )
    ranks = np.argsort(np.argsort(-pull - rng.gumbel(size=pull.shape), axis=1), axis=1)
    item, annotator = np.nonzero(ranks < rng.integers(*per_item, size=(items, 1)))
    right = rng.random(len(item)) < skill[annotator] * np.array(ease)[kind[item]]
    labels = np.where(right, truth[item], (truth[item] + rng.integers(1, classes, len(item))) % classes)
    return Annotations(item, annotator, labels, items, annotators, classes), truth


def test_the_small_crowd(cli):
    found = json.loads(cli("inspect", FILES / "same" / "long.csv", "--json").out)
    assert [found[key] for key in COUNTS] == [5, 4, 13, 4]
    assert [part["count"] for part in found["labels_per_item"]["histogram"]] == [1, 1, 2, 1]
    assert found["workload"]["gini"] == pytest.approx(3 / 52)
    assert {row["class"]: row["labels"] for row in found["class_balance"]} == {
        "café": 3,
        "cat": 3,
        "dog": 5,
        "None": 2,
    }
    assert [row["item"] for row in found["disputed_items"]] == ["007", "p5", "p4"]
    assert found["disputed_items"][2] == {"item": "p4", "disagreement": 0.5, "votes": {"café": 3, "cat": 1}}
    assert found["likely_spammers"] == []
    assert found == inspect_crowd(FILES / "same" / "long_reversed.csv")


def test_what_the_labels_do_not_determine_is_null(cli):
    path = FILES / "edge" / "markup_labels.csv"
    found = json.loads(cli("inspect", path, "--json").out)
    assert found["krippendorff_alpha"] is found["annotators_differ"] is None
    assert [row["accuracy"] for row in found["annotator_accuracy"]] == [None, None]
    shown = cli("inspect", path).out
    assert all(text in shown for text in ("<b>a|b</b>", "R&D_50%", "=SUM(A1)", "Cannot be tested"))


def test_names_cannot_act_on_the_terminal(cli, tmp_path):
    (path := tmp_path / "labels.csv").write_text("item,annotator,label\nx,[/bold],:cat:\nx,w,\x1b[2Jdog\n")
    shown = cli("inspect", path, "--encoding", "utf-8").out
    assert all(text in shown for text in ("[/bold]", ":cat:", r"\x1b[2Jdog")) and "\x1b" not in shown


@pytest.mark.parametrize("seed", range(3))
def test_alpha_agrees_with_the_krippendorff_package(seed):
    crowd, _ = simulate(np.random.default_rng(seed), np.full(12, 0.3 + 0.3 * seed))
    matrix = np.full((crowd.num_annotators, crowd.num_items), np.nan)
    matrix[crowd.annotators, crowd.items] = crowd.labels
    assert krippendorff_alpha(crowd) == pytest.approx(
        krippendorff.alpha(matrix, level_of_measurement="nominal")
    )
    order = np.array([2, 0, 3])  # class 1 is off the scale
    steps = np.select([matrix == label for label in order], range(3), np.nan)
    assert krippendorff_alpha(crowd, order) == pytest.approx(
        krippendorff.alpha(steps, level_of_measurement="ordinal")
    )
    pairs = [[a == b for a, b in combinations(votes[~np.isnan(votes)], 2)] for votes in matrix.T]
    assert raw_agreement(crowd) == pytest.approx(np.mean([np.mean(same) for same in pairs if same]))


def test_alphas_of_the_published_example(cli, tmp_path):
    """Krippendorff, "Computing Krippendorff's Alpha-Reliability" (2011): four observers and twelve units."""
    observers = {"A": "123321412...", "B": "1233224125.3", "C": ".3332342251.", "D": "12332441251."}
    rows = [(unit, name, value) for name, row in observers.items() for unit, value in enumerate(row)]
    frame = pd.DataFrame(rows, columns=["item", "annotator", "label"]).query("label != '.'")
    found = inspect_crowd(frame, permutations=99)
    assert (found["krippendorff_alpha"], found["ordinal_alpha"]) == pytest.approx((0.743, 0.815), abs=5e-4)

    words = dict(zip("12345", ["never", "rarely", "at times, or so", "often", "always"], strict=True))
    frame.replace({"label": words}).to_csv(path := tmp_path / "labels.csv", index=False)
    assert inspect_crowd(path, permutations=99)["ordinal_alpha"] is None
    shown = cli("inspect", path, "--class-order", 'Never, rarely, "at times, or so",often,always').out
    assert "Ordinal alpha: 0.815" in shown and "Raw agreement: 81.8%" in shown


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (["10", "-1", "2.5"], [1, 2, 0]),
        (["10 stars", "2 stars", "1 star"], [2, 1, 0]),
        (["1", "2", "unsure"], None),
        (["1 cat", "1 dog", "2 cats"], None),
        (["2D", "3D", "4K"], None),
        (["0", "1"], None),
    ],
)
def test_only_numbers_order_classes_unasked(names, order):
    found = scale_order(names, None)
    assert (found if found is None else found.tolist()) == order


def test_those_with_few_labels_are_not_ranked(cli, tmp_path):
    rows = [f"{item},{name},{item % 2}" for item in range(12) for name in ("ann", "bob")]
    (path := tmp_path / "labels.csv").write_text("\n".join(["item,annotator,label", *rows, "0,newcomer,1"]))
    shown = " ".join(cli("inspect", path).out.split())
    assert "bob" in shown and "newcomer" not in shown and "1 with under 10 labels" in shown


def test_a_huge_crowd_is_tested_on_a_sample_and_says_so(monkeypatch, cli, tmp_path):
    crowd, _ = simulate(np.random.default_rng(0), np.tile([0.9, 0.5], 6), items=1500)
    columns = {"item": crowd.items, "annotator": crowd.annotators, "label": crowd.labels}
    pd.DataFrame(columns).to_csv(path := tmp_path / "labels.csv", index=False)
    monkeypatch.setattr(permutation, "MAX_LABELS", 1000)
    test = inspect_crowd(path, permutations=99)["annotators_differ"]
    assert test["p_value"] == 0.02 and 200 <= test["sampled_items"] <= 500
    assert f"{test['sampled_items']} disputed items" in " ".join(cli("inspect", path).out.split())


@pytest.mark.slow
def test_identical_annotators_are_rarely_told_apart_even_if_some_get_the_hard_items():
    rng = np.random.default_rng(0)
    crowds = [simulate(rng, np.full(12, 0.95), ease=(1, 0.4)) for _ in range(300)]
    crowd, truth = crowds[0]
    right = crowd.labels == truth[crowd.items]
    assert right[crowd.annotators < 6].mean() > right[crowd.annotators >= 6].mean() + 0.3

    tests = [annotators_differ(crowd, 39, rng) for crowd, _ in crowds]
    # 300 trials at 5% give more than 27 rejections once in a thousand times.
    assert sum(test.p_value <= 0.05 for test in tests) <= 27
    for part in ("reliability_p_value", "preference_p_value"):
        assert np.mean([getattr(test, part) for test in tests]) == pytest.approx(0.51, abs=0.05)


def test_unequal_reliability_is_found():
    rng = np.random.default_rng(0)
    crowd, _ = simulate(rng, np.tile([0.9, 0.5], 6), items=400)
    test = annotators_differ(crowd, 199, rng)
    assert (test.p_value, test.reliability_p_value) == (0.01, 0.005)


def test_two_annotators_can_differ_only_in_preference():
    frame = pd.DataFrame(
        {"item": range(40), "a": ["cat", "dog"] * 20, "b": ["cat", "cat", "cat", "dog"] * 10}
    )
    test = inspect_crowd(frame)["annotators_differ"]
    assert test["reliability_p_value"] is None
    assert test["p_value"] < 0.01  # all ten disputes go one way: 2 in 1,024


def test_for_independent_annotators_agreement_estimates_accuracy_and_spammers_are_found():
    rng = np.random.default_rng(0)
    skill = np.where(np.arange(80) % 5, rng.uniform(0.55, 0.95, 80), 0.25)
    crowd, _ = simulate(rng, skill, items=2000, per_item=(2, 5))
    found, busy = against_consensus(find_consensus(crowd)), crowd.workloads() > 100
    assert ((found.low <= skill) & (skill <= found.high))[found.checked > 0].mean() > 0.88
    assert (found.high - found.low)[busy].mean() < 0.2
    assert (
        set(np.flatnonzero(busy & (skill == 0.25)))
        <= set(np.flatnonzero(found.guessing))
        <= set(range(0, 80, 5))
    )


def test_only_rules_that_fire_on_anything_are_spammers():
    assert inspect_crowd(named(rules()[0]), permutations=99)["likely_spammers"] == ["a6", "a7"]


def test_no_class_swallows_the_others_on_a_thinned_real_crowd(real_data):
    folder = real_data / "truth-inference" / "SpectralMethodsMeetEM" / "web"
    crowd = add_truth(read_crowd(folder / "label.csv"), folder / "truth.csv")
    kept = thin(crowd.annotations, 2, np.random.default_rng(0))
    found, busy = against_consensus(find_consensus(kept)), kept.workloads() >= 20
    right = np.bincount(kept.annotators, kept.labels == crowd.gold[kept.items], kept.num_annotators)
    assert np.abs(found.rate[busy] - right[busy] / kept.workloads()[busy]).mean() < 0.22


def test_too_many_annotators_times_classes_are_refused():
    with pytest.raises(InputError, match="annotators × classes is over"):
        inspect_crowd(named(Annotations([0, 0], [0, 1], [0, 1], 1, 10**5, 2000)))


def test_gold_overrules_a_crowd_that_agrees_on_the_wrong_labels():
    frame = pd.DataFrame({"item": range(18), "a": ["cat", "dog"] * 9, "b": ["cat", "dog"] * 9})
    truth = pd.DataFrame({"item": range(18), "label": ["dog", "cat"] * 9})
    assert inspect_crowd(frame)["annotator_accuracy"][0]["accuracy"] > 0.85
    row = inspect_crowd(frame, truth=truth, trust_truth=True)["annotator_accuracy"][0]
    assert row["accuracy"] == 0
    assert row["high"] == pytest.approx(1 - 0.025 ** (1 / 18), abs=0.02)


@pytest.mark.parametrize(
    ("name", "counts", "gini"), [("music", [700, 44, 2945, 10], 0.69), ("LabelMe", [1000, 59, 2547, 8], 0.50)]
)
def test_real_annotators_differ(name, counts, gini, real_data, cli):
    found = json.loads(cli("inspect", name, "--data-dir", real_data, "--json").out)
    assert [found[key] for key in COUNTS] == counts
    assert found["workload"]["gini"] == pytest.approx(gini, abs=0.005)
    assert found["annotators_differ"]["p_value"] < 0.01


@pytest.mark.slow
def test_cifar10n_shows_no_difference_in_reliability(real_data):
    crowd = dataset_crowd("cifar10n", None, 0, real_data).annotations
    assert annotators_differ(crowd, 99, np.random.default_rng(0)).reliability_p_value > 0.2


@pytest.mark.slow
def test_simulated_crowds_follow_the_case_and_the_seed():
    hard, easy, again = (
        inspect_crowd("digits", case=case, seed=seed, permutations=99)
        for case, seed in (("IND-II", 0), ("ind-iv", 0), ("IND-IV", 1))
    )
    assert easy["krippendorff_alpha"] > hard["krippendorff_alpha"] + 0.1
    assert easy["workload"] != again["workload"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["musik"], "no file or data set 'musik'"),
        (["music", "--case", "IND-I"], "has a real crowd"),
        ([FILES / "same" / "long.csv", "--case", "IND-I"], "does not apply to a file"),
        (["digits", "--permutations", 5], "at least 99"),
        (["digits", "--label-column", "x"], "do not apply"),
        ([FILES / "same" / "long.csv", "--class-order", "cat,cow"], "no label is 'cow'"),
        ([FILES / "same" / "long.csv", "--class-order", "cat,dog,CAT"], "each once"),
        ([FILES / "same" / "long.csv", "--class-order", ""], "two or more"),
        ([FILES / "same" / "long.csv", "--inputs", "features.csv"], "Add --out"),
    ],
)
def test_mistakes_exit_with_2(arguments, cause, cli):
    result = cli("inspect", *arguments)
    assert result.status == 2
    assert cause in result.err


@pytest.mark.slow
def test_inspecting_a_file_never_loads_torch():
    script = "import sys, crowdbench as m; m.inspect_crowd(sys.argv[1]); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, FILES / "same" / "long.csv"]).returncode == 0
