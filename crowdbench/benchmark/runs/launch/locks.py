"""One process at a time per run. The operating system frees the lock of a process that dies."""

from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from crowdbench.benchmark.runs.job.job import Job
from crowdbench.benchmark.store.records import Result
from crowdbench.engine.training.checkpoint import NAME as CHECKPOINT


def try_lock(folder: Path) -> BaseFileLock | None:
    """The run's lock, held; None if another process has it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return None
    return lock


def already_finished(job: Job, *, force: bool) -> Result | None:
    """The result that another command has stored since the runs were planned. A forced run starts over."""
    if force:
        (job.folder / CHECKPOINT).unlink(missing_ok=True)
    return None if force else job.outcome()


def unlock(lock: BaseFileLock, *, finished: bool) -> None:
    """Only a finished run's lock file is removed: two who then lock different files both find it done."""
    lock.release()
    if finished:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
