"""A method's own settings, and how they enter the identity of its runs."""

from dataclasses import dataclass
from typing import Any

from crowdbench.core.settings.shared import Settings


@dataclass(frozen=True, kw_only=True)
class Added:
    """Marks a `Config` field that is younger than some stored runs: `Annotated[float, Added(was=1.0)]`.

    `was` is the value at which the method behaves as it did without the field, and never changes. At that
    value the field stays out of a run's identity, so earlier runs are still found. The default may change.
    """

    was: Any


class MethodConfig(Settings):
    """Base of a method's `Config`: pydantic fields with defaults, set by `--set method.field=value`."""


def _earlier_values(config: type[MethodConfig]) -> dict[str, Any]:
    marks = ((name, mark) for name, field in config.model_fields.items() for mark in field.metadata)
    return {name: mark.was for name, mark in marks if isinstance(mark, Added)}


def stored_config(config: MethodConfig) -> dict[str, Any]:
    """As runs and models record it: every field, but for added ones that are as they were."""
    unchanged = {name for name, was in _earlier_values(type(config)).items() if getattr(config, name) == was}
    return config.model_dump(mode="json", exclude=unchanged)


def restore_config(config: type[MethodConfig], stored: dict[str, Any]) -> MethodConfig:
    return config(**_earlier_values(config) | stored)
