"""Runs jobs on a SLURM cluster, as throttled job arrays submitted through submitit."""

import datetime
import io
import logging
import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, TypeAdapter, field_validator

from crowdbench.errors import InputError
from crowdbench.files import write_atomically
from crowdbench.run.checkpoint import NAME as CHECKPOINT
from crowdbench.run.environment import available_devices
from crowdbench.run.execution import Execution
from crowdbench.run.locks import try_lock, unlock
from crowdbench.run.one_run import Job, record_failure, run_job
from crowdbench.run.progress import GridProgress
from crowdbench.run.worker import configure_process
from crowdbench.settings import Settings, parse_settings
from crowdbench.store import RESULT, Result, load_result

if TYPE_CHECKING:
    import submitit

JOB_NAME = "crowdbench"
DEFAULT_THROTTLE = 32
POLL_SECONDS = 15.0
SIGNAL_SECONDS = 30
"""How long before its time limit a job is told to requeue itself. SLURM may tell it a minute sooner."""
RESERVED = {
    *("array", "job_name", "output", "error", "signal", "requeue", "no_requeue", "wrap", "wait"),
    *("nodes", "ntasks", "ntasks_per_node", "cpus_per_task", "clusters"),
}
log = logging.getLogger(__name__)


class SlurmOptions(Settings):
    partition: str | None = None
    time: int = Field(240, ge=2, description="minutes before a job is requeued")
    gpus: NonNegativeInt | None = None
    cpus: PositiveInt | None = None
    memory: str | None = None
    throttle: PositiveInt | None = None
    requeues: NonNegativeInt = Field(20, description="time limits that one run may outlast")
    setup: str | None = Field(None, description="a shell line to run first, such as `module load cuda`")

    @field_validator("partition", mode="before")
    @classmethod
    def _text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int) else value

    @field_validator("memory", mode="before")
    @classmethod
    def _has_unit(cls, value: Any) -> Any:
        # sbatch takes a bare 8 for megabytes.
        if value is not None and not re.fullmatch(r"(?i)\d+[KMGT]B?", str(value)):
            raise ValueError("write a whole number and its unit, such as 8G")
        return value

    @field_validator("time", mode="before")
    @classmethod
    def _minutes(cls, value: Any) -> Any:
        # The command line's values are read as TOML, in which 02:00:00 is a time of day.
        if not isinstance(value, str | datetime.time):
            return value
        if not (found := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(value))):
            raise ValueError("write minutes, hours:minutes:seconds or days-hours")
        parts = [int(part) for part in found[2].split(":")]
        if found[1] is None and len(parts) < 3:
            parts.insert(0, 0)
        hours, minutes, seconds = [*parts, 0, 0][:3]
        return (int(found[1] or 0) * 24 + hours) * 60 + minutes + math.ceil(seconds / 60)


@dataclass(frozen=True)
class _Request:
    """What each job asks of the cluster."""

    parameters: dict[str, Any]
    """In the names of submitit's SlurmExecutor."""
    throttle: int
    requeues: int
    threads: int
    gpu: bool


def _request(jobs: Sequence[Job], execution: Execution) -> _Request:
    given = {name.lstrip("-").replace("-", "_"): value for name, value in execution.slurm.items()}
    own = {name: given.pop(name) for name in SlurmOptions.model_fields if name in given}
    options = parse_settings(SlurmOptions, own, "slurm")
    if taken := sorted(RESERVED & given.keys()):
        raise InputError(
            f"The SLURM option {taken[0].replace('_', '-')} cannot be changed. "
            f"Use {', '.join(SlurmOptions.model_fields)} or another of sbatch's long options."
        )
    if execution.devices:
        raise InputError("SLURM jobs choose their own device. Leave out --devices, and use --slurm gpus=N.")
    others = {name: value for name, value in given.items() if value is not False}
    gpu_by_others = "gpu" in str(others.get("gres")) or any(name.startswith("gpus_per") for name in others)
    presets = {job.spec.display.preset for job in jobs}
    gpus = int("paper" in presets and not gpu_by_others) if options.gpus is None else options.gpus
    if (gpus or gpu_by_others) and "cpu" in presets:
        log.warning(
            "These GPU jobs use the preset cpu, which is the default on a login node without a GPU. "
            "For the paper's networks, give --preset paper."
        )
    cpus = options.cpus or execution.threads or 1
    parameters = {
        "job_name": JOB_NAME,
        "partition": options.partition,
        "time": options.time,
        "gpus_per_node": gpus or None,
        "cpus_per_task": cpus,
        "mem": options.memory,
        "setup": [options.setup] if options.setup else None,
        "signal_delay_s": SIGNAL_SECONDS,
        "stderr_to_stdout": True,
        "wckey": None,  # Clusters that track these keys refuse submitit's own.
        "srun_args": [f"--cpus-per-task={cpus}"],  # In some releases srun does not inherit it.
        "additional_parameters": {"requeue": True, **others},
    }
    throttle = options.throttle or execution.jobs or DEFAULT_THROTTLE
    return _Request(
        parameters, throttle, options.requeues, execution.threads or cpus, bool(gpus or gpu_by_others)
    )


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
        raise InputError("--launcher slurm needs submitit: pip install 'crowdbench[slurm]'.") from None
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


def _submit_array(
    executor: "submitit.Executor", tasks: Sequence[_Task], request: _Request, after: str | None
) -> list[str]:
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    parameters: dict[str, Any] = request.parameters | {"array_parallelism": request.throttle}
    if after:
        parameters["additional_parameters"] = parameters["additional_parameters"] | {
            "dependency": f"afterany:{after}"
        }
    executor.update_parameters(**parameters)
    try:
        with redirect_stderr(io.StringIO()):  # submitit prints the complaint that it also raises.
            return [submitted.job_id for submitted in executor.submit_array(tasks)]
    except (FailedJobError, FailedSubmissionError) as error:
        raise InputError(f"SLURM refused the jobs: {error}") from None


def _submit(jobs: Sequence[Job], execution: Execution, folder: Path) -> dict[str, _Ticket]:
    """The ticket of each run that has a job, by identity. A run that is in the queue keeps the one it has."""
    request, path = _request(jobs, execution), folder / "submitted.json"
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
            elif (stored := load_result(job.out, job.spec)) and stored.status == "finished":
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
    with GridProgress([job.spec for job in jobs]) as progress:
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


def launch_slurm(jobs: Sequence[Job], execution: Execution) -> list[Result]:
    """Submit the runs that are not in the queue yet, and wait for all of them."""
    folder = execution.out.resolve() / "slurm"
    tickets = _submit(jobs, execution, folder)
    try:
        return _wait(jobs, tickets, folder)
    except KeyboardInterrupt:
        ids = {tickets[job.spec.id].job_id.partition("_")[0] for job in jobs if job.spec.id in tickets}
        log.warning(
            "The jobs go on. The same command waits for them again, and `scancel %s` stops them.",
            " ".join(sorted(ids)),
        )
        raise
