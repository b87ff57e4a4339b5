import random
import subprocess
import sys

import pytest

from crowdbench.benchmark.report.text import make_table
from crowdbench.core.util.errors import InputError
from support.fake_results import grid, markdown_tables, records, result, save, seeds, words

COLUMN = "Fashion-MNIST IND-I"


def column(results, heading=COLUMN, **options):
    (table,) = markdown_tables(results, **options)
    return {row: cells[heading] for row, cells in table.items()}


def last(results, heading=COLUMN, **options):
    return {name: cell for (name, _), cell in column(results, heading, rows=["last"], **options).items()}


def test_best_last_and_selected_are_read_from_each_seeds_own_curve():
    runs = [
        result(accuracy=[0.9, 0.6, 0.5, 0.7], seed=0, selected=1),
        result(accuracy=[0.4, 0.5, 0.8, 0.6], seed=1, selected=0),
    ]
    assert column(runs) == {
        ("CCC", "Best"): "85.00±7.07",
        ("CCC", "Last"): "65.00±7.07",
        ("CCC", "Selected"): "50.00±14.14",
    }


def test_csv_starts_with_the_promised_columns_and_is_in_percent():
    found = records(seeds("ccc", [70, 72, 77]) + seeds("conal", [60], case="IND-II"))
    assert list(found[0])[:7] == ["dataset", "case", "method", "metric", "mean", "std", "n"]
    assert [list(line.values())[:7] for line in found if line["metric"] == "last"] == [
        ["fmnist", "IND-I", "ccc", "last", "73", "3.605551275", "3"],
        ["fmnist", "IND-II", "conal", "last", "60", "", "1"],
    ]
    assert {line["metric"] for line in found} == {"best", "last"}


def test_ties_as_printed_are_bold_and_the_ceiling_is_left_out_of_bold_and_margin():
    runs = (
        seeds("true-labels", [99]) + seeds("ccc", [80]) + seeds("conal", [81.004]) + seeds("mine", [80.996])
    )
    found = last(runs + seeds("major-vote", [50]))
    assert list(found.items()) == [
        ("MajorVote", "50.00"),
        ("CoNAL", "*81.00*"),
        ("mine", "*81.00*"),
        ("CCC", "80.00"),
        ("M.I.", "↓1.00"),
        ("TrueLabels (ceiling)", "99.00"),
    ]


def test_the_focus_goes_last_and_takes_the_margin():
    runs = seeds("ccc", [80]) + seeds("max-mig", [82.5]) + seeds("true-labels", [99])
    assert list(last(runs, focus="Max_MIG").items())[:3] == [
        ("CCC", "80.00"),
        ("Max-MIG", "*82.50*"),
        ("M.I.", "↑2.50"),
    ]
    with pytest.raises(InputError, match="Did you mean 'max-mig'"):
        make_table(runs, focus="max-mug")
    with pytest.raises(InputError, match="ceiling"):
        make_table(runs, focus="true-labels")


def test_other_scores_are_taken_at_the_epoch_of_best_accuracy_and_lower_may_win():
    runs = [
        result("ccc", [0.5, 0.8, 0.7], curves={"log_loss": [0.1, 0.9, 0.4]}, selected=0),
        result("conal", [0.9, 0.8, 0.7], curves={"log_loss": [0.7, 0.2, 0.65]}, selected=1),
    ]
    found = column(runs, score="log_loss")
    assert [found["CCC", row] for row in ("Best", "Last", "Selected")] == ["0.900", "*0.400*", "*0.100*"]
    assert [found["M.I.", row] for row in ("Best", "Last", "Selected")] == ["↓0.200", "↑0.250", "↑0.100"]
    assert column(runs, score="macro-f1")["CCC", "Last"] == "n/a"


def test_gaps_and_failures_show_as_such():
    runs = [
        *seeds("major-vote", [50, 52, 54]),
        *seeds("ccc", [70, 72]),
        result("ccc", seed=2, error="loss is nan"),
        result("conal", error="out of memory"),
        *seeds("max-mig", [60], case="IND-II"),
    ]
    assert last(runs) == {
        "MajorVote": "52.00±2.00",
        "Max-MIG": "–",
        "CoNAL": "failed",
        "CCC": "*71.00±1.41* [2/3]",
        "M.I.": "↑19.00 †",
    }
    assert f"Failed: CCC on {COLUMN}, seed 2: loss is nan" in words(runs)
    conal = next(line for line in records(runs) if line["method"] == "conal")
    assert [conal[name] for name in ("mean", "n", "failed", "missing")] == ["", "0", "1", "2"]


def test_a_run_counts_once_and_a_retry_replaces_its_failure():
    runs = seeds("ccc", [70, 72])
    assert last([*runs, *runs, result("ccc", seed=1, error="killed")]) == {"CCC": "71.00±1.41"}


@pytest.mark.parametrize(
    ("other", "labels"),
    [
        ({"train": {"lr": 0.1}, "changed": {"train.lr": 0.1}}, ["cpu preset", "train.lr=0.1"]),
        ({"train": {"lr": 0.1}, "preset": "paper"}, ["cpu", "paper"]),
        ({"train": {"lr": 0.1}}, ["train.lr=0.001", "train.lr=0.1"]),
        ({"data_identity": "new"}, ["data=fmnist", "data=new"]),
    ],
)
def test_different_shared_settings_are_different_columns(other, labels):
    runs = [result(accuracy=0.6), result(accuracy=0.8, seed=1, **other)]
    (table,) = markdown_tables(runs)
    assert table["CCC", "Last"] == {f"{COLUMN} ({labels[0]})": "60.00", f"{COLUMN} ({labels[1]})": "80.00"}


@pytest.mark.parametrize(
    ("other", "names"),
    [
        ({"config": {"groups": 5}, "changed": {"ccc.groups": 5}}, ["CCC", "CCC (groups=5)"]),
        ({"config": {"groups": 50}}, ["CCC (groups=30)", "CCC (groups=50)"]),
        ({"config": {"groups": 30}, "method_version": "2"}, ["CCC (version 1)", "CCC (version 2)"]),
        (
            {"config": {"groups": 30}, "method_train": {"lr": 0.1}, "changed": {"ccc.train.lr": 0.1}},
            ["CCC", "CCC (train.lr=0.1)"],
        ),
    ],
)
def test_variants_in_one_column_are_different_rows(other, names):
    runs = [result(accuracy=0.6, config={"groups": 30}), result(accuracy=0.8, **other)]
    assert last(runs, versions="all") == dict(zip(names, ["60.00", "*80.00*"], strict=True))
    assert len({line["variant"] for line in records(runs, versions="all")}) == 2


def test_a_margin_is_over_other_methods_and_not_over_the_focus_own_variants():
    runs = (
        seeds("conal", [60]) + seeds("ccc", [70]) + seeds("ccc", [75], config={"g": 5}, changed={"ccc.g": 5})
    )
    found = last(runs)
    assert (found["M.I. of CCC"], found["M.I. of CCC (g=5)"]) == ("↑10.00", "↑15.00")


def test_tags_and_kinds_of_crowd_are_separate_tables_with_one_row_per_method():
    runs = [result(accuracy=0.5)]
    for dataset, groups in (("music", 5), ("labelme", 9)):
        real = {"dataset": dataset, "case": "real"}
        runs.append(result(accuracy=0.6, config={"groups": groups}, **real))
        runs.append(
            result(accuracy=0.7, config={"r": groups}, changed={"ccc.r": groups}, tag="tuned", **real)
        )
    assert markdown_tables(runs, rows=["last"]) == [
        {("CCC", "Last"): {COLUMN: "50.00"}},
        {("CCC", "Last"): {"LabelMe": "60.00", "MUSIC": "60.00"}},
        {("CCC", "Last"): {"LabelMe": "70.00", "MUSIC": "70.00"}},
    ]
    assert "Real crowds, tuned" in words(runs)


def test_one_row_says_where_its_settings_were_changed():
    runs = [result(), result(case="IND-II", config={"groups": 5}, changed={"ccc.groups": 5})]
    assert "CCC has groups=5 on Fashion-MNIST IND-II." in words(runs)
    assert list(last(runs[1:], "Fashion-MNIST IND-II")) == ["CCC (groups=5)"]


def test_a_double_ablation_is_named_by_both_of_its_settings():
    own = {"grouping": False, "meta_source": "own"}
    runs = [result(), result(config=own, changed={f"ccc.{name}": value for name, value in own.items()})]
    assert list(last(runs)) == ["CCC", "CCC (grouping=false, meta_source=own)"]


def test_a_method_with_its_own_learner_is_marked_and_stays_out_of_the_protocol():
    runs = [
        result(),
        result("ridge", [0.9], train={"epochs": 3}, method_train={"epochs": 1}, own_learner=True),
    ]
    assert "ridge ‡" in last(runs)
    assert "‡: has a learner of its own" in words(runs) and "; 3 epochs;" in words(runs)
    assert [line["own_learner"] for line in records(runs, rows="last")] == ["true", "false"]


def test_flags_with_several_values_accumulate(cli, tmp_path):
    save(tmp_path, [result("ccc"), result("conal"), result("mine"), result("max-mig")])
    repeated = cli(
        "table", tmp_path, "--methods", "ccc,conal", "--methods", "mine", "--rows", "last", "--rows", "best"
    )
    assert repeated.out == make_table(tmp_path, methods=["ccc", "conal", "mine"], rows=["last", "best"])


def test_the_caption_states_each_columns_protocol():
    runs = seeds("ccc", [70, 71], dataset="music", case="real")
    runs.append(result(accuracy=[0.5] * 4, dataset="cifar10n", case="real", note="Its ids are doubtful."))
    text = words(runs)
    assert (
        "cpu preset; an MLP; 4 epochs (CIFAR-10N), 3 epochs (MUSIC); 1 seed (CIFAR-10N), 2 seeds (MUSIC)"
        in text
    )
    assert "optimistic" in text
    assert "CIFAR-10N: Its ids are doubtful." in text


def test_a_column_of_different_data_files_is_flagged(caplog):
    assert "data files differ" not in words([result(), result(seed=1)])
    assert "data files differ" in words([result(), result(seed=1, inputs="other files")])
    assert "data files differ" in caplog.text


@pytest.mark.slow
def test_folds_are_averaged_into_ranked_agreement():
    def folds(method, seed, *curves):
        mine = {"dataset": "mine", "case": "real", "seed": seed, "selected": 0}
        return [result(method, curve, fold=(index, 2), **mine) for index, curve in enumerate(curves)]

    runs = [
        *folds("major-vote", 0, [0.8, 0.4, 0.3], [0.2, 0.8, 0.5]),
        *folds("major-vote", 1, [0.9, 0.9, 0.9]),
        *folds("conal", 0, 0.5, 0.6),
        *folds("conal", 1, 0.5, 0.4),
    ]
    assert list(column(runs, "mine").items()) == [
        (("CoNAL", "Best"), "50.00±7.07"),
        (("CoNAL", "Last"), "*50.00±7.07* #1"),
        (("MajorVote", "Best"), "*60.00* [1/2]"),
        (("MajorVote", "Last"), "40.00 [1/2] #2"),
    ]
    assert "cross-validated agreement with held-out crowd labels" in words(runs)
    for format in ("terminal", "csv"):
        for show in ("scores", "paired", "ranks"):
            assert "accuracy" not in make_table(runs, format=format, show=show, focus="conal").lower()
    with pytest.raises(InputError, match="no test set"):
        make_table(runs, score="macro-f1")


def test_published_numbers_stand_beside_ours_with_the_reasons_they_differ():
    found = column(seeds("ccc", [70]) + seeds("major-vote", [50]), f"{COLUMN} (paper ≠)", published=True)
    assert found["MajorVote", "Last"] == "61.00±0.65"
    assert found["CCC", "Last"] == "*92.51±0.06*"
    assert found["M.I.", "Last"] == "↑4.29"

    def reasons(**options):
        return records([result(**options)], published=True)[0]["not_like_for_like"]

    real = {"case": "real", "preset": "paper"}
    assert "noise rates are ours" in reasons(preset="paper")
    assert reasons(dataset="music", **real) == "the authors' settings are known only for CIFAR-10N"
    assert reasons(dataset="cifar10n", case="real") == "ours use the cpu preset"
    assert reasons(dataset="cifar10n", changed={"train.epochs": 3}, **real).startswith(
        "settings were changed"
    )
    assert reasons(dataset="cifar10n", **real) == ""


def test_methods_and_data_sets_can_be_chosen():
    runs = (
        seeds("ccc", [70]) + seeds("conal", [60]) + seeds("mine", [90]) + seeds("ccc", [1], dataset="cifar10")
    )
    assert markdown_tables(runs, methods=["paper"], datasets=["Fashion-MNIST"], rows="last") == [
        {
            ("CoNAL", "Last"): {COLUMN: "60.00"},
            ("CCC", "Last"): {COLUMN: "*70.00*"},
            ("M.I.", "Last"): {COLUMN: "↑10.00"},
        }
    ]
    with pytest.raises(InputError, match="No run has both"):
        make_table(runs, methods=["mine"], datasets=["cifar10"])


def test_the_order_of_results_changes_nothing():
    runs = grid(("ccc", "mine", "conal"), epochs=3)
    assert make_table(random.Random(0).sample(runs, len(runs))) == make_table(runs)


def test_the_command_keeps_notices_out_of_its_csv(cli, tmp_path):
    runs = seeds("ccc", [70, 72])
    (save(tmp_path, runs) / "broken").mkdir()
    (tmp_path / "broken" / "result.json").write_text("{")
    done = cli("table", tmp_path, "--format", "csv", "--rows", "last")
    assert (done.status, done.out) == (0, make_table(runs, format="csv", rows=["last"]))
    assert "broken" in done.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format", "latx"], "Did you mean 'latex'"),
        (["--rows", "best,lst"], "Did you mean 'last'"),
        (["--show", "paired"], "another method"),
        (["--show", "recovery"], "estimates of annotator accuracy"),
        (["--published", "--score", "log-loss"], "only accuracies"),
    ],
)
def test_mistakes_exit_with_2(cli, tmp_path, options, message):
    done = cli("table", save(tmp_path, [result()]), *options)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


@pytest.mark.parametrize("command", ["table", "report"])
def test_an_empty_folder_gets_a_message(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    done = cli(command, tmp_path)
    assert done.status == 2
    assert "holds no results" in done.err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_table_command_loads_no_heavy_library(tmp_path):
    save(tmp_path, seeds("ccc", [70, 72, 73]) + seeds("conal", [60, 61, 65]))
    command = [sys.executable, "-X", "importtime", "-m", "crowdbench", "table", tmp_path]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "pydantic" in loaded
    assert not loaded & {"torch", "scipy", "matplotlib", "sklearn"}


def test_a_margin_over_different_rivals_says_how_many():
    runs = [
        run for case in ("IND-I", "IND-II") for m in ("ccc", "conal") for run in seeds(m, [70], case=case)
    ]
    assert list(markdown_tables(runs)[0]["M.I.", "Last"].values()) == ["0.00", "0.00"]
    runs += seeds("max-mig", [75])
    assert list(markdown_tables(runs)[0]["M.I.", "Last"].values()) == ["↓5.00 (of 2)", "0.00 (of 1)"]
    assert "the best of n others" in words(runs)


def test_methods_that_lack_most_columns_follow_the_main_tables():
    runs = grid(("conal", "ccc"), ("fmnist",), seeds=1, epochs=3) + seeds("mine", [99])
    runs += seeds("ccc", [70], dataset="music", case="real")
    simulated, real, wider = markdown_tables(runs)
    assert {name for name, _ in simulated} == {"CoNAL", "CCC", "M.I."}
    assert list(real["CCC", "Last"]) == ["MUSIC"]
    assert wider["mine", "Last"] == {COLUMN: "*99.00*"} and wider["M.I.", "Last"][COLUMN].startswith("↓")
    assert "Bold and M.I. leave out mine" in words(runs)
    for asked in ({"methods": "all"}, {"focus": "mine"}):
        assert ("mine", "Best") in markdown_tables(runs, **asked)[0]
    assert len(records(runs, rows="last")) == len(runs)


def test_control_codes_in_names_are_spelt_out_in_tables_and_notices(caplog):
    name = "a\x1b]0;title\x07\x9b2J"
    text = words([result(name, dataset=name), result(name, dataset=name, seed=1, inputs="other files")])
    assert r"a\x1b]0;title\x07\x9b2J" in text
    assert text.isprintable() and caplog.messages[0].isprintable()
