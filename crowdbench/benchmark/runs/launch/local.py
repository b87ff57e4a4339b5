"""Runs jobs on this machine, each in a process of its own, so that a crash costs one run."""

import logging
import multiprocessing
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from types import ModuleType
from typing import Any

from filelock import BaseFileLock

from crowdbench.benchmark.runs.job.job import Job, record_failure
from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.launch.locks import already_finished, try_lock, unlock
from crowdbench.benchmark.runs.launch.progress import GridProgress
from crowdbench.benchmark.runs.launch.worker import work
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.util.errors import InputError
from crowdbench.engine.plugins.source_files import surroundings
from crowdbench.engine.training.devices import available_devices, check_device, usable_cores

START_METHOD = "forkserver" if sys.platform == "linux" else "spawn"
"""On macOS it is not safe to fork once torch is imported, and Windows cannot fork."""
MOST_DEFAULT_JOBS = 16
ALWAYS_ALLOWED = 60
"""Jobs or threads, however few the cores. Windows cannot wait for many more processes at once."""
log = logging.getLogger(__name__)


def allot(execution: Execution, specs: Sequence[RunSpec]) -> tuple[list[str], int]:
    """The device of each place for a run, and the threads per run. Neither depends on the runs left."""
    devices = [check_device(name) for name in execution.devices] or available_devices()
    mlps = all(spec.train.backbone == "mlp" for spec in specs)
    if mlps and devices == ["mps"] and not execution.devices:
        devices = ["cpu"]  # A Mac's cores take a run each, and its GPU only one at a time.
    small = mlps and devices == ["cpu"]
    jobs = execution.jobs or (min(usable_cores(), MOST_DEFAULT_JOBS) if small else len(devices))
    jobs = 1 if execution.debug else jobs
    # An MLP's steps are too small to share: threads gain little, and on a busy machine they lose a great deal.
    threads = execution.threads or (1 if small else max(usable_cores() // jobs, 1))
    most = ALWAYS_ALLOWED if sys.platform == "win32" else max(2 * usable_cores(), ALWAYS_ALLOWED)
    if min(jobs, len(specs)) > most:
        raise InputError(f"--jobs {jobs} is too many for this machine. Give at most {most}.")
    if threads > (most := max(2 * usable_cores(), ALWAYS_ALLOWED)):
        raise InputError(f"--threads {threads} is too many for this machine. Give at most {most}.")
    return [devices[place % len(devices)] for place in range(jobs)], threads


@contextmanager
def _ctrl_c_put_off() -> Iterator[None]:
    """A process started meanwhile inherits the blocked signal, so Ctrl-C during its imports prints no traceback."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Starting it unblocks the signal.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def start_server() -> Any:
    """The context that starts runs. Its fork server, if it has one, gets ready in the background."""
    context = multiprocessing.get_context(START_METHOD)
    if START_METHOD == "forkserver":
        from multiprocessing import forkserver

        context.set_forkserver_preload(["crowdbench.benchmark.runs.launch.preload"])
        with _ctrl_c_put_off():
            forkserver.ensure_running()
    return context


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """multiprocessing would run the caller's script again in every child, which needs nothing from it."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@dataclass
class _Running:
    job: Job
    device: str
    lock: BaseFileLock
    process: BaseProcess


class _Launch:
    def __init__(self, jobs: Sequence[Job], places: list[str], threads: int, force: bool) -> None:
        self.waiting, self.free, self.threads, self.force = deque(jobs), deque(places), threads, force
        self.running: dict[Connection, _Running] = {}
        self.results: list[Result] = []
        self.progress = GridProgress(jobs)
        self.context = start_server()
        self.told_of_others = False

    def run(self) -> list[Result]:
        try:
            with self.progress:
                while self.waiting or self.running:
                    for _ in range(len(self.waiting)):
                        if self.free:
                            self._try_start(self.waiting.popleft())
                    if not self.running and self.waiting and not self.told_of_others:
                        log.info("Waiting for %d runs that another command is training.", len(self.waiting))
                        self.told_of_others = True
                    self._listen()
        except KeyboardInterrupt:
            log.warning("Stopped. The same command goes on from the checkpoints.")
            raise
        finally:
            for running in self.running.values():
                running.process.kill()
                running.process.join()
                unlock(running.lock, finished=False)
        return self.results

    def _listen(self) -> None:
        if not self.running:
            return time.sleep(0.5 if self.waiting else 0)  # On Windows, waiting for no pipe returns at once.
        # A dead run's pipe stays open while a process that it started lives on.
        dead = [pipe for pipe, running in self.running.items() if not running.process.is_alive()]
        ready = wait(list(self.running), timeout=0 if dead else 0.5)
        for pipe in list(self.running):
            if pipe in ready:
                self._receive(pipe)
            elif pipe in dead:
                self._finish(pipe, None)

    def _end(self, result: Result, lock: BaseFileLock | None) -> None:
        if lock:
            unlock(lock, finished=result.status == "finished")
        self.results.append(result)
        self.progress.ended(result)

    def _try_start(self, job: Job) -> None:
        try:
            lock = try_lock(job.folder)
        except OSError as error:
            return self._end(record_failure(job, f"{type(error).__name__}: {error}"), None)
        if lock is None:
            return self.waiting.append(job)
        if stored := already_finished(job, force=self.force):
            return self._end(stored, lock)
        device, (ours, theirs) = self.free.popleft(), self.context.Pipe(duplex=False)
        process = self.context.Process(target=work, args=(job, device, self.threads, theirs))
        with _main_module_hidden(), _ctrl_c_put_off() if START_METHOD == "spawn" else nullcontext():
            process.start()
            self.running[ours] = _Running(job, device, lock, process)
        theirs.close()
        self.progress.epochs_done(job.spec, 0)

    def _receive(self, pipe: Connection) -> None:
        running, result = self.running[pipe], None
        with suppress(EOFError, OSError):
            match pipe.recv():
                case int(epochs):
                    return self.progress.epochs_done(running.job.spec, epochs)
                case logging.LogRecord() as notice:
                    return log.log(notice.levelno, "%s", notice.getMessage())
                case str(printed):
                    return print(printed, file=sys.stderr)
                case Result() as sent:
                    result = sent
        self._finish(pipe, result)

    def _finish(self, pipe: Connection, result: Result | None) -> None:
        running = self.running[pipe]
        running.process.join(timeout=10)
        running.process.kill()  # Only threads that a method left running can have kept it alive.
        del self.running[pipe]
        pipe.close()
        self.free.append(running.device)
        self._end(result or record_failure(running.job, _death(running.process.exitcode)), running.lock)


def _death(status: int | None) -> str:
    if status is not None and status < 0:
        name = {number.value: number.name for number in signal.Signals}.get(-status, f"signal {-status}")
        return (
            f"its process was killed by {name}{', perhaps for lack of memory' if name == 'SIGKILL' else ''}"
        )
    return f"its process exited with status {status} before it had a result"


def launch_local(jobs: Sequence[Job], places: list[str], threads: int, *, force: bool) -> list[Result]:
    """Runs that another command holds are put off, and taken over if that command dies."""
    surroundings.leave()  # Runs inherit sys.path, and must not find there what another method's file added.
    return _Launch(jobs, places, threads, force).run()
