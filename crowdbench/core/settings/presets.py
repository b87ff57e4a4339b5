"""The settings that a preset gives each data set. A suite's recipe is a preset too."""

from functools import cache
from pathlib import Path
from typing import Any

from crowdbench.core.settings.suites import SUITES, load_suite
from crowdbench.core.util.files import read_toml

PRESETS = ("cpu", "paper", *SUITES)


@cache
def _tables() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("presets.toml"))


def preset_settings(preset: str, dataset: str, kind: str = "features") -> dict[str, dict[str, Any]]:
    """Settings by scope: `train`, `data`, `crowd` or a method's name."""
    if preset in SUITES:
        return load_suite(preset).preset(dataset, kind)
    tables = _tables()["both"] | _tables()[preset]
    chosen = tables.get(dataset) or tables[f"other-{kind}"]
    return {scope: dict(values) for scope, values in chosen.items()}
