"""Keeps each method's newest version, and the variants that the user asks for."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from crowdbench.benchmark.report.compare import naming
from crowdbench.benchmark.report.compare.boards import group_by, natural
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.util.errors import InputError, match_name, plain
from crowdbench.core.util.wording import counted

VERSIONS = ("newest", "all")


def newest(results: Sequence[Result], versions: str) -> tuple[list[Result], dict[tuple[str, str], str]]:
    """The runs of each method's newest version within a tag, and by tag and method a hint of the older ones.

    The higher declared number is newer, and then the version whose last run ended later. Where neither tells,
    both stay.
    """
    if match_name(versions, VERSIONS, "choice of versions") == "all":
        return list(results), {}
    kept, hints = [], {}
    for key, runs in group_by(results, lambda run: (run.spec.tag, run.spec.method)).items():
        ages = {
            version: (natural(version.partition("+")[0]), max(run.ended or 0 for run in own))
            for version, own in group_by(runs, lambda run: run.spec.method_version).items()
        }
        latest = sorted(version for version, age in ages.items() if age == max(ages.values()))
        kept += [run for run in runs if run.spec.method_version in latest]
        if older := len(ages) - len(latest):
            hints[key] = (
                f"{runs[0].spec.display.method_title} is at version {' and '.join(latest)}. "
                f"`--versions all` also shows {counted(older, 'older version')}."
            )
    return kept, hints


def choose_variants(results: Sequence[Result], where: Sequence[str] | None) -> list[Result]:
    """The runs that meet each condition, `NAME=A,B`. One method's setting leaves the others alone."""
    kept = list(results)
    for condition in [where] if isinstance(where, str) else where or ():
        name, equals, text = (part.strip() for part in condition.partition("="))
        if not equals:
            raise InputError(f"--where takes NAME=VALUE, as in --set, not '{condition}'.")
        settings = {run.id: _settings(run.spec) for run in kept}
        name = match_name(name, sorted({name for own in settings.values() for name in own}), "setting")
        wanted = [text, *(value.strip() for value in text.split(","))]
        # A setting that was added to a method later is stored only where it was changed.
        scope = name.partition(".")[0]
        having = [run for run in kept if scope in (*naming.SHARED_SCOPES, run.spec.method)]
        values = {run.id: settings[run.id].get(name, "default") for run in having}
        failing = {run.id for run in having if not _meets(run.spec, name, values[run.id], wanted)}
        if failing == values.keys():
            found = sorted(set(map(naming.write_value, values.values())), key=natural)
            raise InputError(f"No run has {name}={text}. These have {', '.join(found)}.")
        kept = [run for run in kept if run.id not in failing]
    return kept


def _settings(spec: RunSpec) -> dict[str, Any]:
    """By the names that `--set` takes."""
    own = {**spec.config, **{f"train.{name}": value for name, value in spec.training}}
    shared = {
        f"{scope}.{name}": value for scope in naming.SHARED_SCOPES for name, value in getattr(spec, scope)
    }
    return shared | {f"{spec.method}.{name}": value for name, value in own.items()}


def _meets(spec: RunSpec, name: str, value: object, wanted: Sequence[str]) -> bool:
    if "default" in wanted and plain(name) not in map(plain, spec.display.changed):
        return True
    for text in wanted:
        with suppress(ValueError):
            if naming.write_value(value).replace(" ", "") == text.replace(" ", "") or float(text) == value:
                return True
    return False
