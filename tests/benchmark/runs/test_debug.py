"""An author can stop in their method, read what it prints, and find where it failed."""

import cProfile
import io
import pstats
import random
import re
import sys
import traceback
from functools import partial

import pytest
import torch

from crowdbench import load_results
from support.rigging import Rig, by_method, curves, run_arguments

pytestmark = pytest.mark.slow

METHOD = """\
from crowdbench import LossMethod


class Mine(LossMethod):
    def loss(self, batch):
        logits = self.model(batch.inputs)
        {line}
        return logits.square().mean()
"""


@pytest.fixture
def command(tmp_path):
    def write(line):
        (tmp_path / "mine.py").write_text(METHOD.format(line=line))
        return run_arguments(tmp_path / "out", f"{tmp_path}/mine.py:Mine")

    return write


def test_debug_gives_the_same_numbers_and_leaves_the_process_as_it_was(cli, tmp_path, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)

    def state():
        denormal = float(torch.tensor(1e-30) * 1e-10)
        return random.getstate(), torch.get_rng_state().tolist(), torch.get_num_threads(), denormal

    rig, before, bits = Rig(tmp_path, "one", "ccc"), state(), []
    for out, flags in (("apart", []), ("here", ["--debug"])):
        assert cli(*run_arguments(tmp_path / out, rig), *flags).status == 0
        bits.append(rig.last_predictions())
    assert curves(tmp_path / "here") == curves(tmp_path / "apart") and bits[0] == bits[1]
    assert rig.result(tmp_path / "here").environment.threads == 1 and state() == before


def test_a_profiler_sees_the_method_and_its_prints_stay_out_of_the_results(cli, command):
    with cProfile.Profile() as profile:
        ran = cli(*command("print('a step')"), "--debug")
    assert any(file.endswith("mine.py") and name == "loss" for file, _, name in pstats.Stats(profile).stats)
    assert ran.status == 0 and "a step" in ran.err and "a step" not in ran.out


def test_a_breakpoint_stops_in_the_method_and_quitting_stores_no_failure(cli, command, tmp_path, monkeypatch):
    arguments = command("import bdb, pdb; pdb.Pdb(nosigint=True, readrc=False).set_trace()")
    monkeypatch.setattr(sys, "stdin", io.StringIO("p tuple(logits.shape)\nquit\ny\n"))
    ran = cli(*arguments, "--debug")
    assert ran.status == 130 and "(512, 10)" in ran.err
    assert load_results(tmp_path / "out") == []


def test_debug_raises_the_methods_own_exception(cli, command, tmp_path):
    with pytest.raises(IndexError) as raised:
        cli(*command("logits[:, 99]"), "--debug")
    assert traceback.extract_tb(raised.tb)[-1].line == "logits[:, 99]"
    assert by_method(tmp_path / "out")["mine"].status == "failed"
    with pytest.raises(RuntimeError) as raised:
        cli(*command("open(__file__ + '.absent')"), "--debug")
    assert isinstance(raised.value.__cause__, FileNotFoundError)


@pytest.mark.parametrize("more", [("--jobs", 2), ("--launcher", "slurm")])
def test_debug_refuses_other_processes(cli, command, more):
    refused = cli(*command("pass"), "--debug", *more)
    assert refused.status == 2 and "one run at a time in this process" in refused.err


@pytest.mark.parametrize(
    ("line", "words"),
    [("self.model(logits)", "RuntimeError: mat1 and mat2"), ("breakpoint()", "a breakpoint needs --debug")],
)
def test_a_failure_names_the_authors_line_and_the_traceback(cli, command, tmp_path, line, words):
    failed = cli(*command(line))
    assert failed.status == 1 and re.search(rf"Failed: .*{words}.*mine\.py, line 7, in loss\)", failed.err)
    (path,) = tmp_path.glob("out/**/traceback.txt")
    assert f"The traceback is in {path}" in failed.err and line in path.read_text()


def test_prints_pass_through_the_command_so_that_no_bar_is_drawn_over_them(cli, command, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    ran = cli(*command("print('[bold]', end=''); print('said')"))
    assert ran.status == 0 and "0/1 runs" in ran.err and ran.err.count("[bold]said\n") == 15
