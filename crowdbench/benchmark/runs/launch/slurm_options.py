"""From `--slurm NAME=VALUE` to what each job asks of the cluster."""

import datetime
import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.settings.shared import Settings, parse_settings
from crowdbench.core.util.errors import InputError

JOB_NAME = "crowdbench"
DEFAULT_THROTTLE = 32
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
class Request:
    """What each job asks of the cluster."""

    parameters: dict[str, Any]
    """In the names of submitit's SlurmExecutor."""
    throttle: int
    requeues: int
    threads: int
    gpu: bool


def make_request(specs: Sequence[RunSpec], execution: Execution) -> Request:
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
    presets = {spec.display.preset for spec in specs}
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
    return Request(
        parameters, throttle, options.requeues, execution.threads or cpus, bool(gpus or gpu_by_others)
    )
