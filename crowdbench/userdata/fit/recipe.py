"""A fit's method and settings, from the arguments and a grid file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crowdbench.core.settings.suites import load_suite
from crowdbench.core.util.errors import InputError, plain
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.config.method_names import find_methods
from crowdbench.engine.config.resolve import Resolved, Resolver
from crowdbench.engine.plugins.lineup import BASELINE, DEFAULT_METHOD, SHORT_LIST
from crowdbench.engine.plugins.registry import Method
from crowdbench.userdata.fit.examples import Examples

LARGE = 1500
"""The suite gives its sets with more items than this its fewest epochs."""
NOT_FOR_NETWORKS = plain("train.holdout"), plain("train.pool_rules")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    method: Method
    preset: str
    settings: Resolved
    changed: dict[str, Any]
    """The settings that differ from the preset."""


def is_auto(method: object) -> bool:
    return isinstance(method, str) and plain(method) == "auto"


def choose_recipes(
    examples: Examples,
    method: str | type | None = None,
    grid: Grid | str | Path | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> list[Recipe]:
    """One recipe, or for `auto` one for each candidate, the default first.

    `settings` override the grid's, which override the preset's. The preset is the standard suite's unless
    one is named, so a fit is the same on every machine, and the same as under `auto`.
    """
    given = Grid.from_toml(grid) if isinstance(grid, str | Path) else grid or Grid()
    methods = _methods(method, given, given.overridden(settings or {}).settings)
    grid = given.for_methods(found.name for found in methods).overridden(settings or {})
    if grid.cross:
        raise InputError(
            f"A model has one value of each setting, and the grid crosses {', '.join(grid.cross)}."
        )
    if not (preset := preset or grid.preset):
        suite = load_suite()
        fewest = {"train.epochs": min(member.epochs for member in suite.members.values())}
        own = fewest if len(examples.item_ids) > LARGE else {}
        preset, grid = suite.name, grid.replace(settings=own | grid.settings)
    resolver = Resolver(grid.replace(preset=preset), methods)
    if grid.settings_for and not resolver.tables_for(examples.name):
        raise InputError(
            f"The grid has settings for {', '.join(grid.settings_for)}, and none for {examples.name}. "
            "Tune on your own data, or move the settings to the grid's table [settings]."
        )
    if resolver.chosen(examples.name).get("train.holdout"):
        log.warning("train.holdout has no effect: a model is fitted on every labelled item.")
    return [_recipe(examples, found, resolver) for found in methods]


def _methods(method: str | type | None, grid: Grid, settings: Mapping[str, Any]) -> Sequence[Method]:
    if is_auto(method):
        candidates = find_methods([*dict.fromkeys([DEFAULT_METHOD, *SHORT_LIST, BASELINE])])
        on_pixels = settings.get("train.backbone", "mlp") != "mlp"
        return [found for found in candidates if not (on_pixels and found.cls.own_learner)]
    named = bool(method or "methods" in grid.model_fields_set)
    methods = find_methods((Grid(methods=method) if method else grid).methods if named else [DEFAULT_METHOD])
    if len(methods) > 1:
        names = ", ".join(found.name for found in methods)
        raise InputError(f"A model has one method. Choose one of {names} with --method.")
    name, keys = methods[0].name, [*map(plain, settings)]
    for_network = [
        key for key in settings if plain(key).startswith("train.") and plain(key) not in NOT_FOR_NETWORKS
    ]
    if not (methods[0].cls.own_learner and for_network):
        return methods
    reason = f"{for_network[0]} is for a network, which {name} does not train"
    if named or any(key.startswith(f"{plain(name)}.") for key in keys):
        log.warning(f"{reason}, so it has no effect.")
        return methods
    log.info(f"{reason}, so the method is {BASELINE}.")
    return find_methods([BASELINE])


def _recipe(examples: Examples, method: Method, resolver: Resolver) -> Recipe:
    if method.cls.role == "ceiling" and (examples.gold is None or (examples.gold < 0).any()):
        raise InputError(
            f"{method.name} needs the true label of every training item, which {examples.name} lacks."
        )
    resolved, changed = resolver.resolve(examples.name, examples, method, {"train.holdout": 0.0})
    changed.pop("train.holdout", None)
    return Recipe(method, resolver.preset, resolved, changed)
