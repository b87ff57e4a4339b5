import numpy as np
import pandas as pd
import pytest
import scipy.stats

from crowdbench.benchmark.report.compare import stats
from support.fake_results import markdown_tables, records, result, seeds, words

COLUMN = "Fashion-MNIST IND-I"
# Student's sleep data (1908): extra hours of sleep for ten patients under two drugs.
FIRST_DRUG = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
SECOND_DRUG = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]


def test_the_paired_test_gives_the_textbook_result():
    first, second = ([10 + hours for hours in drug] for drug in (FIRST_DRUG, SECOND_DRUG))
    (line,) = records(seeds("ccc", first) + seeds("conal", second)[::-1], show="paired", rows="last")
    found = [float(line[name]) for name in ("difference", "n", "low", "high", "p")]
    assert found == pytest.approx([-1.58, 10, -2.4598858, -0.7001142, 0.002833], abs=5e-7)


def test_holm_steps_down_and_never_reorders():
    # Sorted: 0.005 × 4, 0.01 × 3, 0.03 × 2, then 0.04 × 1, which rises to the 0.06 before it.
    assert stats.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    np.testing.assert_allclose(stats.holm([0.6, np.nan, 0.3]), [0.6, np.nan, 0.6])
    assert stats.holm([0.6, 0.7]).tolist() == [1, 1]


def test_the_signed_rank_test_counts_ranks_and_not_sizes():
    # Of the 1,024 ways to sign ten ranks, 43 have negative ones that sum to 10 or less.
    lines = [[*range(1, 10), -1000], list(range(-10, 0)), [1e-9] * 10]
    found = stats.signed_rank_tests(pd.DataFrame(lines))
    assert found["p_holm"].tolist() == pytest.approx([2 * 2 * 43 / 1024, 3 * 2 / 1024, 1])
    assert found["ahead"].tolist() == [True, False, False]


@pytest.mark.parametrize(
    "line", [[3, -1, 1, 0, 2, 2, 5], np.random.default_rng(0).normal(0.5, size=20).round(5)]
)
def test_the_signed_rank_test_is_scipys_exact_one(line):
    (p,) = stats.signed_rank_tests(pd.DataFrame([line]))["p_holm"]
    assert p == pytest.approx(scipy.stats.wilcoxon(line).pvalue)


def test_the_paired_table_agrees_with_scipy():
    scores = {
        "ccc": [80, 83, 81, 85, 79],
        "conal": [79, 83.5, 80, 82, 78],
        "major-vote": [70, 74, 69, 77, 71],
    }
    runs = [run for method, own in scores.items() for run in seeds(method, own)]
    runs += seeds("true-labels", [99, 98, 97, 99, 98])
    found = {line["against"]: line for line in records(runs, show="paired", rows=["last"])}
    assert list(found) == ["major-vote", "conal"]
    for method, factor in (("major-vote", 2), ("conal", 1)):
        expected = scipy.stats.ttest_rel(scores["ccc"], scores[method])
        numbers = [float(found[method][name]) for name in ("low", "high", "p", "p_holm")]
        assert numbers == pytest.approx(
            [*expected.confidence_interval(), expected.pvalue, factor * expected.pvalue]
        )
    assert markdown_tables(runs, show="paired", rows=["last"]) == [
        {
            ("MajorVote", "Last"): {COLUMN: "*+9.40±2.08* p<0.001"},
            ("CoNAL", "Last"): {COLUMN: "+1.10±1.55 p=0.119"},
        }
    ]


def test_runs_on_different_crowds_are_never_paired():
    runs = [
        *seeds("ccc", [80, 82, 84, 86]),
        *seeds("conal", [70, 70, 70]),
        result("conal", 0.1, seed=3, fingerprint="another crowd"),
        *seeds("max-mig", [60, 61, 62, 63], fingerprint="another crowd"),
    ]
    (line,) = records(runs, show="paired", rows=["last"])
    assert (line["against"], line["difference"], line["n"]) == ("conal", "12", "3")
    assert markdown_tables(runs, show="paired")[0]["Max-MIG", "Last"] == {COLUMN: "–"}


def test_one_real_crowd_is_paired_seed_by_seed_and_column_by_column():
    real = {"dataset": "music", "case": "real", "fingerprint": "the crowd"}
    runs = seeds("ccc", [80, 90], **real) + seeds("conal", [70], **real)
    runs += seeds("max-mig", [60, 60], train={"lr": 0.1}, **real)
    (line,) = records(runs, show="paired", rows=["last"])
    assert (line["against"], line["difference"], line["n"]) == ("conal", "10", "1")


@pytest.mark.parametrize(
    ("other", "cell", "note"),
    [
        ([70, 71], "+10.50 [2/3] too few", "too few seeds"),
        ([70.1, 72.1, 74.1], "+9.90 no spread", "a t test does not apply"),
    ],
)
def test_no_test_is_given_where_none_applies(other, cell, note):
    runs = seeds("ccc", [80, 82, 84]) + seeds("conal", other)
    assert markdown_tables(runs, show="paired")[0]["CoNAL", "Last"] == {COLUMN: cell}
    assert note in words(runs, show="paired")


def test_last_minus_best_has_an_interval_and_no_test():
    runs = [result("ccc", [0.5, 0.8, end], seed=seed) for seed, end in enumerate([0.79, 0.78, 0.77])]
    (table,) = markdown_tables(runs + seeds("conal", [60]), show="paired")
    # The differences are -1, -2 and -3, and t at 2 degrees of freedom is 4.303.
    assert table["Its own Best", "Last"] == {COLUMN: "-2.00±2.48"}


def test_ties_with_the_top_score_are_marked():
    runs = [
        *seeds("ccc", [80, 83, 81]),
        *seeds("conal", [81, 80, 80]),
        *seeds("major-vote", [60, 62, 61.5]),
        *seeds("max-mig", [50, 51]),
    ]
    (table,) = markdown_tables(runs, mark_ties=True, rows=["last"])
    assert [cells[COLUMN] for cells in table.values()][:4] == [
        "61.17±1.04",
        "50.50±0.71 [2/3] ?",
        "80.33±0.58 ≈",
        "*81.33±1.53*",
    ]
    standings = [line["against_top"] for line in records(runs, mark_ties=True, rows=["last"])]
    assert standings == ["worse", "untested", "tied", "top"]


def test_mean_ranks_use_only_complete_columns():
    columns = {
        "IND-I": {"ccc": [80], "conal": [70], "major-vote": [60], "true-labels": [99]},
        "IND-II": {"ccc": [70], "conal": [70], "major-vote": [75]},
        "IND-III": {"ccc": [10], "conal": [70]},
        "IND-IV": {"ccc": [10, 10], "conal": [70, 70], "major-vote": [90]},
    }
    runs = [run for case, own in columns.items() for m in own for run in seeds(m, own[m], case=case)]
    found = {r["method"]: (r["mean_rank"], r["columns"]) for r in records(runs, show="ranks", rows=["last"])}
    assert found == {"major-vote": ("2", "2"), "conal": ("2.25", "2"), "ccc": ("1.75", "2")}


def test_cost_compares_only_times_from_the_same_machine():
    runs = [
        *seeds("major-vote", [50, 50], seconds=10),
        result("ccc", seconds=20),
        result("ccc", seed=1, seconds=500, hardware="a slower machine"),
        result("conal", seconds=30, threads=8),
        result("max-mig", seconds=15),
        result("major-vote", seconds=1, case="IND-II"),
        result("ccc", seconds=8, case="IND-II"),
    ]
    (table,) = markdown_tables(runs, show="ranks")
    costs = {name: cells["Cost"] for name, cells in table.items()}
    assert costs == {"MajorVote": "1.00×", "Max-MIG": "1.50× [1/2]", "CoNAL": "–", "CCC": "4.00×"}


def test_recovery_lists_the_methods_that_give_estimates():
    runs = [
        result("ccc", recovery=(0.10, 0.7)),
        result("ccc", seed=1, recovery=(0.12, None)),
        *seeds("crowd-layer", [50, 50], recovery=(0.2, 0.9)),
        *seeds("major-vote", [50, 50]),
    ]
    (table,) = markdown_tables(runs, show="recovery")
    assert {row: cells[COLUMN] for row, cells in table.items()} == {
        ("CrowdLayer", "Error"): "20.00±0.00",
        ("CrowdLayer", "Correlation"): "*0.900±0.000*",
        ("CCC", "Error"): "*11.00±1.41*",
        ("CCC", "Correlation"): "0.700 [1/2]",
    }


def test_the_interval_over_items_is_scipys_and_can_doubt_what_the_seeds_do_not():
    chance = np.random.default_rng(0)
    # Each method is right on its own items in every seed, so the seeds agree on a lead that few items carry.
    right = {"ccc": np.arange(300) < 220, "conal": (np.arange(300) + 60) % 300 < 213}
    right = {method: [own ^ (chance.random(300) < 0.003) for _ in range(5)] for method, own in right.items()}
    runs = [
        result(method, float(own.mean()), seed=seed, right=own)
        for method in right
        for seed, own in enumerate(right[method])
    ]
    (line,) = records(runs, show="paired", rows=["last"])
    test = scipy.stats.ttest_rel(*(100 * np.mean(right[method], axis=0) for method in right))
    assert (float(line["items_low"]), float(line["items_high"])) == pytest.approx(test.confidence_interval())
    assert float(line["items_p_holm"]) == pytest.approx(test.pvalue)
    (table,) = markdown_tables(runs, show="paired")
    assert table["CoNAL", "Last"][COLUMN].startswith("*+2.")
    assert table["CoNAL", "Last, by item"][COLUMN].startswith("+2.")


@pytest.mark.parametrize("other", [None, [True, False] * 4])
def test_there_is_no_interval_over_items_unless_all_runs_predict_one_test_set(other):
    runs = [
        result(m, 0.5, seed=s, right=[True, False] * 2) for m, s in (("ccc", 0), ("ccc", 1), ("conal", 0))
    ]
    assert "by item" in words(runs, show="paired")
    assert "by item" not in words([*runs, result("conal", 0.5, seed=1, right=other)], show="paired")
