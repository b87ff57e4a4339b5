"""Which task of a suite a stored run belongs to, and whether it follows the suite's protocol."""

from typing import Any

from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.settings.shared import PER_METHOD
from crowdbench.core.settings.suites import TRACKS, Suite, SuiteTask
from crowdbench.engine.config.dotted import dotted, scope_of


def task_and_track(suite: Suite, spec: RunSpec) -> tuple[SuiteTask, str] | None:
    """The task and track that a run claims; None for a run outside the suite."""
    name, _, track = spec.tag.partition("/")
    if name != suite.name or track not in TRACKS or spec.dataset not in suite.members:
        return None
    return SuiteTask(spec.dataset, spec.crowd.labels_per_item is not None), track


def variant_of(spec: RunSpec) -> dict[str, Any]:
    """The method's own settings that make a suite's run a variant. Only the default track has variants."""
    changed = spec.display.changed if spec.tag.endswith("/default") else {}
    return {name: value for name, value in changed.items() if scope_of(name) == spec.method}


def suite_defaults(suite: Suite, spec: RunSpec) -> dict[str, Any]:
    """The method's own settings on every task of the suite, as far as the suite and the run's record tell them."""
    frozen = dotted({scope: suite.methods.get(scope, {}) for scope in (spec.method, f"{spec.method}.train")})
    return frozen | ({f"{spec.method}.train.epochs": 1} if spec.display.own_learner else {})


def breach(suite: Suite, spec: RunSpec) -> str | None:
    """Why a run is off protocol, as far as its own record shows; None if it is on it."""
    if (claimed := task_and_track(suite, spec)) is None:
        return f"it is not a run of {suite.name}"
    task, track = claimed
    if wrong := [name for name, value in suite.fixed[task].items() if getattr(spec, name) != value]:
        return f"it differs from {suite.name} in {', '.join(wrong)}"
    if not 0 <= spec.seed < suite.seeds:
        return f"the seeds are 0 to {suite.seeds - 1}"
    if shared := sorted(spec.method_train.keys() - set(PER_METHOD)):
        return f"all methods share train.{shared[0]}, and it has its own"
    if track == "default":
        column = {f"{spec.method}.train.{name}": value for name, value in spec.train}
        expected, used = column | suite_defaults(suite, spec) | variant_of(spec), spec.flat_settings()
        if changed := [name for name, value in expected.items() if used.get(name, value) != value]:
            return f"the default track changes no setting, and it changes {', '.join(sorted(changed))}"
    return None
