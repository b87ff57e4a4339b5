"""Plug-ins that are registered methods in all but this: they log their epochs, and meet trouble on order.

Trouble strikes at a given step and tests wait for files, so nothing depends on the machine's speed.
"""

import hashlib
import inspect
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from crowdbench import load_results

PATIENCE = 240
SMALL = {"datasets": "digits", "cases": "IND-I", "seeds": 1, "preset": "cpu", "devices": "cpu", "epochs": 5}
SMALL |= {"threads": 1, "checkpoint-every": 0}
SETTINGS = ("--set", "train.hidden=16", "--set", "train.batch_size=512", "--set", "train.dropout=0.2")

PLUG_IN = """\
import sys

sys.path.append({tests!r})
from crowdbench.engine.plugins.registry import load_method
from support.rigging import Rigged


class {name}(Rigged, load_method({base!r}).cls):
    title = {name!r}
"""


def wait_until(condition, what, process=None, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not condition():
        assert process is None or process.poll() is None or condition(), f"the command ended before {what}"
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


def fill_disk(*names):
    """From now on this process writes these files to a device that is always full."""
    real = Path.open

    def full(path, mode="r", *arguments, **options):
        hit = "w" in mode and any(name in path.name for name in names)
        return real(Path("/dev/full") if hit else path, mode, *arguments, **options)

    Path.open = full


class Rigged:
    def _file(self, suffix):
        return Path(inspect.getfile(type(self))).with_suffix(suffix)

    def start_epoch(self, epoch):
        self._epoch, self._steps = epoch, 0
        with self._file(".epochs").open("a") as file:
            print(epoch, file=file)
        super().start_epoch(epoch)

    def update(self, batch):
        loss = super().update(batch)
        self._steps += 1
        # After a step, so that the weights have already left the last checkpoint.
        if self._steps == 1 and (order := self._file(f".order{self._epoch}")).exists():
            trouble = order.read_text()
            order.unlink()
            return self._meet(trouble, loss)
        return loss

    def _meet(self, trouble, loss):
        match trouble.split():
            case ["signal", name]:
                os.kill(os.getpid(), signal.Signals[name])
            case ["exit", status]:
                os._exit(int(status))
            case ["orphan"]:
                if os.fork() == 0:
                    self._meet("hold", loss)
                wait_until(self._file(".held").exists, "its child is there")
                os._exit(3)
            case ["raise"]:
                raise RuntimeError("the plug-in gave up")
            case ["nan"]:
                return loss * float("nan")
            case ["fill", *names]:
                fill_disk(*names)
            case ["hold"]:
                self._file(".held").touch()
                # Longer than a test waits, so that a process left behind is still there to be found.
                wait_until(lambda: not self._file(".held").exists(), "it is released", patience=3 * PATIENCE)
            case _:
                raise ValueError(trouble)
        return loss

    def predict(self, inputs):
        probabilities = super().predict(inputs)
        bits = probabilities.detach().cpu().numpy().tobytes()
        self._file(".bits").write_text(hashlib.sha256(bits).hexdigest())
        return probabilities


class Rig:
    """One rigged method, in a file of its own. `name` is one word in lower case."""

    def __init__(self, folder, name, base="major-vote"):
        self.name, self._path = name, folder / f"{name}.py"
        self._path.write_text(
            PLUG_IN.format(tests=str(Path(__file__).parents[1]), name=name.title(), base=base)
        )
        self.reference = f"{self._path}:{name.title()}"

    def order(self, trouble, epoch):
        """Meet the trouble once, during this epoch, counted from 0."""
        self._path.with_suffix(f".order{epoch}").write_text(trouble)
        return self

    def take_epochs(self):
        """The epochs begun since the last call."""
        path = self._path.with_suffix(".epochs")
        epochs = list(map(int, path.read_text().split())) if path.exists() else []
        path.unlink(missing_ok=True)
        return epochs

    def last_predictions(self):
        """A hash of their bits, which shows differences that the rounded curves would hide."""
        return self._path.with_suffix(".bits").read_text()

    def is_held(self):
        return self._path.with_suffix(".held").exists()

    def release(self):
        self._path.with_suffix(".held").unlink(missing_ok=True)

    def folder(self, out):
        (folder,) = out.glob(f"*/*/{self.name}/seed0-*")
        return folder

    def result(self, out):
        return by_method(out).get(self.name)


def run_arguments(out, *methods, **flags):
    """A small run. `flags` replace its own, and None leaves one out."""
    names = ",".join(method.reference if isinstance(method, Rig) else method for method in methods)
    given = [part for name, v in (SMALL | flags).items() if v is not None for part in (f"--{name}", v)]
    return ("run", "--out", out, "--methods", names, *given, *SETTINGS)


def by_method(out):
    return {result.spec.method: result for result in load_results(out)}


def curves(out):
    return {result.id: result.curve for result in load_results(out) if result.status == "finished"}


class Command(subprocess.Popen):
    """A Python program in a process group of its own, as a shell would start it."""

    def __init__(self, log, *arguments):
        self.log = log
        with log.open("w") as file:
            super().__init__(
                [sys.executable, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
                # Where the tests run in the background, the program would inherit a deaf ear for Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def processes(self):
        """The group's living members, orphans included."""
        members = []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if os.getpgid(process.pid) == self.pid and process.status() != psutil.STATUS_ZOMBIE:
                    members.append(process)
        return members

    def press_ctrl_c(self):
        os.killpg(self.pid, signal.SIGINT)

    def __exit__(self, *exception):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        super().__exit__(*exception)
