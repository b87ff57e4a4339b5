import numpy as np
import pytest
from scipy.stats import ttest_rel

from crowdbench import InputError
from crowdbench.benchmark.report.sweeps import show_sweep
from crowdbench.benchmark.store.results import save_sweep
from support.fake_results import markdown_tables, records, save, seeds, sweep, words


def at_workload(value, percents, method="ccc", **options):
    changed = {"crowd.annotations_per_annotator": value, **options.pop("changed", {})}
    crowd = {"annotations_per_annotator": value}
    return seeds(method, percents, crowd=crowd, changed=changed, annotators=round(3000 / value), **options)


def with_groups(groups, percents, rate=0.5):
    changed = {
        f"ccc.{k}": v for k, v, default in (("groups", groups, 30), ("rate", rate, 0.5)) if v != default
    }
    return seeds("ccc", percents, config={"groups": groups, "rate": rate}, changed=changed)


def store(folder, axis, runs_by_value, shared=()):
    save_sweep(folder, sweep(axis, runs_by_value, shared))
    return save(folder, [run for runs in runs_by_value.values() for run in runs])


def last(folder, **options):
    tables = markdown_tables(folder, rows=["last"], **options)
    return [{name: list(cells.values()) for (name, _), cells in table.items()} for table in tables]


def test_only_shared_runs_are_in_the_main_table_too(tmp_path):
    default = with_groups(30, [80])
    store(
        tmp_path, "ccc.groups", {100: with_groups(100, [75]), 5: with_groups(5, [70]), 30: default}, default
    )
    assert last(tmp_path) == [{"CCC": ["80.00"]}, {"CCC": ["70.00", "80.00", "75.00"]}]
    assert last(tmp_path, sweeps=False) == [{"CCC": ["80.00"]}]
    found = [(line["sweep"], line["value"], line["mean"]) for line in records(tmp_path, rows=["last"])]
    assert found == [
        ("", "", "80"),
        ("ccc.groups", "5", "70"),
        ("ccc.groups", "30", "80"),
        ("ccc.groups", "100", "75"),
    ]


def test_reruns_with_more_seeds_methods_and_values_merge(tmp_path):
    axis = "annotations-per-annotator"
    store(tmp_path, axis, {10: at_workload(10, [60]), 160: at_workload(160, [80])})
    store(tmp_path, axis, {10.0: at_workload(10, [60, 62]) + at_workload(10, [50, 50], "conal")})
    store(tmp_path, axis, {40: at_workload(40, [70])})
    (table,) = markdown_tables(tmp_path)
    assert table["CCC", "Last"] == {
        "Annotations per annotator 10 (realised 10.0)": "*61.00±1.41*",
        "Annotations per annotator 40 (realised 40.0)": "70.00",
        "Annotations per annotator 160 (realised 157.9)": "80.00",
    }


def test_sweeps_with_other_shared_settings_stay_apart(tmp_path):
    axis, slower = "annotations-per-annotator", {"train": {"lr": 0.1}, "changed": {"train.lr": 0.1}}
    store(tmp_path, axis, {10: at_workload(10, [60]), 40: at_workload(40, [70])})
    store(tmp_path, axis, {160: at_workload(160, [20], **slower)})
    assert last(tmp_path) == [{"CCC": ["60.00", "70.00"]}, {"CCC": ["20.00"]}]
    assert "on Fashion-MNIST IND-I, train.lr=0.1:" in words(tmp_path)


def test_sweeps_with_other_settings_of_the_method_are_other_rows(tmp_path):
    store(tmp_path, "ccc.groups", {5: with_groups(5, [70]), 30: with_groups(30, [80])})
    store(tmp_path, "ccc.groups", {100: with_groups(100, [40], rate=2)})
    assert last(tmp_path) == [{"CCC": ["70.00", "80.00", "–"], "CCC (rate=2)": ["–", "–", "40.00"]}]


def test_a_setting_that_follows_the_axis_does_not_split_the_curve(tmp_path):
    runs = {
        name: seeds("ccc", [percent], train={"backbone": name, "hidden": percent}, config={"size": percent})
        for name, percent in (("mlp", 60), ("cnn", 70))
    }
    assert last(store(tmp_path, "train.backbone", runs)) == [{"CCC": ["60.00", "70.00"]}]


def test_runs_without_a_result_are_counted_but_not_those_filtered_out(tmp_path):
    done = at_workload(10, [60]) + at_workload(10, [50], "conal")
    save_sweep(tmp_path, sweep("annotations-per-annotator", {10: done, 40: at_workload(40, [70, 71])}))
    assert "without a result: 2, at 40." in words(save(tmp_path, done), methods=["ccc"])


def test_a_methods_own_setting_is_paired_against_the_presets_value(tmp_path):
    store(tmp_path, "ccc.groups", {5: with_groups(5, [79, 80, 81]), 30: with_groups(30, [80, 82, 84])})
    (line,) = records(tmp_path, show="paired", rows=["last"])
    assert (line["value"], line["against_variant"], line["difference"]) == ("5", "ccc.groups=30", "-2")
    assert float(line["high"]) == pytest.approx(-2 + 4.302653 / 3**0.5)


@pytest.mark.slow
def test_show_sweep_prints_its_table_and_writes_its_figure(tmp_path, capsys, caplog):
    runs = {value: seeds("ccc", [70 + value, 72], config={"grouping": value}) for value in (True, False)}
    paths = show_sweep(sweep("ccc.grouping", runs), [*runs[True], *runs[False]], tmp_path / "figures")
    assert [path.read_bytes()[:4] for path in paths] == [b"%PDF", b"\x89PNG"]
    paths[1].write_bytes(b"edited")
    assert show_sweep(sweep("ccc.grouping", runs), [*runs[True], *runs[False]], tmp_path / "figures") == []
    assert paths[1].read_bytes() == b"edited" and f"{paths[1]} exists" in caplog.text
    assert show_sweep(sweep("ccc.grouping", runs), runs[True] + runs[False], paths[0].parent, True) == paths
    assert paths[1].read_bytes()[:4] == b"\x89PNG"
    shown = " ".join(capsys.readouterr().out.split())
    assert "Method true false" in shown and "Last 71.50±0.71 71.00±1.41" in shown


def test_a_sweep_whose_runs_all_failed_has_a_table_and_no_figure(tmp_path, capsys):
    runs = at_workload(10, [60], error="diverged")
    assert show_sweep(sweep("annotations-per-annotator", {10: runs}), runs, tmp_path) == []
    assert "diverged" in capsys.readouterr().out


def test_an_axis_shows_its_own_sweeps_alone(tmp_path):
    default = with_groups(30, [80])
    store(tmp_path, "ccc.groups", {5: with_groups(5, [70]), 30: default}, default)
    store(tmp_path, "annotations-per-annotator", {10: at_workload(10, [60]), 40: at_workload(40, [65])})
    assert last(tmp_path, axis="ccc.groups") == [{"CCC": ["70.00", "80.00"]}]
    assert last(tmp_path, axis="Annotations_per_annotator") == [{"CCC": ["60.00", "65.00"]}]
    with pytest.raises(InputError, match=r"imbalance.*ccc\.groups"):
        last(tmp_path, axis="imbalance")
    with pytest.raises(InputError, match="--no-sweeps"):
        last(tmp_path, axis="ccc.groups", sweeps=False)
    with pytest.raises(InputError, match="in no sweep"):
        last(default, axis="ccc.groups")


def test_cases_filter_main_tables_and_sweeps(tmp_path):
    save(tmp_path, seeds("ccc", [80]) + seeds("ccc", [70], case="IND-II") + seeds("ccc", [60], case="real"))
    store(tmp_path, "annotations-per-annotator", {10: at_workload(10, [50]), 40: at_workload(40, [55])})
    assert last(tmp_path, cases="ind-ii,real") == [{"CCC": ["70.00"]}, {"CCC": ["60.00"]}]
    assert last(tmp_path, cases=["IND-I"]) == [{"CCC": ["80.00"]}, {"CCC": ["50.00", "55.00"]}]
    with pytest.raises(InputError, match=r"COR-I.*IND-II"):
        last(tmp_path, cases=["COR-I"])


def store_workloads(folder, percents):
    runs = {
        value: [run for method, own in methods.items() for run in at_workload(value, own, method)]
        for value, methods in percents.items()
    }
    return store(folder, "annotations-per-annotator", runs)


def test_the_trend_is_scipys_test_of_the_leads_at_the_two_ends(tmp_path):
    percents = {
        160: {"ccc": [85, 86, 88, 87], "conal": [84, 86, 86, 87], "max-mig": [80, 84, 83, 81]},
        10: {"ccc": [80, 83, 81, 82], "conal": [74, 79, 73, 77], "max-mig": [78, 80, 77, 79]},
        40: {"ccc": [99, 99, 99, 99], "conal": [10, 20, 30, 40]},
    }
    found = records(store_workloads(tmp_path, percents), show="trend", rows=["last"])
    assert [(line["against"], line["value"], line["against_value"]) for line in found] == [
        ("max-mig", "10", "160"),
        ("conal", "10", "160"),
    ]
    for line, holm_factor in zip(found, (1, 2), strict=True):
        test = ttest_rel(*(np.subtract(percents[v]["ccc"], percents[v][line["against"]]) for v in (10, 160)))
        assert (float(line["low"]), float(line["high"])) == pytest.approx(test.confidence_interval())
        assert float(line["p_holm"]) == pytest.approx(holm_factor * test.pvalue)
    assert "CCC's lead at 10 minus its lead at 160" in words(tmp_path, show="trend")


def test_the_trend_counts_only_seeds_that_both_methods_have_at_both_ends(tmp_path):
    percents = {
        10: {"ccc": [80, 83, 81], "conal": [74, 79, 10], "max-mig": [70, 70, 70]},
        160: {"ccc": [85, 86, 88], "conal": [84, 86]},
    }
    assert last(store_workloads(tmp_path, percents), show="trend") == [
        {"Max-MIG": ["–"], "CoNAL": ["+4.50 [2/3] too few"]}
    ]


def test_a_trend_needs_a_sweep_and_a_rival(tmp_path):
    save(tmp_path, seeds("ccc", [80]) + seeds("conal", [70]))
    store_workloads(tmp_path, {10: {"ccc": [60]}, 40: {"ccc": [70]}})
    with pytest.raises(InputError, match="A trend needs a sweep"):
        last(tmp_path, show="trend")


def test_the_terminal_only_names_sweeps_unless_asked(cli, tmp_path):
    default = with_groups(30, [80])
    store(tmp_path, "ccc.groups", {5: with_groups(5, [70]), 30: default}, default)
    shown = cli("table", tmp_path).out
    assert "70.00" not in shown and "Not shown: the sweeps of ccc.groups." in shown
    assert "70.00" in cli("table", tmp_path, "--sweeps").out
    assert "ccc.groups" not in cli("table", tmp_path, "--no-sweeps").out


def test_one_record_that_shares_a_run_brings_it_into_the_main_table(tmp_path):
    first, second = with_groups(5, [70, 90])
    store(tmp_path, "ccc.groups", {5: [first, second]}, [first])
    assert last(tmp_path, sweeps=False) == [{"CCC (groups=5)": ["70.00"]}]
    save_sweep(tmp_path, sweep("asked", {}, [second]))
    assert last(tmp_path) == [{"CCC (groups=5)": ["80.00±14.14"]}, {"CCC": ["80.00±14.14"]}]
