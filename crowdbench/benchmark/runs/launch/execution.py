"""Where and how runs are carried out. None of it is part of a run's identity."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from crowdbench.benchmark.store.artifacts import FILES, Kind
from crowdbench.core.settings.shared import Settings
from crowdbench.core.util.errors import match_name
from crowdbench.core.util.wording import split_commas


class Execution(Settings):
    """Options for carrying out runs.

    Attributes:
        out: the results folder.
        data_dir: where data sets are; unset, `CROWDBENCH_DATA` or the user's cache.
        jobs: runs at once; unset, one per GPU, or one per core for MLPs on the CPU.
        devices: such as `cpu`, `mps` or `cuda:1`, used in turn; unset, every GPU or else the CPU.
        threads: per run; unset, 1 for MLPs on the CPU, else the cores divided by `jobs`.
        force: train finished runs again.
        shard: (i, n) takes the i-th, from 1, of n disjoint parts of the grid.
        checkpoint_every: the fewest seconds between two checkpoints; 0 saves at every epoch.
        launcher: `local` or `slurm`.
        slurm: options for the job array, such as `partition`.
        debug: train one run at a time in the calling process, and raise the first exception.
        keep: what each run saves in its folder: any of `model`, `probabilities` and `confusions`.
    """

    out: Path = Path("results")
    data_dir: Path | None = None
    jobs: int | None = Field(None, gt=0, le=100_000)
    devices: tuple[str, ...] = ()
    threads: int | None = Field(None, gt=0, le=4096)
    force: bool = False
    shard: tuple[int, int] = (1, 1)
    checkpoint_every: float = Field(10.0, ge=0)
    launcher: Literal["local", "slurm"] = "local"
    slurm: dict[str, Any] = {}
    debug: bool = False
    keep: tuple[Kind, ...] = ()

    @field_validator("keep", mode="before")
    @classmethod
    def _parse_keep(cls, value: Any) -> Any:
        return [match_name(name, FILES, "thing to keep") for name in split_commas(value)]

    @field_validator("shard", mode="before")
    @classmethod
    def _parse_shard(cls, value: Any) -> Any:
        parts = value.split("/") if isinstance(value, str) else value
        if (
            len(parts) != 2
            or not all(str(part).isdigit() for part in parts)
            or not 1 <= int(parts[0]) <= int(parts[1])
        ):
            raise ValueError("write i/n, with i from 1 to n")
        return parts
