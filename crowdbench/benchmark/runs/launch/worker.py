"""The process that carries out one run."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from bdb import BdbQuit
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from types import SimpleNamespace

import torch
from threadpoolctl import ThreadpoolController

from crowdbench.benchmark.runs.job.job import Job, run_job
from crowdbench.benchmark.runs.launch.relay import Relay
from crowdbench.engine.training.devices import keep_freed_memory

REPORT_SECONDS = 0.25
thread_pools = cache(ThreadpoolController)
"""Finding them reads every loaded library, which the fork server does once for all runs."""


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _no_debugger(*arguments: object, **options: object) -> None:
    if not os.environ.get("PYTHONBREAKPOINT"):  # That switches breakpoints off, or names a remote debugger.
        raise BdbQuit
    sys.__breakpointhook__(*arguments, **options)


def configure_torch(threads: int) -> None:
    torch.set_num_threads(threads)
    thread_pools().limit(limits=threads)
    # Optimiser moments of idle annotators decay into denormal numbers, on which many CPUs are slow.
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True


def configure_process(threads: int) -> None:
    """For a process that ends with its run, since not all of it can be undone."""
    configure_torch(threads)
    keep_freed_memory()
    sys.breakpointhook = _no_debugger


def _now_and_then(report: Callable[[int], None]) -> Callable[[int], None]:
    """Each report wakes the parent, which costs a tenth of a small run's epoch."""
    due = 0.0

    def report_if_due(epochs: int) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + REPORT_SECONDS
            report(epochs)

    return report_if_due


def work(job: Job, device: str, threads: int, pipe: Connection) -> None:
    """Sends the count of epochs done, a LogRecord for each notice, the text that is printed, and at last the Result."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(OSError):  # A program without a console has neither stream.
        os.dup2(2, 1)  # Standard output is for results, whatever a method's libraries print.
    sys.stdout = sys.stderr = relay = Relay(pipe)
    log = logging.getLogger("crowdbench")
    log.setLevel(logging.INFO)
    log.addHandler(QueueHandler(SimpleNamespace(put_nowait=relay.send)))
    log.propagate = False  # A method that sets up logging would show each notice twice.
    configure_process(threads)
    result = run_job(job, device, _now_and_then(relay.send))
    relay.end_line()
    relay.send(result)
