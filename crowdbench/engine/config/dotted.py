"""Settings by their dotted names, as `--set` and grid files write them."""

from collections.abc import Mapping
from typing import Any

from crowdbench.core.settings.shared import CrowdSettings, DataSettings, Settings, TrainSettings

SHARED: dict[str, type[Settings]] = {"train": TrainSettings, "data": DataSettings, "crowd": CrowdSettings}
"""The scopes that all methods share. Every other scope is a method's name."""


def dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads `ccc.groups = 10` as a nested table; this gives the dotted names back."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def scope_of(name: str) -> str:
    return name.partition(".")[0]


def within(scope: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of exactly this scope, such as `ccc` or `ccc.train`, by their last names."""
    return {key.rpartition(".")[2]: v for key, v in settings.items() if key.rpartition(".")[0] == scope}


def flat_settings(
    method: str, config: Mapping[str, Any], training: TrainSettings, *shared: Settings
) -> dict[str, Any]:
    """`training` is what the method trains with, and `shared` has the settings of each scope in `SHARED`."""
    scopes = dict(zip(SHARED, map(dict, shared), strict=True))
    scopes |= {method: dict(config), f"{method}.train": dict(training)}
    return {f"{scope}.{name}": value for scope, values in scopes.items() for name, value in values.items()}
