"""Trouble costs one run, is reported by name, and the same command makes up for it."""

import signal
import sys
from pathlib import Path

import pytest

from support.rigging import PATIENCE, Command, Rig, by_method, run_arguments, wait_until

pytestmark = pytest.mark.slow

needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")


@pytest.mark.parametrize(
    ("trouble", "report", "resumes_at"),
    [
        ("raise", "RuntimeError: the plug-in gave up", 2),
        ("signal SIGKILL", "killed by SIGKILL, perhaps for lack of memory", 2),
        ("signal SIGTERM", "killed by SIGTERM", 2),
        ("exit 0", "exited with status 0 before it had a result", 2),
        ("nan", "the loss became NaN in epoch 3", 2),
        pytest.param("fill result.json", "No space left on device", 4, marks=needs_full_device),
        pytest.param("fill .partial", "No space left on device", 2, marks=needs_full_device),
    ],
)
def test_a_failure_costs_one_run_which_the_same_command_completes(cli, tmp_path, trouble, report, resumes_at):
    victim, other, out = Rig(tmp_path, "victim").order(trouble, 2), Rig(tmp_path, "other"), tmp_path / "out"
    command = (*run_arguments(out, victim, other), "--jobs", 1)

    first = cli(*command)
    assert first.status == 1 and "1 of 2 runs failed" in first.err and "Traceback" not in first.err
    (line,) = [line for line in first.err.splitlines() if line.startswith("Failed: ")]
    assert "digits IND-I victim seed 0" in line and report in line
    assert other.result(out).status == "finished"
    if trouble.startswith("fill"):
        assert victim.result(out) is None
    else:
        assert report in victim.result(out).error
    victim.take_epochs(), other.take_epochs()

    assert cli(*command).status == 0
    assert (victim.take_epochs(), other.take_epochs()) == (list(range(resumes_at, 5)), [])
    assert victim.result(out).curve == other.result(out).curve
    assert [path.name for path in victim.folder(out).iterdir()] == ["result.json"]


@posix_only
def test_a_dead_run_is_noticed_though_a_process_that_it_started_lives_on(cli, tmp_path):
    rig = Rig(tmp_path, "victim").order("orphan", 0)
    failed = cli(*run_arguments(tmp_path / "out", rig))
    assert rig.is_held()
    rig.release()
    assert failed.status == 1 and "exited with status 3" in failed.err


def test_a_raising_plug_in_leaves_its_traceback(cli, tmp_path):
    rig, out = Rig(tmp_path, "victim").order("raise", 0), tmp_path / "out"
    failed = cli(*run_arguments(out, rig))
    assert str(rig.folder(out)) in failed.err
    assert 'raise RuntimeError("the plug-in gave up")' in (rig.folder(out) / "traceback.txt").read_text()


@needs_full_device
def test_a_run_goes_on_without_checkpoints_that_find_no_room(cli, tmp_path):
    rig, out = Rig(tmp_path, "victim").order("fill checkpoint.pt", 1), tmp_path / "out"
    ran = cli(*run_arguments(out, rig, "major-vote"))
    (notice,) = [line for line in ran.err.splitlines() if "No space left on device" in line]
    assert ran.status == 0 and str(rig.folder(out) / "checkpoint.pt") in notice
    assert rig.result(out).curve == by_method(out)["major-vote"].curve


def test_a_run_whose_folder_cannot_be_made_fails_alone(cli, tmp_path):
    out = tmp_path / "out"
    (out / "digits" / "IND-I").mkdir(parents=True)
    (out / "digits" / "IND-I" / "major-vote").touch()
    ran = cli(*run_arguments(out, "major-vote", "crowd-layer"))
    assert ran.status == 1 and "Failed: digits IND-I major-vote seed 0" in ran.err
    assert by_method(out)["crowd-layer"].status == "finished"


def test_a_damaged_result_is_named_and_trained_again(cli, tmp_path):
    rig, out = Rig(tmp_path, "victim"), tmp_path / "out"
    cli(*run_arguments(out, rig))
    before, path = rig.result(out), rig.folder(out) / "result.json"
    path.write_bytes(path.read_bytes()[:200])
    again = cli(*run_arguments(out, rig))
    assert again.status == 0 and f"{path} is damaged" in again.err
    assert rig.result(out).curve == before.curve


@posix_only
@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_a_stopped_command_leaves_no_process_and_no_lock(cli, tmp_path, stop):
    rigs, out = [Rig(tmp_path, name).order("hold", 2) for name in ("one", "two")], tmp_path / "out"
    arguments = (*run_arguments(out, *rigs, "major-vote"), "--jobs", 2)
    with Command(tmp_path / "log", "-m", "crowdbench", *arguments) as command:
        wait_until(lambda: all(rig.is_held() for rig in rigs), "both runs are under way", command)
        assert len(command.processes()) >= 3
        command.press_ctrl_c() if stop == "ctrl-c" else command.kill()
        assert command.wait(PATIENCE) == (130 if stop == "ctrl-c" else -signal.SIGKILL)
        wait_until(lambda: not command.processes(), "its processes are gone")
    said = command.log.read_text()
    assert "Traceback" not in said and ("The same command goes on" in said) == (stop == "ctrl-c")
    assert by_method(out) == {}

    assert cli(*arguments).status == 0
    for rig in rigs:
        assert rig.take_epochs() == [0, 1, 2, 2, 3, 4]
        assert rig.result(out).curve == by_method(out)["major-vote"].curve


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux uses a fork server")
def test_ctrl_c_while_the_fork_server_starts_is_as_clean(tmp_path):
    rig = Rig(tmp_path, "one").order("hold", 0)
    with Command(tmp_path / "log", "-m", "crowdbench", *run_arguments(tmp_path / "out", rig)) as command:
        wait_until(lambda: any(tmp_path.glob("out/*/*/*/*/.lock")), "the run is taken", command)
        command.press_ctrl_c()
        assert command.wait(PATIENCE) == 130
        wait_until(lambda: not command.processes(), "its processes are gone")
    assert "Traceback" not in command.log.read_text()
