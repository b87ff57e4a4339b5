"""Running, packing and verifying, on a suite cut down to one small data set."""

import io
import json
import re
import shutil
import zipfile
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean

import crowdbench
from crowdbench import Execution, Grid, load_results, make_leaderboard, pack_entry, verify_entries
from crowdbench.benchmark.runs.job.metrics import macro_f1
from crowdbench.benchmark.store.entries import read_entry
from crowdbench.benchmark.store.records import Predictions
from crowdbench.benchmark.store.results import loose_results
from crowdbench.benchmark.store.suite_rules import breach, variant_of
from crowdbench.benchmark.suite import rescoring
from crowdbench.benchmark.suite.packing import portable_source
from crowdbench.benchmark.suite.running import SuitePlan
from crowdbench.core.settings import suites
from crowdbench.engine.plugins.registry import load_all_methods, load_method
from support.crowded import CrowdedDigits
from support.fake_results import write_entry

PLUG_IN = """
from pathlib import Path
import numpy as np
from torch.nn.functional import cross_entropy
from crowdbench import LossMethod, MethodConfig, Search

Path({mark!r}).touch()

class Mine(LossMethod):
    class Config(MethodConfig):
        pair: tuple[int, int] = (1, 2)
        count: int = 1

    # An entry stores these as lists and plain numbers, and must still know its trials.
    search_space = dict(pair=Search.choice((1, 3), (2, 4)), count=Search.choice(*np.arange(2)))

    def loss(self, batch):
        return cross_entropy(self.model(batch.inputs)[batch.rows], batch.labels)
"""


pytestmark = pytest.mark.slow
run_suite = partial(crowdbench.run_suite, suite="real-1")
run_tuned = partial(run_suite, track="tuned")
pack_tuned = partial(pack_entry, track="tuned")
forget = suites.load_suite.cache_clear


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A reference entry of MajorVote, and a plug-in's tuned runs, packed."""
    folder, source = tmp_path_factory.mktemp("suite"), CrowdedDigits()
    small = suites.load_suite("real-1").model_dump(exclude={"name"}) | {"seeds": 2, "trials": 3, "folds": 2}
    small["members"] = {
        "crowded": {"identity": source.identity(), "kind": "features", "epochs": 2, "classes": 10}
    }
    small["methods"] = {"crowd-layer": {"scale": 3.0, "train": {"annotator_lr": 0.05}}}
    small["train"] |= {"hidden": 16, "layers": 1}
    (folder / "shipped").mkdir()
    (folder / "mine.py").write_text(PLUG_IN.format(mark=str(folder / "imported")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(suites, "read_toml", lambda path: small)
        for module in ("benchmark.runs.planner", "benchmark.suite.rescoring"):
            patch.setattr(f"crowdbench.{module}.load_dataset_source", lambda name: source)
        patch.setattr("crowdbench.benchmark.runs.planner.dataset_names", lambda: ["crowded"])
        patch.setattr("crowdbench.benchmark.store.results.reference_folder", lambda: folder / "shipped")
        forget()
        run_suite(Grid(methods="major-vote"), Execution(out=folder / "ours"), track="default")
        pack_entry("major-vote", folder / "ours", folder / "shipped" / "vote.entry.zip")
        run_tuned(Grid(methods=f"{folder}/mine.py:Mine"), Execution(out=folder / "theirs"))
        pack_tuned(f"{folder}/mine.py:Mine", folder / "theirs", folder / "mine.entry.zip")
        yield folder
    forget()


def problems(path, **options):
    return {
        finding.check: " ".join(finding.problems)
        for finding in verify_entries(path, **options)
        if finding.problems
    }


def test_the_sparse_task_has_two_labels_an_item_drawn_by_the_seed(world):
    results = load_results(world / "ours")
    assert sorted(result.crowd.labels / result.crowd.items for result in results) == [2, 2, 3, 3]
    assert len({result.crowd.fingerprint for result in results}) == 3
    truth = CrowdedDigits().load(world, None).test_labels
    for result in results:
        assert (result.predictions.classes() == truth).mean() == pytest.approx(result.curve["accuracy"][-1])


def test_an_entry_reads_as_its_folder_does_without_running_its_source(world, cli):
    (world / "imported").unlink(missing_ok=True)
    packed, loose = (
        sorted(load_results(world / name), key=lambda r: r.id) for name in ("mine.entry.zip", "theirs")
    )
    assert packed == loose and len(packed) == 4
    assert cli("table", world / "mine.entry.zip").out == cli("table", world / "theirs").out != ""
    assert cli("verify", world / "mine.entry.zip").status == 0
    assert not (world / "imported").exists()
    entry = read_entry(world / "mine.entry.zip")
    assert entry.source == {"mine.py": (world / "mine.py").read_bytes()}
    assert entry.about.command == "crowdbench run --suite real-1 --methods mine.py:Mine --track tuned"


def test_what_an_entry_holds_is_not_trained_or_tuned_again(world, tmp_path):
    shutil.copy(world / "mine.entry.zip", tmp_path)
    shipped = run_suite(Grid(methods="major-vote"), Execution(out=tmp_path), track="default")
    packed = run_tuned(Grid(methods=f"{world}/mine.py:Mine"), Execution(out=tmp_path))
    assert (len(shipped), len(packed), [path.name for path in tmp_path.iterdir()]) == (
        4,
        4,
        ["mine.entry.zip"],
    )


def test_the_command_that_a_rough_cost_advises_gives_a_true_one_which_the_entry_keeps(world, tmp_path, cli):
    where = "--out", tmp_path, "--jobs", "1"
    assert cli("run", "--suite", "real-1", "--track", "default", "--methods", "conal", *where).status == 0
    rough = " ".join(make_leaderboard(tmp_path, suite="real-1").split())
    assert "≠" in rough
    assert cli(*re.search(r"`(run .*?)`", rough)[1].split(), *where).status == 0
    assert "≠" not in make_leaderboard(tmp_path, suite="real-1")

    entry = pack_entry("conal", tmp_path, tmp_path / "conal.entry.zip")
    assert "≠" not in make_leaderboard(entry, suite="real-1")
    times = [(run.spec.method, run.spec.column_id, run.train_seconds) for run, _ in loose_results(tmp_path)]
    sums = pd.DataFrame(times).groupby([0, 1])[2].sum()
    board = pd.read_csv(
        io.StringIO(make_leaderboard(entry, suite="real-1", format="csv")), index_col="method"
    )
    assert board["cost"]["conal"] == pytest.approx(gmean(sums["conal"] / sums["major-vote"]), rel=1e-3)


def test_scrambling_the_truth_changes_no_tuned_choice(world, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "crowdbench.benchmark.runs.planner.load_dataset_source", lambda name: CrowdedDigits(True)
    )
    method = f"{world}/mine.py:Mine"
    results = run_tuned(Grid(methods=method, seeds=1), Execution(out=tmp_path))
    assert all(result.curve["accuracy"][-1] < 0.2 for result in results)
    scrambled = read_entry(pack_tuned(method, tmp_path, tmp_path / "scrambled.entry.zip"))
    assert scrambled.about.tuning == read_entry(world / "mine.entry.zip").about.tuning != {}


def test_honest_entries_pass_every_check(world):
    assert problems(world / "shipped") == {}
    assert problems(world / "mine.entry.zip", retrain=1, execution=Execution(data_dir=world)) == {}


def test_test_labels_are_kept_only_under_the_references_fingerprint(world, tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDBENCH_CACHE", str(tmp_path))
    assert "--data-dir" in problems(world / "mine.entry.zip")["scores"]
    sources, check = [CrowdedDigits(True), CrowdedDigits()], {"execution": Execution(data_dir=world)}
    monkeypatch.setattr(rescoring, "load_dataset_source", lambda name: sources.pop(0))
    assert "its test set is not the suite's" in problems(world / "shipped", **check)["scores"]
    for _ in range(2):
        assert problems(world / "shipped", **check) == {}


def test_the_range_of_macro_f1_holds_the_true_value():
    rng = np.random.default_rng(0)
    for classes in (2, 3, 8, 30):
        truth = rng.integers(classes, size=60)
        answers = np.where(rng.random(60) < 0.7, truth, rng.integers(classes, size=60))
        exact = macro_f1(answers, truth)
        assert rescoring._macro_f1_range(answers, answers == truth, truth, classes) == pytest.approx(
            [exact] * 2
        )
        hidden = np.where(rng.random(60) < 0.2, -1, truth)
        low, high = rescoring._macro_f1_range(answers, answers == truth, hidden, classes)
        assert low - 1e-12 <= exact <= high + 1e-12 and high - low < 0.2


def with_first(entry, **fields):
    return replace(entry, results=[entry.results[0].model_copy(update=fields), *entry.results[1:]])


def with_answers(entry, classes, truth):
    """The first run gives these answers, and scores them against `truth`."""
    first = entry.results[0]
    made = Predictions.of(classes, truth, 0).model_copy(update={"test_set": first.predictions.test_set})
    last = {"accuracy": round((classes == truth).mean(), 6), "macro_f1": macro_f1(classes, truth)}
    curve = first.curve | {name: [*first.curve[name][:-1], value] for name, value in last.items()}
    return with_first(entry, predictions=made, curve=curve)


def with_spec(entry, **fields):
    spec = type(entry.results[0].spec)(**entry.results[0].spec.model_dump() | fields)
    return with_first(entry, spec=spec, id=spec.id)


def another_choice(entry):
    tuning = {
        task: t.model_copy(update={"chosen": (t.chosen + 1) % 3}) for task, t in entry.about.tuning.items()
    }
    return replace(entry, about=entry.about.model_copy(update={"tuning": tuning}))


def with_last(name, value):
    def change(entry):
        curve = entry.results[0].curve
        return with_first(entry, curve=curve | {name: [*curve[name][:-1], value]})

    return change


def all_marked_right(entry):
    classes = entry.results[0].predictions.classes()
    return with_answers(entry, classes, classes)


@pytest.mark.parametrize(
    ("change", "check", "message"),
    [
        (lambda entry: replace(entry, results=entry.results[1:]), "complete", "lacks its one finished run"),
        (lambda entry: with_spec(entry, seed=7), "on protocol", "seeds are 0 to 1"),
        (lambda entry: with_spec(entry, data_identity="other"), "on protocol", "data_identity"),
        (
            lambda entry: with_spec(entry, method_train=entry.results[0].spec.method_train | {"hidden": 999}),
            "on protocol",
            "share train.hidden",
        ),
        (another_choice, "on protocol", "not the one that agrees best"),
        (all_marked_right, "scores", "against the true labels"),
        (with_last("log_loss", -1.0), "scores", "log_loss"),
        (with_last("log_loss", 0.001), "scores", "log_loss"),
        (with_last("macro_f1", 0.999), "scores", "macro-F1"),
        (with_last("calibration_error", -0.1), "scores", "calibration_error"),
        (lambda entry: with_first(entry, train_seconds=-1.0), "scores", "negative time"),
    ],
)
def test_an_edited_entry_fails_its_check(world, tmp_path, cli, change, check, message):
    write_entry(change(read_entry(world / "mine.entry.zip")), path := tmp_path / "edited.entry.zip")
    assert message in problems(path)[check]
    assert cli("verify", path).status == 1


def test_answers_copied_from_the_truth_are_caught(world, tmp_path):
    truth, entry = CrowdedDigits().load(world, None).test_labels, read_entry(world / "mine.entry.zip")
    write_entry(with_answers(entry, np.array(truth), truth), path := tmp_path / "copied.entry.zip")
    assert set(problems(path, execution=Execution(data_dir=world))) == {"original"}
    assert "against the entry's 100.00%" in problems(path, retrain=4)["retrained"]


def test_a_twin_of_a_reference_entry_is_cleared_by_retraining(world, tmp_path):
    (file := tmp_path / "twin.py").write_text(
        "from crowdbench_methods.major_vote import MajorVote\nclass Twin(MajorVote): ..."
    )
    run_suite(Grid(methods=f"{file}:Twin"), Execution(out=tmp_path, debug=True))
    path = pack_entry(f"{file}:Twin", tmp_path, tmp_path / "twin.entry.zip")
    assert "--retrain" in problems(path)["original"]
    assert problems(path, retrain=1, execution=Execution(debug=True)) == {}


def test_a_suites_own_settings_are_defaults_and_others_make_variants(world, tmp_path, cli):
    grid = Grid(methods="crowd-layer,major-vote", cross={"crowd-layer.scale": [3.0, 1.0]})
    results, suite = run_suite(grid, Execution(out=tmp_path, debug=True)), suites.load_suite("real-1")
    specs = [result.spec for result in results if result.spec.method == "crowd-layer"]
    assert (len(results), {spec.training.annotator_lr for spec in specs}) == (12, {0.05})
    assert [variant_of(spec) for spec in specs] == [{}, {"crowd-layer.scale": 1.0}] * 4
    assert [breach(suite, spec) for spec in specs] == [None] * 8

    entry = read_entry(path := pack_entry("crowd-layer", tmp_path, tmp_path / "layer.entry.zip"))
    assert [result.spec for result in entry.results] == sorted(
        specs[::2], key=lambda s: bool(s.crowd.labels_per_item)
    )
    assert "on protocol" not in problems(path)
    for fields in ({"config": specs[1].config}, {"method_train": {}}):
        write_entry(with_spec(entry, **fields), path)
        assert "changes no setting" in problems(path)["on protocol"]


@pytest.mark.parametrize(
    "flags", [("--set", "train.lr=0.1"), ("--epochs", 3), ("--set", "ccc.groups=3", "--track", "tuned")]
)
def test_a_suite_varies_only_a_methods_own_settings_in_the_default_track(world, tmp_path, cli, flags):
    assert cli("run", "--suite", "real-1", "--methods", "ccc", "--out", tmp_path, *flags).status == 2


def test_a_variant_is_one_on_the_tasks_that_have_its_epochs_anyway(world):
    grid = Grid(methods="ccc", cross={"ccc.train.epochs": [2, 5]}, seeds=1)
    specs = [run.spec for run in SuitePlan(grid, "real-1", "default", Execution()).runs()]
    assert [variant_of(spec)["ccc.train.epochs"] for spec in specs] == [2, 5, 2, 5]


def test_a_method_with_its_own_learner_passes_in_both_tracks(world, tmp_path):
    (file := tmp_path / "own.py").write_text(
        PLUG_IN.format(mark=str(tmp_path / "x")) + "    own_learner = True"
    )
    for track in suites.TRACKS:
        results = run_suite(Grid(methods=f"{file}:Mine"), Execution(out=tmp_path, debug=True), track=track)
        assert {len(result.curve["accuracy"]) for result in results} == {1}
        path = pack_entry(f"{file}:Mine", tmp_path, tmp_path / f"{track}.entry.zip", track=track)
        assert problems(path, execution=Execution(data_dir=world)) == {}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"source/../outside.py": b""}, "outside the entry"),
        ({"entry.json": json.dumps({"format": 2})}, "upgrade crowdbench"),
        ({"runs.jsonl": b"{"}, "Invalid JSON"),
    ],
)
def test_a_damaged_entry_is_refused_by_name(world, tmp_path, cli, members, message):
    with (
        zipfile.ZipFile(world / "mine.entry.zip") as whole,
        zipfile.ZipFile(tmp_path / "x.entry.zip", "w") as copy,
    ):
        for name, content in ({name: whole.read(name) for name in whole.namelist()} | members).items():
            copy.writestr(name, content)
    for arguments in (("verify", tmp_path), ("table", tmp_path / "x.entry.zip")):
        done = cli(*arguments)
        assert (done.status, message in done.err, "x.entry.zip" in done.err) == (2, True, True)


def test_pack_replaces_only_an_entry_and_needs_runs(world, tmp_path, cli):
    (notes := tmp_path / "notes.txt").write_text("mine")
    assert cli("pack", world / "ours", "--method", "major-vote", "--out", notes).status == 2
    assert notes.read_text() == "mine"
    whole = pack_tuned(method := f"{world}/mine.py:Mine", world / "theirs", tmp_path / "mine.entry.zip")
    shutil.copytree(world / "theirs", fewer := tmp_path / "fewer")
    shutil.rmtree(next(fewer.glob("crowded/real/mine/*")))
    command = "pack", fewer, "--method", method, "--track", "tuned", "--out"
    assert "--force" in cli(*command, whole).err and len(read_entry(whole).results) == 4
    assert (
        str(world / "mine.py") in cli(*command, whole, "--force").err and len(read_entry(whole).results) == 3
    )
    assert cli(*command, world / "mine.py", "--force").status == 2
    assert "no finished run of conal" in cli("pack", world / "ours", "--method", "conal").err


def test_the_folders_own_trials_count_before_an_older_entrys(world, tmp_path):
    """As after `--force` on another machine, where tuning may choose otherwise."""
    method, honest = f"{world}/mine.py:Mine", read_entry(world / "mine.entry.zip")
    shutil.copytree(world / "theirs", out := tmp_path / "results")
    write_entry(another_choice(honest), out / "older.entry.zip")
    runs = SuitePlan(Grid(methods=method), "real-1", "tuned", Execution(out=out)).runs()
    assert {run.spec.id for run in runs} == {result.id for result in honest.results}
    assert read_entry(pack_tuned(method, out, tmp_path / "new.entry.zip")) == honest


def test_shards_go_on_to_their_runs_once_all_trials_are_stored(world, tmp_path):
    shutil.copytree(world / "theirs", out := tmp_path / "results")
    grid = Grid(methods=f"{world}/mine.py:Mine")
    assert [len(run_tuned(grid, Execution(out=out, shard=(i, 2)))) for i in (1, 2)] == [2, 2]


def test_each_suite_has_its_own_runs_and_file_name(world, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run, pack = ("run", "--methods", "major-vote", "--debug", "--suite"), ("pack", "--method", "major-vote")
    assert "4 to train" in cli(*run, "real-2").err
    assert cli(*pack).out == "major-vote.real-2.default.entry.zip\n"
    assert cli(*pack, "--suite", "real-1").out == "major-vote.default.entry.zip\n"
    assert cli("verify", ".").status == 0
    shutil.copytree(world / "ours", "results", dirs_exist_ok=True)
    assert "--suite" in cli(*pack).err


def test_an_installed_plug_ins_source_is_packed_too(world):
    installed = replace(load_method(f"{world}/mine.py:Mine"), reference="mine")
    assert portable_source(installed) == ("mine", {"mine.py": (world / "mine.py").read_bytes()})
    assert all(portable_source(method)[1] == {} for method in load_all_methods())
