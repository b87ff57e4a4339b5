"""Keeps each method's newest version, and the variants that the user asks for."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from crowdbench.benchmark.report.compare.naming import group_by, natural, write_value
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.util.errors import InputError, match_name, plain
from crowdbench.core.util.wording import counted
from crowdbench.engine.config.dotted import SHARED, scope_of

VERSIONS = ("newest", "all")


def newest(runs: pd.DataFrame, versions: str) -> tuple[pd.DataFrame, dict[tuple[str, str], str]]:
    """The runs of each method's newest version within a tag, and by tag and method a hint of the older ones.

    The higher declared number is newer, and then the version whose last run ended later. Where neither tells,
    both stay. The reference entries always do.
    """
    # A revision outdates some of a version's runs, which merged folders may still hold.
    revisions = runs.groupby(["column_id", "method", "version", "reference"])["revision"]
    runs = runs[(runs["revision"] == revisions.transform("max")) | runs["failed"]]
    if match_name(versions, VERSIONS, "choice of versions") == "all":
        return runs, {}
    own = runs[~runs["reference"]]
    last = (
        own.sort_values("ended").drop_duplicates(["tag", "method", "version"], keep="last").to_dict("records")
    )
    older, hints = pd.Series(False, runs.index), {}
    for (tag, method), found in group_by(last, lambda run: (run["tag"], run["method"])).items():
        ages = {run["version"]: (natural(run["version"].partition("+")[0]), run["ended"]) for run in found}
        latest = sorted(version for version, age in ages.items() if age == max(ages.values()))
        if len(latest) < len(ages):
            older |= (runs["tag"] == tag) & (runs["method"] == method) & ~runs["version"].isin(latest)
            hints[tag, method] = (
                f"{found[-1]['spec'].display.method_title} is at version {' and '.join(latest)}. "
                f"`--versions all` also shows {counted(len(ages) - len(latest), 'older version')}."
            )
    return runs[~older | runs["reference"]], hints


def choose_variants(runs: pd.DataFrame, where: Sequence[str] | None) -> pd.DataFrame:
    """The runs that have one of the values given for each name, as `NAME=A,B`.

    One method's setting leaves the others alone.
    """
    asked: dict[str, list[str]] = {}
    for condition in [where] if isinstance(where, str) else where or ():
        name, equals, text = (part.strip() for part in condition.partition("="))
        if not equals:
            raise InputError(f"--where takes NAME=VALUE, as in --set, not '{condition}'.")
        names = sorted({name for spec in runs["spec"] for name in spec.flat_settings()})
        asked.setdefault(match_name(name, names, "setting"), []).append(text)
    for name, texts in asked.items():
        settings, text = [spec.flat_settings() for spec in runs["spec"]], ",".join(texts)
        wanted = [*texts, *(value.strip() for value in text.split(","))]
        # A setting that was added to a method later is stored only where it was changed.
        values = pd.Series([own.get(name, "default") for own in settings], runs.index, object)
        having = (runs["method"] == scope_of(name)) | (scope_of(name) in SHARED)
        meets = having & np.array(
            [_meets(s, name, value, wanted) for s, value in zip(runs["spec"], values, strict=True)]
        )
        if not meets.any():
            found = sorted(set(map(write_value, values[having])), key=natural)
            raise InputError(f"No run has {name}={text}. These have {', '.join(found)}.")
        runs = runs[meets | ~having]
    return runs


def _meets(spec: RunSpec, name: str, value: object, wanted: Sequence[str]) -> bool:
    if "default" in wanted and plain(name) not in map(plain, spec.display.changed):
        return True
    for text in wanted:
        with suppress(ValueError):
            if write_value(value).replace(" ", "") == text.replace(" ", "") or float(text) == value:
                return True
    return False
