"""Runs jobs on a SLURM cluster, as throttled job arrays submitted through submitit."""

import io
import logging
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from pydantic import BaseModel, TypeAdapter

from crowdbench.benchmark.runs.job.job import Job, record_failure, run_job
from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.launch.locks import try_lock, unlock
from crowdbench.benchmark.runs.launch.progress import GridProgress
from crowdbench.benchmark.runs.launch.slurm_options import JOB_NAME, Request
from crowdbench.benchmark.runs.launch.worker import configure_process
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import load_result
from crowdbench.core.records import RESULT
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import write_atomically
from crowdbench.engine.training.checkpoint import NAME as CHECKPOINT
from crowdbench.engine.training.devices import available_devices

if TYPE_CHECKING:
    import submitit

POLL_SECONDS = 15.0
log = logging.getLogger(__name__)


def _written(job: Job) -> int | None:
    try:
        return (job.folder / RESULT).stat().st_mtime_ns
    except OSError:
        return None


def _new_result(job: Job, outdated: int | None) -> Result | None:
    """The stored result, unless it is the one written at the time `outdated`, which the job is to replace."""
    with suppress(OSError):
        next(job.folder.iterdir(), None)  # Listing the folder makes NFS look again for a file it had missed.
    return None if _written(job) == outdated else load_result(job.out, job.spec)


def _show_notices() -> None:
    notices = logging.getLogger("crowdbench")
    notices.setLevel(logging.INFO)
    notices.addHandler(logging.StreamHandler())


@dataclass(frozen=True)
class _Task:
    """What a node carries out."""

    job: Job
    outdated: int | None
    threads: int
    gpu: bool

    def __call__(self) -> None:
        _show_notices()
        log.info("Run: %s", self.job.folder)
        while (lock := try_lock(self.job.folder)) is None:
            time.sleep(1)
        result = _new_result(self.job, self.outdated)
        try:
            if result is None or result.status == "failed":
                result = self._train()
        finally:
            unlock(lock, finished=result is not None and result.status == "finished")
        if result.status == "failed":
            raise SystemExit(f"Failed: {self.job.spec.name}: {result.error}")

    def _train(self) -> Result:
        if not self.job.data.is_dir():
            return record_failure(
                self.job, f"the node cannot see {self.job.data}; set CROWDBENCH_CACHE to a shared folder"
            )
        # Not every cluster hides a node's GPUs from the jobs that asked for none.
        device = available_devices()[0] if self.gpu else "cpu"
        if self.gpu and device == "cpu":
            return record_failure(self.job, "its job asked for a GPU, and torch finds none on the node")
        configure_process(self.threads)
        return run_job(self.job, device)

    def checkpoint(self) -> "submitit.helpers.DelayedSubmission":
        """What submitit requeues at the time limit. The state is in the run's own checkpoint."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def _ask(*command: str) -> str:
    # A user's defaults for squeue, such as SQUEUE_PARTITION, could hide a job and so have it submitted twice.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    answer = subprocess.run(command, capture_output=True, text=True, env=environment)
    if answer.returncode:
        raise InputError(f"{command[0]} failed: {answer.stderr.strip()}")
    return answer.stdout


def _queued() -> set[str]:
    """The jobs that are waiting or running. Unlike sacct, squeue needs no accounting database."""
    return set(_ask("squeue", "--all", "--array", "--noheader", f"--name={JOB_NAME}", "--format=%i").split())


def _largest_array() -> int:
    limits = re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", _ask("scontrol", "show", "config"))
    return max(min(map(int, limits), default=1000), 1)


def _executor(folder: Path, requeues: int) -> "submitit.Executor":
    try:
        import submitit
    except ImportError:
        raise InputError("--launcher slurm needs submitit: pip install submitit.") from None
    for program in ("sbatch", "srun", "squeue", "scontrol"):
        if not shutil.which(program):
            raise InputError(
                f"--launcher slurm needs {program}, which is not on the PATH. "
                "Run it on a login node, or use --shard on another kind of cluster."
            )
    return submitit.SlurmExecutor(folder, max_num_timeout=requeues)


class _Ticket(BaseModel):
    job_id: str
    outdated: int | None


_TICKETS = TypeAdapter(dict[str, _Ticket])


def _read_tickets(path: Path) -> dict[str, _Ticket]:
    try:
        return _TICKETS.validate_json(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        raise InputError(
            f"{path} lists the queued runs and is damaged. Delete it to submit all unfinished runs."
        ) from None


@contextmanager
def _outside_any_job(parameters: dict[str, Any]) -> Iterator[None]:
    """Submitted from within a job, runs would inherit its memory, processors and GPUs in place of their own."""
    from submitit.helpers import clean_env

    # clean_env also hides how to reach the cluster, and the defaults that sites tell their users to export.
    given = {name for name, value in (parameters | parameters["additional_parameters"]).items() if value}
    names = [f"SBATCH_{name.upper()}" for name in {"account", "partition", "qos", "reservation"} - given]
    names += ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"]
    kept = {name: os.environ[name] for name in names if name in os.environ}
    with clean_env():
        os.environ.update(kept)
        yield


def _submit_array(
    executor: "submitit.Executor", tasks: Sequence[_Task], request: Request, after: str | None
) -> list[str]:
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    parameters: dict[str, Any] = request.parameters | {"array_parallelism": request.throttle}
    if after:
        parameters["additional_parameters"] = parameters["additional_parameters"] | {
            "dependency": f"afterany:{after}"
        }
    executor.update_parameters(**parameters)
    try:
        # submitit prints the complaint that it also raises.
        with _outside_any_job(parameters), redirect_stderr(io.StringIO()):
            return [submitted.job_id for submitted in executor.submit_array(tasks)]
    except (FailedJobError, FailedSubmissionError) as error:
        raise InputError(f"SLURM refused the jobs: {error}") from None


def _submit(jobs: Sequence[Job], execution: Execution, request: Request, folder: Path) -> dict[str, _Ticket]:
    """The ticket of each run that has a job, by identity. A run that is in the queue keeps the one it has."""
    path = folder / "submitted.json"
    executor = _executor(folder, request.requeues)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        queued = _queued()
        tickets = {run: ticket for run, ticket in _read_tickets(path).items() if ticket.job_id in queued}
        if known := sum(job.spec.id in tickets for job in jobs):
            log.info("%d runs are in the queue already.", known)
        tasks = []
        for job in (job for job in jobs if job.spec.id not in tickets):
            if execution.force:
                # Here and not on the node, where a requeued job would lose its own checkpoint.
                (job.folder / CHECKPOINT).unlink(missing_ok=True)
            elif job.outcome():
                continue  # Its job ended while the data was being prepared.
            tasks.append(_Task(job, _written(job), request.threads, request.gpu))
        if tasks:
            log.info(
                "The nodes must see %s and the prepared data in %s (set by CROWDBENCH_CACHE).",
                folder.parent,
                tasks[0].job.data.parent,
            )
        size, arrays = _largest_array(), list[str]()
        # SLURM throttles each array by itself, so an array waits for an earlier one to keep the total down.
        abreast = max(request.throttle // size, 1)
        for start in range(0, len(tasks), size):
            part = tasks[start : start + size]
            ids = _submit_array(executor, part, request, arrays[-abreast] if len(arrays) >= abreast else None)
            arrays.append(ids[0].partition("_")[0])
            for task, job_id in zip(part, ids, strict=True):
                tickets[task.job.spec.id] = _Ticket(job_id=job_id, outdated=task.outdated)
            with write_atomically(path) as file:
                file.write(_TICKETS.dump_json(tickets))
            log.info("Submitted %d runs as job %s; the logs are in %s.", len(part), arrays[-1], folder)
    return tickets


def _wait(jobs: Sequence[Job], tickets: dict[str, _Ticket], folder: Path) -> list[Result]:
    results: dict[str, Result] = {}
    gone, answering = set[str](), True
    with GridProgress(jobs) as progress:
        while True:
            try:
                queued, answering = _queued(), True
            except InputError as error:
                if answering:
                    log.warning("%s; still waiting.", str(error).rstrip("."))
                queued, answering = set(), False
            for job in (job for job in jobs if job.spec.id not in results):
                ticket = tickets.get(job.spec.id) or _Ticket(job_id="", outdated=None)
                result = _new_result(job, ticket.outdated)
                if ticket.job_id in queued or not answering:
                    # A failure may be another command's, and the job then has its own try to come.
                    result = result if result and result.status == "finished" else None
                elif result is None and job.spec.id in gone:
                    result = _lost(job, ticket.job_id, folder)
                else:
                    gone.add(job.spec.id)  # A shared disk gets one more round to show the result.
                if result:
                    results[job.spec.id] = result
                    progress.ended(result)
            if len(results) == len(jobs):
                return list(results.values())
            time.sleep(POLL_SECONDS)


def _lost(job: Job, job_id: str, folder: Path) -> Result:
    """Not stored, since it could replace a finished result that a shared disk is slow to show."""
    path = folder / f"{job_id}_0_log.out"
    hint = f"see {path}" if path.exists() else f"it was cancelled, or its node cannot write to {folder}"
    error = f"SLURM job {job_id} ended without a result; {hint}"
    return Result(id=job.spec.id, status="failed", error=error, spec=job.spec)


def launch_slurm(jobs: Sequence[Job], execution: Execution, request: Request) -> list[Result]:
    """Submit the runs that are not in the queue yet, and wait for all of them."""
    folder = execution.out.resolve() / "slurm"
    tickets = _submit(jobs, execution, request, folder)
    try:
        return _wait(jobs, tickets, folder)
    except KeyboardInterrupt:
        ids = {tickets[job.spec.id].job_id.partition("_")[0] for job in jobs if job.spec.id in tickets}
        log.warning(
            "The jobs go on. The same command waits for them again, and `scancel %s` stops them.",
            " ".join(sorted(ids)),
        )
        raise
