"""Which files of `--keep` a grid's runs owe, before and after they are launched."""

import logging
from collections.abc import Mapping, Sequence

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.store.artifacts import RETRAINED, Kind, kept_in
from crowdbench.benchmark.store.records import Result
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.training.method import CrowdMethod

log = logging.getLogger(__name__)


def _asked(run: Run, execution: Execution) -> set[Kind]:
    method = run.method.cls
    estimates = (
        method.role == "method" and method.annotator_confusions is not CrowdMethod.annotator_confusions
    )
    return {kind for kind in execution.keep if kind != "confusions" or estimates}


def _lacking(run: Run, execution: Execution) -> set[Kind]:
    asked = _asked(run, execution)
    return asked and asked - kept_in(execution.out / run.spec.folder)


def to_keep(run: Run, execution: Execution) -> tuple[Kind, ...]:
    """With whatever its folder holds already, so that all its files always come from one training."""
    return tuple(sorted(_asked(run, execution) | kept_in(execution.out / run.spec.folder)))


def to_train(runs: Sequence[Run], finished: Mapping[str, Result], execution: Execution) -> list[Run]:
    """The runs that are not finished, or lack a file that is asked for."""
    if without := {run.spec.method for run in runs if _asked(run, execution) != set(execution.keep)}:
        log.warning("No confusions are kept for methods that estimate none: %s.", listed(sorted(without)))
    pending = [run for run in runs if run.spec.id not in finished or _lacking(run, execution)]
    if again := sum(run.spec.id in finished for run in pending):
        log.warning(
            "%s must be trained again for what --keep asks. The stored results stay as they are.",
            counted(again, "finished run"),
        )
    return pending


def check_kept(runs: Sequence[Run], results: Mapping[str, Result], execution: Execution) -> dict[str, Result]:
    """Failures, which are not stored, for finished runs whose files are still missing."""
    failures, differing = {}, []
    for run in runs:
        spec, folder = run.spec, execution.out / run.spec.folder
        if spec.id not in results or results[spec.id].status == "failed":
            continue
        if lacking := _lacking(run, execution):
            error = f"it is finished, but its job kept no {' or '.join(sorted(lacking))}"
            failures[spec.id] = Result(id=spec.id, status="failed", error=error, spec=spec)
        elif (folder / RETRAINED).exists():
            differing.append(folder)
    if differing:
        log.warning(
            "When trained again, %s gave other scores than the stored ones, as happens on other hardware. The "
            "stored results stand. The kept files go with the scores in %s, as in %s. --force trains "
            "every run of the command again, and replaces both.",
            *(counted(len(differing), "run"), RETRAINED, differing[0]),
        )
    return failures
