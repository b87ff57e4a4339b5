import ast
import csv
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import crowdbench
import crowdbench_aggregators
import crowdbench_methods
from crowdbench import load_results
from crowdbench.benchmark.check import suite
from crowdbench.engine.plugins import registry
from support.paths import ROOT

EXAMPLE = ROOT / "examples" / "plugin"
WHERE = ("--cases", "IND-IV", "--preset", "cpu", "--jobs", 1, "--devices", "cpu")
QUICK = (*WHERE, "--seeds", 1, "--epochs", 1)


@pytest.fixture
def plug_in(monkeypatch):
    """Makes a folder of installed packages visible, here and in the processes that runs start."""

    def plug_in(folder):
        monkeypatch.syspath_prepend(folder)
        registry._entry_points.cache_clear()

    yield plug_in
    registry._entry_points.cache_clear()


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    # pip builds in the source folder, so it gets a copy.
    source = shutil.copytree(EXAMPLE, folder / "source")
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", folder / "site", source],
        check=True,
    )
    return folder / "site"


def register(folder, text):
    """The metadata that installing a package with these entry points leaves behind."""
    (metadata := folder / "theirs-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(text)
    return folder


def last_rows(cli, out, *flags):
    rows = csv.DictReader(io.StringIO(cli("table", out, "--format", "csv", *flags).out))
    return [row for row in rows if row["metric"] == "last"]


@pytest.mark.slow
def test_the_example_aggregator_works_installed_and_from_its_file(cli, plug_in, example, tmp_path):
    # a and b weigh 2/4 each, and c and d 1.5/4, which breaks the tie on the last item.
    (votes := tmp_path / "votes.csv").write_text("item,a,b,c,d\n1,x,x,x,y\n2,y,y,x,y\n3,x,x,y,y\n")
    file = EXAMPLE / "crowdbench_example" / "weighted_vote.py"
    from_file = cli("aggregate", votes, "--method", f"{file}:WeightedVote")
    assert (from_file.status, from_file.out.splitlines()[-1]) == (0, "3,x,0.5714")
    plug_in(example)
    assert cli("aggregate", votes, "--method", "weighted-vote").out == from_file.out
    assert "weighted-vote A vote in which" in " ".join(cli("list").out.split())


@pytest.mark.slow
def test_a_broken_aggregator_is_listed_with_its_error_and_spares_the_others(cli, plug_in, tmp_path):
    plug_in(register(tmp_path, "[crowdbench.aggregators]\nlost = no_such_module:Lost\n"))
    listing = cli("list").out
    assert "The aggregator 'lost' (no_such_module:Lost) failed to import" in listing
    assert "Hovy et al." in listing


@pytest.mark.slow
def test_the_example_package_appears_in_list_run_and_table(cli, plug_in, example, tmp_path):
    assert "every-vote" not in cli("list").out
    plug_in(example)
    listing = " ".join(cli("list").out.split())
    assert "every-vote Cross-entropy on each annotation." in listing
    assert "wine Wine: features, simulated crowds" in listing

    methods = ("--methods", "EveryVote,major-vote", "--datasets", "wine")
    run = cli("run", *methods, *WHERE, "--seeds", 1, "--epochs", 30, "--out", tmp_path)
    assert run.status == 0, run.err
    assert "EveryVote" in run.out and "Wine" in run.out
    scores = {r.spec.method: 100 * r.curve["accuracy"][-1] for r in load_results(tmp_path)}
    assert scores["every-vote"] > 70

    table = cli("table", tmp_path, "--focus", "every-vote", "--rows", "last", "--format", "markdown").out
    (margin,) = [line for line in table.splitlines() if line.startswith("|") and "M.I." in line]
    gap = scores["every-vote"] - scores["major-vote"]
    assert gap and f"{abs(gap):.2f}" in margin
    assert ("↑" if gap > 0 else "↓") in margin


@pytest.mark.slow
def test_the_example_passes_the_checks_and_is_the_one_in_the_docs(cli):
    file = EXAMPLE / "crowdbench_example" / "every_vote.py"
    result = cli("check", f"{file}:EveryVote")
    assert result.status == 0
    assert "  passed   learning" in result.out and "skipped" not in result.out
    assert file.read_text() in (ROOT / "docs" / "adding-a-method.md").read_text()


@pytest.fixture
def broken(plug_in, tmp_path):
    (tmp_path / "needs_more.py").write_text("import a_library_that_is_missing\n")
    points = "[crowdbench.methods]\nbroken = needs_more:A\n[crowdbench.datasets]\nlost = needs_more:B\n"
    plug_in(register(tmp_path, points))
    return "'broken' (needs_more:A) failed to import: ModuleNotFoundError: No module named 'a_library_that"


@pytest.fixture
def few_methods(monkeypatch):
    """One method on each side of the broken one shows as much as all would."""
    for module in (registry, suite):
        monkeypatch.setattr(module, "method_names", lambda: ["major-vote", "broken", "trace-reg"])


def test_a_broken_plug_in_is_named_in_the_list(cli, broken):
    result = cli("list")
    assert result.status == 0
    assert broken in result.out
    assert "'lost' (needs_more:B) failed to import" in result.out
    assert "trace-reg" in result.out and "digits" in result.out


def test_a_broken_plug_in_does_not_stop_the_others_from_running(cli, broken, few_methods, tmp_path):
    result = cli("run", "--methods", "all", *QUICK, "--out", tmp_path / "out")
    assert result.status == 0
    assert broken in result.err
    finished = {r.spec.method for r in load_results(tmp_path / "out") if r.status == "finished"}
    assert finished == {"major-vote", "trace-reg"}


def test_a_broken_plug_in_asked_for_by_name_is_an_error(cli, broken, tmp_path):
    for command in (("run", "--methods", "broken", "--out", tmp_path / "out"), ("check", "broken")):
        result = cli(*command)
        assert result.status == 2
        assert broken in result.err


def test_a_broken_plug_in_fails_check_all_after_the_others_are_checked(cli, broken, few_methods, monkeypatch):
    monkeypatch.setattr(suite, "CHECKS", suite.CHECKS[:1])
    result = cli("check", "all")
    assert result.status == 1
    assert broken in result.out
    assert "major-vote: 1 of 1 checks passed\ntrace-reg: 1 of 1 checks passed" in result.out


def test_a_plug_in_cannot_take_a_built_in_name(plug_in, tmp_path, caplog):
    plug_in(register(tmp_path, "[crowdbench.methods]\nCCC = theirs:Other\n"))
    assert registry.load_method("CCC").cls.__module__ == "crowdbench_methods.ccc"
    assert "theirs:Other" in caplog.text


SCALED = """
from torch.nn.functional import cross_entropy

from crowdbench import LossMethod
from {helper} import FACTOR


class {name}(LossMethod):
    version = 1

    def loss(self, batch):
        return {own} * FACTOR * cross_entropy(self.model(batch.inputs)[batch.rows], batch.labels)
"""


@pytest.fixture
def own_path(monkeypatch):
    """Loading a file extends the import path, which other tests must not inherit."""
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.slow
def test_an_edit_to_a_method_file_or_its_helper_never_reuses_or_pools_results(cli, tmp_path, own_path):
    file, helper, out = tmp_path / "scaled.py", tmp_path / "edited_helper.py", tmp_path / "out"
    losses = {}

    def new_losses(seeds=1):
        result = cli(
            "run", "--methods", f"{file}:Scaled", *WHERE, "--epochs", 1, "--seeds", seeds, "--out", out
        )
        assert result.status == 0, result.err
        new = {r.id: r.curve["loss"][0] for r in load_results(out) if r.id not in losses}
        losses.update(new)
        return sorted(new.values())

    file.write_text(SCALED.format(helper=helper.stem, name="Scaled", own=1))
    helper.write_text("FACTOR = 1\n")
    (first,) = new_losses()
    assert new_losses() == []

    # Adam's steps do not depend on the loss's scale, so the loss tells which source was run.
    file.write_text(SCALED.format(helper=helper.stem, name="Scaled", own=2))
    assert new_losses() == [pytest.approx(2 * first, rel=0.01)]
    helper.write_text("FACTOR = 10\n")
    assert new_losses() == [pytest.approx(20 * first, rel=0.01)]
    # A seed that only the newest source has must not fill out an older row.
    assert len(new_losses(seeds=2)) == 1
    assert [row["n"] for row in last_rows(cli, out)] == ["2"]
    assert sorted(row["n"] for row in last_rows(cli, out, "--versions", "all")) == ["1", "1", "2"]


@pytest.mark.slow
def test_an_edit_that_keeps_a_helpers_size_and_time_is_still_run(cli, tmp_path, own_path, monkeypatch):
    """Python takes cached bytecode for current while those two are unchanged."""
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    file, helper, out = tmp_path / "scaled.py", tmp_path / "quick_helper.py", tmp_path / "out"
    file.write_text(SCALED.format(helper=helper.stem, name="Scaled", own=1))
    for factor in (1, 5):
        helper.write_text(f"FACTOR = {factor}\n")
        os.utime(helper, (1e9, 1e9))
        assert cli("run", "--methods", f"{file}:Scaled", *QUICK, "--out", out).status == 0
    low, high = sorted(result.curve["loss"][0] for result in load_results(out))
    assert high == pytest.approx(5 * low, rel=0.01)


@pytest.mark.slow
def test_two_method_files_each_get_the_helper_beside_them(cli, tmp_path, own_path):
    references = []
    for name, factor in (("One", 1), ("Five", 5)):
        (folder := tmp_path / name).mkdir()
        (folder / "same_helper.py").write_text(f"FACTOR = {factor}\n")
        (folder / "scaled.py").write_text(SCALED.format(helper="same_helper", name=name, own=1))
        references.append(f"{folder / 'scaled.py'}:{name}")
    assert cli("run", "--methods", ",".join(references), *QUICK, "--out", tmp_path / "out").status == 0
    losses = {result.spec.method: result.curve["loss"][0] for result in load_results(tmp_path / "out")}
    assert losses["five"] == pytest.approx(5 * losses["one"], rel=0.01)


def private_uses(source):
    """Imports of crowdbench beyond its public names, and private attributes of anything but `self`."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.ImportFrom(module="crowdbench"):
                yield from (alias.name for alias in node.names if alias.name not in crowdbench.__all__)
            case ast.ImportFrom(module=str(module)) if module.startswith("crowdbench."):
                yield module
            case ast.Import():
                yield from (alias.name for alias in node.names if alias.name.split(".")[0] == "crowdbench")
            case ast.Attribute(attr=name) if name.startswith("_") and not name.endswith("__"):
                if ast.unparse(node.value) != "self":
                    yield name


def test_built_in_methods_and_the_example_use_only_public_names():
    files = [*Path(crowdbench_methods.__file__).parent.glob("*.py"), *EXAMPLE.glob("crowdbench_example/*.py")]
    files += Path(crowdbench_aggregators.__file__).parent.glob("*.py")
    assert {"ccc.py", "ebcc.py", "wine.py"} <= {file.name for file in files}
    assert [(file.name, name) for file in files for name in private_uses(file.read_bytes())] == []

    sample = (
        "from crowdbench import Task, store\nfrom crowdbench.engine import a\nimport crowdbench.core\nt._seed"
    )
    assert list(private_uses(sample)) == [
        "store",
        "crowdbench.engine",
        "crowdbench.core",
        "_seed",
    ]
