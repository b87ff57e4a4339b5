"""Names for runs that share a data set and case, or a method, but not their settings."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

import pandas as pd

from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.util.errors import plain
from crowdbench.engine.config.dotted import SHARED, scope_of

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def natural(text: str) -> list[tuple[float, str]]:
    """A sort key that puts `groups=5` before `groups=30`."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", text)
    return [(float(part), "") if index % 2 else (0, part) for index, part in enumerate(parts)]


def write_value(value: object) -> str:
    """A setting's value as `--set` takes it."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value)


def write_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={write_value(value)}" for name, value in sorted(settings.items()))


def join(*parts: str) -> str:
    return ", ".join(part for part in parts if part)


def without(settings: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in names}


def column_settings(spec: RunSpec) -> dict[str, Any]:
    """Everything in `column_id` besides the data set, the case and the tag."""
    return {
        **{name: value for name, value in spec.flat_settings().items() if scope_of(name) in SHARED},
        "data": spec.data_identity,
        "case": " ".join(
            ":".join(write_value(value) for _, value in group if value is not None) for group in spec.groups
        ),
        "folds": spec.fold and spec.fold[1],
    }


def variant_settings(spec: RunSpec) -> dict[str, Any]:
    """Everything in `variant_id` besides the method's name."""
    own_training = {f"train.{name}": value for name, value in spec.method_train.items()}
    unlabelled = {"unlabelled items": spec.unlabelled_identity} if spec.unlabelled_identity else {}
    return {**spec.config, **own_training, **unlabelled, "method version": spec.method_version}


def shared_changes(spec: RunSpec, ignore: Collection[str] = ()) -> dict[str, Any]:
    changed = without(spec.display.changed, ignore)
    return {name: value for name, value in changed.items() if scope_of(name) in SHARED}


def own_changes(spec: RunSpec, ignore: Collection[str] = ()) -> str:
    """The method's own changed settings, without its name in front."""
    if spec.tag and not spec.tag.endswith("/default"):
        return ""  # Tuned settings differ on every data set by design, and the table's title has the tag.
    ignored = {plain(name.removeprefix("train.")) for name in ignore}
    parts = ((*name.partition("."), value) for name, value in spec.display.changed.items())
    return write_settings(
        {
            name: value
            for scope, _, name, value in parts
            if plain(scope) == plain(spec.method) and plain(name.removeprefix("train.")) not in ignored
        }
    )


def titles(runs: pd.DataFrame, kind: Literal["method", "dataset"]) -> dict[str, str]:
    """Each name's title. Where two names share one, the name follows it, except for a reference entry."""
    first = runs.sort_values("reference", ascending=False, kind="stable").drop_duplicates(kind)
    found = pd.Series([getattr(spec.display, f"{kind}_title") for spec in first["spec"]], first.index)
    shared = found.map(plain).duplicated(keep=False) & ~first["reference"]
    return {
        name: f"{title} [{name}]" if extended else title
        for name, title, extended in zip(first[kind], found, shared, strict=True)
    }


def differing(settings: Sequence[Mapping[str, Any]]) -> set[str]:
    """The names whose values are not the same in all."""
    names = {name for one in settings for name in one}
    return {name for name in names if len({repr(one.get(name, ...)) for one in settings}) > 1}


def tell_apart(labels: Sequence[str], settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """Extend any labels that repeat with the settings that differ between their owners."""
    distinct = list(labels)
    for label, indices in group_by(range(len(labels)), labels.__getitem__).items():
        names = differing([settings[index] for index in indices])
        for index in indices:
            own = {name: settings[index].get(name, "default") for name in names}
            distinct[index] = join(label, write_settings(own))
    return distinct


def label_columns(specs: Sequence[RunSpec], ignore: Collection[str] = ()) -> list[str]:
    """Labels for columns that would have the same heading; an empty one for a column on its own."""
    changes = [shared_changes(spec, ignore) for spec in specs]
    names = differing(changes)
    several_presets = len({spec.display.preset for spec in specs}) > 1
    labels = [
        join(
            spec.display.preset if several_presets else "",
            write_settings({name: changed[name] for name in names if name in changed}),
        )
        for spec, changed in zip(specs, changes, strict=True)
    ]
    settings = [without(column_settings(spec), ignore) for spec in specs]
    labels = tell_apart(labels, settings)
    if len(specs) == 1:
        return labels
    # The preset's own column may still differ from a changed one in ways that nobody typed.
    untyped = differing(settings) & {"data", "case", "folds"}
    return [
        join(label, write_settings({name: own[name] for name in untyped if f"{name}=" not in label}))
        or f"{spec.display.preset} preset"
        for label, own, spec in zip(labels, settings, specs, strict=True)
    ]
