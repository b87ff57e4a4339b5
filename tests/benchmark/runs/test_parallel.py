"""However the work is spread, each run is trained once and has the same numbers."""

import logging
import shutil
import sys
from types import SimpleNamespace

import pytest

from crowdbench import Execution, Grid, load_results
from crowdbench.benchmark.runs.launch import local
from crowdbench.benchmark.runs.launch.locks import try_lock, unlock
from crowdbench.benchmark.runs.launch.progress import GridProgress
from crowdbench.benchmark.runs.runner import plan_grid
from support.rigging import PATIENCE, Command, Rig, by_method, curves, run_arguments, wait_until

pytestmark = pytest.mark.slow

ALL_EPOCHS = [0, 1, 2, 3, 4]
SCRIPT = """\
from crowdbench import Execution, Grid, run_grid

print("the script began")
settings = {{"train.epochs": 5, "train.hidden": 16, "train.batch_size": 512, "train.dropout": 0.2}}
grid = Grid(methods={methods!r}, cases=["IND-I"], seeds=1, preset="cpu", settings=settings)
results = run_grid(grid, Execution(out={out!r}, jobs=1, threads=1, devices=["cpu"]))
print(*[result.status for result in results])
"""


@pytest.fixture
def on_notice():
    """Acts when the command says something, so that a test needs no second thread."""
    log, handler = logging.getLogger("crowdbench"), logging.Handler()

    def arrange(words, action):
        handler.emit = lambda record: words in record.getMessage() and action()
        log.addHandler(handler)

    yield arrange
    log.removeHandler(handler)


def test_neither_jobs_nor_shards_change_a_result(cli, tmp_path):
    def run(name, *more):
        arguments = run_arguments(tmp_path / name, "major-vote", "ccc", seeds=2)
        assert cli(*arguments, *more).status == 0
        return curves(tmp_path / name)

    alone = run("alone", "--jobs", 1)
    assert len({str(curve) for curve in alone.values()}) == 4
    assert run("together", "--jobs", 3) == alone
    assert {result.environment.threads for result in load_results(tmp_path / "together")} == {1}

    parts = [run(f"part{index}", "--shard", f"{index}/3") for index in (1, 2, 3)]
    assert sorted(map(len, parts)) == [1, 1, 2]
    for index in (1, 2, 3):
        shutil.copytree(tmp_path / f"part{index}", tmp_path / "merged", dirs_exist_ok=True)
    assert curves(tmp_path / "merged") == alone
    merged = cli(*run_arguments(tmp_path / "merged", "major-vote", "ccc", seeds=2))
    assert "4 finished, 0 to train" in merged.err


@pytest.mark.parametrize("shard", ["0/2", "3/2", "2", "a/b"])
def test_a_shard_that_does_not_exist_is_refused(cli, tmp_path, shard):
    refused = cli(*run_arguments(tmp_path / "out", "major-vote"), "--shard", shard)
    assert refused.status == 2 and "i/n" in refused.err and not (tmp_path / "out").exists()


def test_jobs_runs_train_at_the_same_time(cli, tmp_path, on_notice):
    held, out = Rig(tmp_path, "held").order("hold", 0), tmp_path / "out"

    def release():
        wait_until(held.is_held, "the first run is under way")
        held.release()

    on_notice("[1/2] digits IND-I major-vote", release)
    assert cli(*run_arguments(out, held, "major-vote"), "--jobs", 2).status == 0


def test_devices_are_used_in_turn_and_cores_are_divided(monkeypatch):
    monkeypatch.setattr(local, "usable_cores", lambda: 8)
    monkeypatch.setattr(local, "available_devices", lambda: ["cuda:0", "cuda:1"])
    assert local.allot(Execution(), []) == (["cuda:0", "cuda:1"], 4)
    assert local.allot(Execution(jobs=3), []) == (["cuda:0", "cuda:1", "cuda:0"], 2)
    assert local.allot(Execution(devices=["cpu"]), []) == (["cpu"] * 8, 1)
    assert local.allot(Execution(devices=["cpu"], jobs=9), []) == (["cpu"] * 9, 1)


def test_a_mac_trains_mlps_on_its_cores_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    mlp, cnn = ([SimpleNamespace(train=SimpleNamespace(backbone=name))] for name in ("mlp", "cnn"))
    assert set(local.allot(Execution(), mlp)[0]) == {"cpu"}
    assert local.allot(Execution(), cnn)[0] == local.allot(Execution(devices=["mps"]), mlp)[0] == ["mps"]


@pytest.mark.parametrize("flag", ["--jobs", "--threads"])
@pytest.mark.parametrize("count", [100, 10**9, 10**30])
def test_more_jobs_or_threads_than_a_machine_can_bear_are_refused(cli, tmp_path, monkeypatch, flag, count):
    monkeypatch.setattr(local, "usable_cores", lambda: 4)
    refused = cli(*run_arguments(tmp_path / "out", "major-vote", seeds=100, threads=None), flag, count)
    assert refused.status == 2 and flag[2:] in refused.err and not (tmp_path / "out").exists()


def test_spawned_processes_with_windows_pipes_give_the_same_result(cli, tmp_path, monkeypatch):
    """macOS and Windows start each run in a new interpreter, and a pipe on Windows is no `Connection`."""
    rig = Rig(tmp_path, "one")
    assert cli(*run_arguments(tmp_path / "forked", rig)).status == 0
    bits = rig.last_predictions()
    monkeypatch.setattr(local, "START_METHOD", "spawn")
    monkeypatch.setattr(local, "Connection", type("Connection", (), {}))
    assert cli(*run_arguments(tmp_path / "spawned", rig)).status == 0
    assert curves(tmp_path / "spawned") == curves(tmp_path / "forked") and rig.last_predictions() == bits


def test_control_codes_in_a_name_stay_text_in_the_bars(monkeypatch, capsys, caplog, tmp_path):
    for name, value in {"TTY_COMPATIBLE": "1", "FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "120"}.items():
        monkeypatch.setenv(name, value)
    caplog.set_level(logging.INFO, "crowdbench")
    (run,) = plan_grid(Grid(methods="major-vote", cases="IND-I", seeds=1, preset="cpu"))
    spec = run.changed(dataset="[red]\x1b]0;title\x07").spec
    with GridProgress([SimpleNamespace(spec=spec, folder=tmp_path)]) as progress:
        progress.epochs_done(spec, 1)
    shown = capsys.readouterr().err
    assert r"[red]\x1b]0;title\x07" in shown and "\x1b]" not in shown


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_a_script_without_a_main_guard_shares_a_folder_with_a_command(cli, tmp_path, on_notice):
    rigs, out = [Rig(tmp_path, name) for name in ("one", "two", "three")], tmp_path / "out"
    script = tmp_path / "script.py"
    script.write_text(SCRIPT.format(methods=[rig.reference for rig in rigs], out=str(out)))
    rigs[0].order("hold", 2)
    on_notice("Waiting for 1 runs that another command is training", rigs[0].release)

    with Command(tmp_path / "log", script) as other:
        wait_until(rigs[0].is_held, "the script trains its first run", other)
        assert cli(*run_arguments(out, *rigs), "--jobs", 1).status == 0
        assert other.wait(PATIENCE) == 0

    assert [rig.take_epochs() for rig in rigs] == [ALL_EPOCHS] * 3
    assert other.log.read_text().splitlines() == ["the script began", "finished finished finished"]


def test_a_waiting_command_takes_over_a_run_that_its_holder_gives_up(cli, tmp_path, on_notice):
    rig, out = Rig(tmp_path, "one").order("signal SIGKILL", 2), tmp_path / "out"
    cli(*run_arguments(out, rig))
    rig.take_epochs()
    lock, trained_while_locked = try_lock(rig.folder(out)), []

    def give_up():
        trained_while_locked.append(rig.take_epochs())
        unlock(lock, finished=False)

    on_notice("another command", give_up)
    assert cli(*run_arguments(out, rig)).status == 0
    assert trained_while_locked == [[]] and rig.take_epochs() == [2, 3, 4]


def test_a_dry_run_lists_the_runs_and_writes_nothing(cli, tmp_path):
    out = tmp_path / "out"
    both = (*run_arguments(out, "major-vote", "crowd-layer"), "--dry-run")
    fresh = cli(*both)
    assert fresh.status == 0 and "2 runs: 0 finished, 2 to train, about" in fresh.out and not out.exists()

    cli(*run_arguments(out, "major-vote"))
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    assert f"finished  {by_method(out)['major-vote'].spec.folder.as_posix()}" in cli(*both).out
    assert "0 finished, 2 to train" in cli(*both, "--force").out
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == before


def test_force_trains_again_and_a_failure_then_keeps_the_finished_result(cli, tmp_path):
    rig, out = Rig(tmp_path, "one"), tmp_path / "out"
    arguments = run_arguments(out, rig)
    assert cli(*arguments).status == 0 and rig.take_epochs() == ALL_EPOCHS
    assert cli(*arguments).status == 0 and rig.take_epochs() == []
    before = rig.result(out)

    rig.order("raise", 2)
    assert cli(*arguments, "--force").status == 1 and rig.take_epochs() == [0, 1, 2]
    assert rig.result(out) == before

    assert cli(*arguments, "--force").status == 0 and rig.take_epochs() == ALL_EPOCHS
    assert rig.result(out).curve == before.curve
