"""A fit's method and settings, from the arguments and a grid file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crowdbench.core.settings.shared import REAL
from crowdbench.core.util.errors import InputError, plain
from crowdbench.engine.config.grid import Grid, dotted, not_overridden
from crowdbench.engine.config.method_names import find_methods
from crowdbench.engine.config.resolve import (
    SHARED,
    Resolved,
    canonical_settings,
    choose_preset,
    resolve,
    warn_of_other_methods,
    warn_of_own_settings,
)
from crowdbench.engine.plugins.lineup import BASELINE
from crowdbench.engine.plugins.registry import Method
from crowdbench.userdata.fit.examples import Examples

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    method: Method
    preset: str
    settings: Resolved
    changed: dict[str, Any]
    """The settings that differ from the preset."""


def choose_recipe(
    examples: Examples,
    method: str | type | None,
    grid: Grid | str | Path | None,
    preset: str | None,
    settings: Mapping[str, Any],
    device: str,
) -> Recipe:
    """The method, or else the grid's only one, or else the baseline, with its settings."""
    grid = Grid.from_toml(grid) if isinstance(grid, str | Path) else grid
    named = (Grid().replace(methods=method) if method else grid or Grid(methods=(BASELINE,))).methods
    methods = find_methods(named)
    if len(methods) > 1:
        names = ", ".join(found.name for found in methods)
        raise InputError(f"A model has one method. Choose one of {names} with --method.")
    return choose_recipes(examples, methods, grid, preset, settings, device)[0]


def choose_recipes(
    examples: Examples,
    methods: Sequence[Method],
    grid: Grid | str | Path | None,
    preset: str | None,
    settings: Mapping[str, Any],
    device: str,
) -> list[Recipe]:
    """`settings` override the grid's, which override the preset's. No item is held out."""
    grid = Grid.from_toml(grid) if isinstance(grid, str | Path) else grid
    if grid and grid.cross:
        raise InputError(
            f"A model has one value of each setting, and the grid crosses {', '.join(grid.cross)}."
        )
    given = canonical_settings(dotted(settings), methods)
    warn_of_other_methods(given, methods)
    if given.get("train.holdout"):
        log.warning("train.holdout has no effect: a model is fitted on every labelled item.")
    preset = choose_preset(preset or (grid.preset if grid else None), [device])
    recipes = []
    for method in methods:
        if method.cls.role == "ceiling" and (examples.gold is None or (examples.gold < 0).any()):
            raise InputError(
                f"{method.name} needs the true label of every training item, which {examples.name} lacks."
            )
        inherited = (
            canonical_settings(_grid_settings(grid, examples.name, method.name), methods) if grid else {}
        )
        warn_of_own_settings(own := not_overridden(inherited, given) | given, method)
        resolved, changed = resolve(preset, examples.name, examples, method, own | {"train.holdout": 0.0})
        changed.pop("train.holdout", None)
        recipes.append(Recipe(method, preset, resolved, changed))
    return recipes


def _grid_settings(grid: Grid, dataset: str, method: str) -> dict[str, Any]:
    """What the grid sets for this data set and method."""
    tables = {plain(place): table for place, table in grid.settings_for.items()}
    places = [plain(place) for place in (dataset, f"{dataset}/{REAL}") if plain(place) in tables]
    if tables and not places:
        raise InputError(
            f"The grid has settings for {', '.join(grid.settings_for)}, and none for {dataset}. "
            "Tune on your own data, or move the settings to the grid's table [settings]."
        )
    scopes = {*SHARED, plain(method)}
    settings = {
        key: value
        for table in (grid.settings, *(tables[place] for place in places))
        for key, value in table.items()
        if plain(key.partition(".")[0]) in scopes or "." not in key
    }
    if tables and plain(method) not in {plain(key.partition(".")[0]) for key in settings}:
        log.warning(f"The grid has no settings of {method}'s own, so it keeps its defaults.")
    return settings
