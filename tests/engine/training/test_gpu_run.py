"""benchmarks/speed/gpu_run.py, with parts that cost less than the real ones."""

import runpy
import time
from types import SimpleNamespace

import pytest

from crowdbench.engine.training.loop import Training
from support.paths import ROOT


@pytest.fixture(scope="module")
def script():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks" / "speed" / "gpu_run.py")))


def test_a_failing_part_stops_no_other_and_only_it_is_repeated(script, tmp_path):
    def part(code):
        return script.Part(
            ["-c", f"open({str(tmp_path / 'calls')!r}, 'a').write('{code}'); exit({code})"], 60
        )

    for _ in range(2):
        assert (
            script.run_parts({"tests": part(3), "steps": part(0)}, tmp_path, time.monotonic() + 600, "cpu")
            == 1
        )
    assert (tmp_path / "calls").read_text() == "303"
    summary = (tmp_path / "summary.md").read_text()
    assert "Tests: failed" in summary and "Steps: passed" in summary


def test_the_deadline_is_no_failure_but_a_check_past_its_own_limit_is(script, tmp_path):
    endless = ["-c", "import time; time.sleep(600)"]
    assert script.carry_out(script.Part(endless), tmp_path / "a.log", 0.1) == "unfinished"
    assert script.carry_out(script.Part(endless, 60), tmp_path / "a.log", 0.1) == "unfinished"
    assert script.carry_out(script.Part(endless, 0.1), tmp_path / "a.log", 60) == "failed"


def test_a_stopped_training_is_described_and_goes_on(script, tmp_path, cli, monkeypatch):
    small = ["--datasets", "digits", "--methods", "major-vote", "--epochs", "3", "--debug"]
    command = script.make_parts("cpu", tmp_path, [], small)["training"].arguments[2:]
    assert "fmnist" not in command
    epochs, run_epoch = [], Training.run_epoch

    def stopping_once(training, epoch):
        epochs.append(epoch)
        if len(epochs) == 3:
            raise KeyboardInterrupt
        return run_epoch(training, epoch)

    monkeypatch.setattr(Training, "run_epoch", stopping_once)
    cli(*command)
    (line,), failed = script.describe_runs(tmp_path / "results")
    assert "major-vote has a checkpoint after epoch 2" in line and not failed
    assert cli(*command).status == 0
    assert epochs == [0, 1, 2, 2]
    assert "| MajorVote | Best |" in script.describe_runs(tmp_path / "results")[0][-1]
