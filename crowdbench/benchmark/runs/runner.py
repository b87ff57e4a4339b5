"""Carries out a grid: skips what is finished, prepares the data once, and launches the rest."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import torch

from crowdbench.benchmark.runs.finished import finished_results, set_aside_outdated, unpinned_revision
from crowdbench.benchmark.runs.job.artifacts import ArtifactRequest, write_origin
from crowdbench.benchmark.runs.job.job import Job
from crowdbench.benchmark.runs.launch.debug import launch_here
from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.launch.local import allot, launch_local, start_server
from crowdbench.benchmark.runs.launch.slurm import launch_slurm
from crowdbench.benchmark.runs.launch.slurm_options import make_request
from crowdbench.benchmark.runs.missing_artifacts import check_kept, to_keep, to_train
from crowdbench.benchmark.runs.planner import Planner, Run
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import load_sweeps, save_sweep
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.benchmark.store.true_labels import cache_test_labels
from crowdbench.core.settings.suites import SUITES
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import data_folder
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.features.dataset import Dataset, load_checked
from crowdbench.engine.features.prepare import prepare
from crowdbench.engine.training.devices import available_devices, check_device
from crowdbench.engine.training.split import Split

log = logging.getLogger(__name__)

Preparations = dict[object, tuple[Path, Path | None, str]]
"""The prepared data's folders, origins and encoder revisions. Launches that share this read each data set once."""


def _encoder_device(execution: Execution) -> str:
    """Inputs are encoded in this process, so under SLURM on whatever the submitting machine has."""
    if execution.devices and (execution.launcher == "local" or execution.devices[0] == "cpu"):
        return check_device(execution.devices[0])
    return available_devices()[0]


def load_dataset(run: Run, execution: Execution) -> Dataset:
    folder = data_folder(execution.data_dir)
    return load_checked(run.source, folder, run.spec.data, unlabelled=run.method.cls.uses_unlabelled)


def check_thinning(spec: RunSpec, split: Split) -> None:
    if (most := split.annotations.labels_per_item().max()) < (wanted := spec.crowd.labels_per_item or 0):
        raise InputError(
            f"No item of {spec.dataset} has over {most} labels, so it cannot be thinned to {wanted}."
        )


def make_jobs(
    runs: Sequence[Run],
    execution: Execution,
    finished: Mapping[str, Result] | None = None,
    prepared: Preparations | None = None,
) -> list[Job]:
    """Prepare each data set, and draw each column's crowd once, so that mistakes show before any training."""
    prepared = {} if prepared is None else prepared
    kinds = [to_keep(run, execution) for run in runs]
    checked, jobs = set(), []
    encoder_device = _encoder_device(execution)
    for run, kept in zip(runs, kinds, strict=True):
        spec, flat = run.spec, run.spec.train.backbone == "mlp"
        unlabelled = run.method.cls.uses_unlabelled
        if (
            key := (spec.dataset, spec.data_identity, spec.data, flat, unlabelled, any(kinds))
        ) not in prepared:
            dataset = load_dataset(run, execution)
            folder = prepare(
                dataset, spec.data, flat=flat, device=encoder_device, unlabelled=unlabelled
            ).resolve()
            if spec.tag.partition("/")[0] in SUITES and dataset.test_labels is not None:
                cache_test_labels(dataset.test_labels)
            origin = write_origin(run.source, dataset, folder) if any(kinds) else None
            prepared[key] = folder, origin, unpinned_revision(run)
        folder, origin, revision = prepared[key]
        keeping = (
            ArtifactRequest(kept, origin, execution.force, (finished or {}).get(spec.id))
            if kept and origin
            else None
        )
        job = Job(
            spec,
            run.method.reference,
            folder,
            execution.out.resolve(),
            execution.checkpoint_every,
            keeping,
            revision,
        )
        jobs.append(job)
        if spec.column_id not in checked:
            checked.add(spec.column_id)
            check_thinning(spec, job.ready(torch.device("cpu")).split)
    return jobs


def own_share(runs: Sequence[Run], execution: Execution) -> list[Run]:
    """The shard's runs, once each. Dealt out in order of method, so that each shard has slow and quick ones."""
    unique = list({run.spec.id: run for run in runs}.values())
    index, count = execution.shard
    ours = {
        run.spec.id
        for run in sorted(unique, key=lambda run: (run.spec.method, run.spec.id))[index - 1 :: count]
    }
    return [run for run in unique if run.spec.id in ours]


def _launcher(specs: Sequence[RunSpec], execution: Execution) -> Callable[[Sequence[Job]], list[Result]]:
    """Checks the launcher's options now, before the data is prepared."""
    if execution.debug and (execution.launcher == "slurm" or (execution.jobs or 1) > 1):
        raise InputError("--debug trains one run at a time in this process. Leave out --jobs and --launcher.")
    if execution.launcher == "slurm":
        return partial(launch_slurm, execution=execution, request=make_request(specs, execution))
    places, threads = allot(execution, specs)
    if execution.debug:
        return partial(launch_here, device=places[0], threads=threads, force=execution.force)
    return partial(launch_local, places=places, threads=threads, force=execution.force)


def execute(runs: Sequence[Run], execution: Execution, prepared: Preparations | None = None) -> list[Result]:
    """The outcomes of the shard's runs, in their order."""
    runs = own_share(runs, execution)
    if execution.out.exists() and not execution.out.is_dir():
        raise InputError(f"{execution.out} is a file, not a folder for results.")
    launch = _launcher([run.spec for run in runs], execution)
    results = finished_results(runs, execution)
    pending = to_train(runs, results, execution)
    log.info("%d runs: %d finished, %d to train.", len(runs), len(runs) - len(pending), len(pending))
    if pending:
        if execution.launcher == "local" and not execution.debug:
            start_server()  # It imports torch while this process prepares the data.
        jobs = make_jobs(pending, execution, results, prepared)
        execution.out.mkdir(parents=True, exist_ok=True)
        set_aside_outdated(pending, execution)
        results |= {result.id: result for result in launch(jobs)}
    results |= check_kept(runs, results, execution)
    return [results[run.spec.id] for run in runs if run.spec.id in results]


def plan_grid(grid: Grid, devices: Sequence[str] = ()) -> list[Run]:
    if grid.axis:
        raise InputError(f"This grid sweeps {grid.axis}. Run it with `crowdbench sweep`.")
    return Planner(grid, devices).runs()


def _claim_from_sweeps(asked: set[str], out: Path) -> None:
    """Record that a plain grid has asked for runs which only sweeps had, so that the main tables show them."""
    sweeps = load_sweeps(out) if out.is_dir() else []
    asked = asked - {run for sweep in sweeps for run in sweep.shared}
    for sweep in sweeps:
        if claimed := asked & {run for point in sweep.points for run in point.runs}:
            save_sweep(out, sweep.model_copy(update={"shared": sorted({*sweep.shared, *claimed})}))
            asked -= claimed


def run_grid(grid: Grid, execution: Execution | None = None) -> list[Result]:
    """Train the grid's missing runs, and return all its results. A failed run is a result too."""
    execution = execution or Execution()
    results = execute(plan_grid(grid, execution.devices), execution)
    _claim_from_sweeps({result.id for result in results}, execution.out)
    return results
