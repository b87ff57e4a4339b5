import csv
import io
import math
import subprocess
import sys

import pytest
from scipy.stats import wilcoxon

from crowdbench import InputError, make_leaderboard, write_report
from crowdbench.benchmark.report.leaderboard import print_suite_results
from crowdbench.core.settings.suites import SuiteTask, load_suite
from support.fake_results import entry, markdown_tables, records, result, save, suite_run, words

SUITE = load_suite("real-1")
MUSIC, TWO = ["music"], ["music", "labelme"]


def ranking(runs=None, **options):
    lines = csv.DictReader(io.StringIO(make_leaderboard(runs, format="csv", **options)))
    return {" ".join(filter(None, (line["method"], line["variant"]))): line for line in lines}


def said(runs=None, **options):
    return " ".join(make_leaderboard(runs, **options).split())


@pytest.mark.slow
def test_the_table_has_the_ranks_means_losses_and_costs_of_its_runs():
    # CoNAL wins four games in five against the baseline, and the one that it loses lies in its mean.
    runs = entry("major-vote", 70) + entry("conal", lambda task, seed: 72 if seed else 67, seconds=30)
    runs += entry("mine", lambda task, seed: 50 if task == ("leaves", True) else 80, seconds=5)
    found = ranking(runs)
    assert list(found["mine"])[:7] == ["method", "rank", "elo", "low", "high", "mean", "tasks"]
    names = ("rank", "mean", "tasks", "worst_loss", "worst_loss_to_baseline", "macro_f1", "cost")
    assert [(method, *(line[name] for name in names)) for method, line in found.items()] == [
        ("mine", "1", "78.5", "20", "21", "20", "21.5", "0.5"),
        ("conal", "2", "71", "20", "9", "0", "29", "3"),
        ("major-vote", "3", "70", "20", "10", "0", "30", "1"),
    ]
    assert [found["major-vote"][name] for name in ("elo", "low", "high")] == ["1000"] * 3
    assert float(found["mine"]["low"]) < float(found["mine"]["elo"]) < float(found["mine"]["high"])
    assert float(ranking(runs[:200])["conal"]["elo"]) == pytest.approx(1000 + 400 * math.log10(4), abs=1.5)
    assert make_leaderboard(runs[::-1]) == make_leaderboard(runs)


@pytest.mark.slow
def test_the_top_hides_lower_ranks_and_changes_no_figure():
    scores = {"major-vote": 60, "conal": 65, "union-net": 70, "max-mig": 75, "mine": 80}
    runs = [run for method, score in scores.items() for run in entry(method, score)]
    whole = ranking(runs)
    assert ranking(runs, top=2) == {name: whole[name] for name in ("mine", "max-mig", "major-vote")}
    assert list(ranking(runs, top=1, focus="conal")) == ["mine", "conal", "major-vote"]
    assert "Not shown: 2 methods below rank 2." in said(runs, top=2)
    assert "Not shown" not in said(runs, top=4)
    with pytest.raises(InputError, match="at least 1"):
        make_leaderboard(runs, top=0)


def test_a_data_sets_two_tasks_are_left_out_together():
    def margin(percent):
        line = ranking(entry("major-vote", 70) + entry("conal", percent))["conal"]
        assert line["elo"] == "1000" and line["rank"] == "1"
        return float(line["high"]) - 1000

    # t at 9 degrees of freedom is 2.262. Leaving out a data set moves the wins from 5:5 to 5:4 or 4:5.
    by_data_set = margin(lambda task, seed: 80 if task.dataset in SUITE.datasets[:5] else 60)
    assert by_data_set == pytest.approx(2.262 * 3 * 400 * math.log10(5 / 4), abs=2)
    assert margin(lambda task, seed: 80 if task.sparse else 60) < by_data_set / 3


@pytest.mark.slow
def test_another_score_and_fewer_data_sets_rank_afresh():
    runs = entry("major-vote", 70, datasets=TWO)
    runs += entry("conal", lambda task, seed: 80 if task.dataset == "music" else 60, datasets=TWO)
    assert list(ranking(runs, datasets="music")) == ["conal", "major-vote"]
    assert list(ranking(runs, datasets="music", score="macro-f1")) == ["major-vote", "conal"]
    assert ranking(runs, datasets="music")["conal"]["low"] == ""
    assert "on music only" in said(runs, datasets="music")
    assert "no difference can be significant" in said(runs, datasets=TWO)


@pytest.mark.slow
def test_the_focus_gets_its_lead_over_each_other_method():
    runs = entry("major-vote", 70) + entry("conal", 75)
    runs += entry("mine", lambda task, seed: 80 if task.dataset in SUITE.datasets[:6] else 72)
    found = ranking(runs, focus="mine")
    assert [found[method]["lead_wins"] for method in ("mine", "conal", "major-vote")] == ["", "60", "100"]
    assert float(found["conal"]["lead"]) == pytest.approx(400 * math.log10(1.5), abs=1)
    assert float(found["conal"]["lead_low"]) < 0 < float(found["major-vote"]["lead_low"])
    assert float(found["major-vote"]["lead_p_holm"]) == pytest.approx(2 * 2 / 2**10)
    assert float(found["conal"]["lead_p_holm"]) == pytest.approx(wilcoxon([5] * 6 + [-3] * 4).pvalue)
    assert "mine ranks first, and is significantly better than MajorVote." in said(runs)
    assert "MajorVote is significantly worse than CoNAL and mine." in said(runs, focus="major-vote")
    assert "significantly" not in said(runs, datasets=TWO)
    assert "*" not in said(runs, datasets=TWO, focus="mine") and "*" in said(runs, focus="mine")


@pytest.mark.slow
def test_a_view_ranks_on_one_kind_of_crowd_in_any_suite():
    suite = load_suite("real-2")
    machines = [name for name, member in suite.members.items() if member.annotators != "people"]
    runs = entry("major-vote", 70, suite="real-2")
    runs += entry(
        "mine", lambda task, seed: 60 if task.dataset in machines else 72 + task.sparse, suite="real-2"
    )
    found = {view: ranking(runs, suite="real-2", view=view)["mine"] for view in (None, "machines", "sparse")}
    assert [[line[name] for name in ("rank", "mean", "tasks")] for line in found.values()] == [
        ["1", "69.375", "40"],
        ["2", "60", "10"],
        ["1", "69.75", "20"],
    ]
    gains = csv.DictReader(io.StringIO(make_leaderboard(runs, suite="real-2", view="all", format="csv")))
    gains = {line["view"]: float(line["gain"]) for line in gains}
    assert list(gains) == ["all", "people", "machines", "sparse", "dense", "many-classes", "rare-class"]
    assert [gains[view] for view in ("all", "people", "machines", "sparse")] == [-0.625, 2.5, -10, -0.25]


def test_what_verify_cannot_check_is_marked():
    logged = {"datasets": MUSIC, "curves": {"log_loss": [0.5] * 30}}
    runs = entry("major-vote", 70, **logged) + entry("mine", 75, **logged)
    assert "Log loss (unchecked) | Worst loss | Cost (unchecked)" in said(
        runs, datasets=MUSIC, format="markdown"
    )
    assert ranking(runs, datasets=MUSIC)["mine"]["unchecked"] == "log_loss cost"
    assert "ranking is unchecked" in said(runs, datasets=MUSIC, score="log-loss")
    assert "ranking is unchecked" not in said(runs, datasets=MUSIC)


def test_a_method_that_lacks_anything_is_listed_apart_with_what_it_lacks(caplog):
    runs = entry("major-vote", 70, datasets=TWO) + entry("conal", 75, datasets=TWO)
    ranked = ranking(runs, datasets=TWO)
    runs += entry("half", 99, datasets=MUSIC) + entry("short", 99, datasets=TWO)[:-1]
    runs += entry("broken", 99, datasets=TWO)[1:]
    runs.append(suite_run("broken", SuiteTask("music", False), 0, 0, error="loss is nan"))
    runs += entry("stranger", 99, datasets=TWO, fingerprint="other labels")
    assert ranking(runs, datasets=TWO) == ranked
    for text in (said(runs, datasets=TWO), caplog.text):
        assert "half, with no runs on labelme." in text
        assert "short, with only 4 of the 5 seeds on labelme/sparse." in text
        assert "broken, with 1 failed run on music." in text
        assert "stranger, with other crowd labels" in text
        assert "`leaderboard --suite real-1 --datasets music` ranks short and half" in text


def test_runs_off_protocol_are_never_ranked():
    runs = entry("major-vote", 70, datasets=MUSIC) + entry("conal", 75, datasets=MUSIC)
    runs += entry("cheat", 99, datasets=MUSIC, train={"epochs": 500})
    assert list(ranking(runs, datasets=MUSIC)) == ["conal", "major-vote"]
    assert "off protocol: 10 runs of cheat" in said(runs, datasets=MUSIC)
    assert "cheat" not in words(runs, tag="real-1/default").split("Tasks of real-1/default: test")[1]
    assert "real-1/default, off protocol" in words(runs)


def test_versions_are_never_pooled_and_two_runs_of_one_seed_are_never_averaged():
    runs = entry("major-vote", 70, "tuned", TWO) + entry("mine", 75, "tuned", TWO)
    runs += entry("mine", 80, "tuned", MUSIC, method_version="2")
    runs += entry("mine", 85, "tuned", ["labelme"], method_version="3")
    assert list(ranking(runs, track="tuned", datasets=TWO, versions="all")) == [
        "mine version 1",
        "major-vote",
    ]
    runs += entry("twice", 60, "tuned", TWO) + entry("twice", 99, "tuned", MUSIC, config={"x": 2})
    assert "twice" not in ranking(runs, track="tuned", datasets=TWO)
    assert "twice, with runs under 2 different settings" in said(runs, track="tuned", datasets=TWO)


def test_tuned_settings_may_differ_by_task():
    runs = entry("major-vote", 70, "tuned", TWO) + entry("mine", 75, "tuned", MUSIC, config={"x": 1})
    runs += entry("mine", 85, "tuned", ["labelme"], config={"x": 2}, method_train={"epochs": 4})
    assert ranking(runs, track="tuned", datasets=TWO)["mine"]["mean"] == "80"


def test_own_runs_join_the_reference_and_a_shared_run_counts_once(reference):
    reference += entry("major-vote", 70, datasets=MUSIC) + entry("conal", 75, datasets=MUSIC)
    mine = entry("mine", 72, datasets=MUSIC)
    assert list(ranking(datasets=MUSIC)) == ["conal", "major-vote"]
    assert ranking(mine + reference, datasets=MUSIC) == ranking(mine, datasets=MUSIC)


@pytest.mark.parametrize(
    ("method", "options", "shown"),
    [
        ("ccc", {}, "the reference entry of ccc holds the same runs"),
        ("ccc", {"error": "failed"}, "the reference entry of ccc holds the same runs"),
        ("ccc", {"config": {"x": 1}}, "CCC (local)"),
        ("ccc", {"method_version": "99"}, "CCC (version 99)"),
        ("ccc", {"method_version": "0+ab"}, "CCC (version 0+ab)"),
        ("major-vote", {"method_version": "99"}, "MajorVote (version 99)"),
        ("other", {"title": "CCC"}, "CCC [other]"),
        ("other", {"fingerprint": "other labels"}, "other, with other crowd labels"),
    ],
)
def test_nothing_displaces_a_reference_entry(reference, method, options, shown):
    reference += entry("major-vote", 70, datasets=MUSIC) + entry("ccc", 80, datasets=MUSIC, seconds=30)
    theirs = entry(method, 50, datasets=MUSIC, seconds=999, **options)
    found = ranking(theirs, datasets=MUSIC)
    assert [found["ccc"][name] for name in ("rank", "mean", "cost", "reference")] == ["1", "80", "3", "true"]
    assert [found["major-vote"][name] for name in ("elo", "mean")] == ["1000", "70"]
    text = said(theirs, datasets=MUSIC)
    assert shown in text and "CCC ranks first" in text
    by_task = records(theirs, tag="real-1/default")
    assert {line["mean"] for line in by_task} >= {"70", "80"}


def test_an_ablation_is_ranked_beside_its_method_and_tested_against_it(reference):
    reference += entry("major-vote", 70) + entry("ccc", 80)
    runs = entry("ccc", 75, config={"a": 1}, changed={"ccc.a": 1})
    runs += entry("ccc", 72, config={"a": 1, "b": "x"}, changed={"ccc.a": 1, "ccc.b": "x"})
    found = ranking(runs, focus="ccc")
    assert [(name, line["lead_wins"]) for name, line in found.items()] == [
        ("ccc", ""),
        ("ccc a=1", "100"),
        ("ccc a=1, b=x", "100"),
        ("major-vote", "100"),
    ]
    (table,) = markdown_tables(runs, tag="real-1/default")
    assert [name for name, _ in table][:4] == ["MajorVote", "CCC", "CCC (a=1)", "CCC (a=1, b=x)"]


@pytest.mark.parametrize("hardware", [{"hardware": "a laptop"}, {}], ids=["other name", "same name"])
def test_a_cost_is_marked_until_the_baseline_runs_on_the_same_machine(reference, hardware):
    reference += entry("major-vote", 70, datasets=MUSIC, seconds=10)
    reference += entry("conal", 72, datasets=MUSIC, seconds=30)
    mine = entry("mine", 75, datasets=MUSIC, seconds=40, **hardware)
    assert "4.0× ≠" in said(mine, datasets=MUSIC)
    mine += entry("major-vote", 70, datasets=MUSIC, seconds=20, **hardware)
    assert "≠" not in said(mine, datasets=MUSIC)
    costs = {method: line["cost"] for method, line in ranking(mine, datasets=MUSIC).items()}
    assert costs == {"mine": "2", "conal": "3", "major-vote": "1"}


@pytest.mark.slow
def test_copies_of_the_reference_runs_in_your_folder_are_not_your_timings(reference, tmp_path):
    reference += entry("major-vote", 70, datasets=MUSIC, seconds=10)
    save(tmp_path / "copied", reference)
    # Unequal times, so that the cost changes if a copy hides any seed of the retrained baseline.
    slots = [(SuiteTask("music", sparse), seed) for sparse in (False, True) for seed in range(5)]
    save(
        tmp_path,
        [suite_run("mine", task, seed, 75, seconds=20 + 5 * seed**2 + 5 * seed) for task, seed in slots],
    )
    assert "6.0× ≠" in said(tmp_path, datasets=MUSIC)
    save(tmp_path, entry("major-vote", 70, datasets=MUSIC, seconds=20))
    assert ranking(tmp_path, datasets=MUSIC)["mine"]["cost"] == "3"
    assert "3.0×</td>" in write_report(tmp_path, tmp_path / "report").read_text(encoding="utf-8")


def test_the_marks_say_how_many_tasks_they_have():
    right = [True] * 3 + [False]
    runs = entry("major-vote", 75, datasets=TWO, right=right) + entry("true-labels", 95, datasets=MUSIC)
    runs += entry("conal", lambda task, seed: 90 if task.dataset == "music" else 80, datasets=TWO)
    text = said(runs, datasets=TWO)
    assert "TrueLabels (ceiling) [2/4] 95.00 5.00 – Commonest class 25.00 " in text
    assert "On the 2 tasks that TrueLabels has, CoNAL averages 90.00." in text
    assert list(ranking(runs, datasets=TWO)) == ["conal", "major-vote"]


def test_without_the_baseline_the_mean_is_1000():
    runs = entry("ccc", 70, datasets=MUSIC) + entry("conal", 75, datasets=MUSIC)
    assert sum(float(line["elo"]) for line in ranking(runs, datasets=MUSIC).values()) == pytest.approx(2000)
    assert "major-vote is not ranked here" in said(runs, datasets=MUSIC)


@pytest.fixture
def shipped(reference):
    """A whole default track, and a tuned track on two data sets."""
    for method, percent in (("major-vote", 70), ("conal", 75)):
        reference += entry(method, percent) + entry(method, percent + 5, "tuned", TWO)


def test_the_default_track_is_the_default_and_a_notice_says_where_your_runs_are(shipped, caplog, capsys):
    mine = entry("mine", 77, "tuned", TWO)
    assert [line["track"] for line in ranking(mine, datasets=TWO).values()] == ["default"] * 2
    assert "`--suite real-1 --track tuned`" in caplog.text
    assert "`leaderboard --suite real-1 --track tuned --datasets music,labelme` ranks" in said(track="tuned")
    print_suite_results(mine)
    printed = " ".join(capsys.readouterr().out.split())
    assert (
        "tuned track, on music, labelme only" in printed and "2 mine" in printed and "Lead of mine" in printed
    )


def test_a_method_with_nobody_to_play_has_no_rank():
    mine = entry("mine", 77, datasets=MUSIC)
    assert [ranking(mine, datasets=MUSIC)["mine"][name] for name in ("rank", "elo", "mean")] == ["", "", "77"]
    assert "Nothing is ranked" in said(mine)
    with pytest.raises(InputError, match="no runs on 18 tasks"):
        ranking(mine)


@pytest.mark.slow
def test_the_command_takes_results_if_there_is_such_a_folder(shipped, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("leaderboard").out == make_leaderboard()
    assert "MajorVote" in cli("table", "--tag", "real-1/tuned").out
    mine = entry("mine", 77, datasets=MUSIC)
    save(tmp_path / "results", mine)
    done = cli("leaderboard", "--track", "default", "--datasets", "music", "--format", "csv")
    assert done.out == make_leaderboard(mine, track="default", datasets=MUSIC, format="csv")
    assert done.out.splitlines()[1].startswith("mine,1,")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--track", "tuend"], "Did you mean 'tuned'"),
        (["--datasets", "fmnist"], "Unknown data set"),
        (["--focus", "conl"], "Did you mean 'conal'"),
        (["--track", "tuned"], "no runs of real-1/tuned"),
        (["--suite", "real-2", "--view", "dense"], "--suite real-1"),
        (["--view", "machines"], "--view machines"),
        (["--view", "all"], "--view all"),
        (["--score", "log-loss"], "have no log-loss"),
    ],
)
def test_mistakes_exit_with_2(cli, tmp_path, options, message):
    done = cli(
        "leaderboard", save(tmp_path, entry("conal", 70, datasets=MUSIC)), "--datasets", "music", *options
    )
    assert (done.status, done.out) == (2, "") and message in done.err


@pytest.mark.slow
def test_the_command_loads_no_heavy_library(tmp_path):
    save(tmp_path, entry("mine", 70, datasets=MUSIC))
    command = [sys.executable, "-X", "importtime", "-m", "crowdbench", "leaderboard", tmp_path]
    command += ["--suite", "real-1"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "numpy" in loaded and not loaded & {"torch", "matplotlib", "sklearn"}


def test_table_keeps_the_suites_tasks_out_of_the_way_but_has_them(reference):
    reference += entry("major-vote", 70, datasets=TWO)
    runs = [result(), *entry("mine", lambda task, seed: 75 + task.sparse, datasets=TWO)]
    assert "MUSIC" not in words(runs) and "`--tag real-1/default`" in words(runs)
    assert {line["tag"] for line in records(runs)} == {"", "real-1/default"}
    (table,) = markdown_tables(runs, tag="real-1/default")
    assert list(table) == [("MajorVote", "Last"), ("mine", "Last")]
    assert list(table["mine", "Last"].items())[:2] == [
        ("MUSIC all labels", "*75.00±0.00*"),
        ("MUSIC sparse", "*76.00±0.00*"),
    ]
