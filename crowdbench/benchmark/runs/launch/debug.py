"""Runs jobs one by one in the calling process, where a debugger or a profiler can reach them."""

import logging
import sys
import time
from bdb import BdbQuit
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

import torch
from threadpoolctl import threadpool_limits

from crowdbench.benchmark.runs.job.job import Job, run_job
from crowdbench.benchmark.runs.launch.locks import already_finished, try_lock, unlock
from crowdbench.benchmark.runs.launch.progress import GridProgress
from crowdbench.benchmark.runs.launch.worker import configure_torch
from crowdbench.benchmark.store.records import Result
from crowdbench.core.util.errors import InputError
from crowdbench.engine.training.randomness import own_randomness

log = logging.getLogger(__name__)


@contextmanager
def _as_in_a_worker(threads: int) -> Iterator[None]:
    """The same numbers as a run in its own process, and the caller's settings back afterwards."""
    threads_before, benchmark = torch.get_num_threads(), torch.backends.cudnn.benchmark
    flushed, dtype = bool(torch.tensor(1e-30, dtype=torch.float32) * 1e-10 == 0), torch.get_default_dtype()
    # pdb edits its command line only on the real standard output.
    printed = sys.stdout if sys.stdout.isatty() else sys.stderr
    try:
        with threadpool_limits(), own_randomness(), torch.enable_grad(), redirect_stdout(printed):
            torch.set_default_dtype(torch.float32)
            configure_torch(threads)
            yield
    finally:
        torch.set_num_threads(threads_before)
        torch.set_flush_denormal(flushed)
        torch.set_default_dtype(dtype)
        torch.backends.cudnn.benchmark = benchmark


def _train(job: Job, device: str) -> Result:
    errors = []

    def keep(error: Exception) -> None:
        if isinstance(error, BdbQuit):
            raise KeyboardInterrupt from None  # Leaving the debugger is no failure of the run.
        errors.append(error)

    log.info("Training %s in this process.", job.spec.name)
    result = run_job(job, device, on_error=keep)
    if not errors or result.diverged:  # Tuning expects some trials to diverge.
        return result
    if isinstance(errors[0], InputError | OSError):  # A command would show these two without a traceback.
        raise RuntimeError(f"{job.spec.name} failed") from errors[0]
    raise errors[0]


def launch_here(jobs: Sequence[Job], device: str, threads: int, *, force: bool) -> list[Result]:
    """The first exception is stored as its run's failure, and raised."""
    results: list[Result] = []
    with GridProgress(jobs, bars=False) as progress:
        for job in jobs:
            if (lock := try_lock(job.folder)) is None:
                log.info("Waiting for %s, which another command is training.", job.spec.name)
            while lock is None:
                time.sleep(0.5)
                lock = try_lock(job.folder)
            result = None
            try:
                with _as_in_a_worker(threads):
                    result = already_finished(job, force=force) or _train(job, device)
            finally:
                unlock(lock, finished=result is not None and result.status == "finished")
            results.append(result)
            progress.ended(result)
    return results
