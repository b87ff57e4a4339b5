"""Notices that stored runs are missed only because a method's `Config` has gained a field."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from crowdbench.benchmark.runs.planner import Run
from crowdbench.benchmark.store.records import DamagedFile, Result, parse_record
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.records import RESULT
from crowdbench.engine.training.config import unmarked_fields

log = logging.getLogger(__name__)


def point_to_added(pending: Sequence[Run], out: Path) -> None:
    """Looks at each method's first run alone, so that a large grid starts no later."""
    for run in {run.spec.method: run for run in reversed(pending)}.values():
        spec, unmarked = run.spec, unmarked_fields(run.method.cls.Config)
        for path in (out / spec.folder.parent).glob(f"seed{spec.seed}-*/{RESULT}") if unmarked else ():
            with suppress(DamagedFile, OSError):
                stored = parse_record(Result, path.read_bytes(), path)
                new = sorted(unmarked - stored.spec.config.keys())
                older = {name: value for name, value in spec.config.items() if name not in new}
                if new and RunSpec(**spec.model_dump() | {"config": older}).id == stored.id:
                    log.warning(
                        "Stored runs of %s differ from these only by lacking %s. If one value behaves as "
                        "before, mark the field with crowdbench.Added(was=VALUE), and they are found again.",
                        *(spec.method, ", ".join(new)),
                    )
                    break
