"""What the user asks for: methods × data sets × cases × seeds, and settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, field_validator

from crowdbench.core.settings.shared import Settings, parse_settings
from crowdbench.core.util.errors import InputError, plain
from crowdbench.core.util.files import read_toml
from crowdbench.engine.features.dataset import DatasetSource


def dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads `ccc.groups = 10` as a nested table; this gives the dotted names back."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def not_overridden(table: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """What stays of a grid's table under the `given` flags. Epochs also replace those that tuning chose."""
    names = set(map(plain, given))
    own = ".train.epochs" if plain("train.epochs") in names else ()
    return {key: value for key, value in table.items() if plain(key) not in names and not key.endswith(own)}


class Grid(Settings):
    """A set of runs. A TOML grid file has the same fields.

    Attributes:
        methods: registered names, `path.py:Class`, classes, `paper` (the seven) or `all`.
        datasets: registered names, or `DatasetSource` objects.
        cases: names of noise cases, or TOML files of them. A real crowd always has the one case `real`.
        seeds: runs take seeds 0 to `seeds - 1`.
        preset: `cpu`, `paper` or a suite's name; unset, `paper` if the runs go to a CUDA GPU.
        settings: by dotted name, such as `train.epochs`, `ccc.groups` or `ccc.train.lr`.
        settings_for: further settings for one `dataset` or `dataset/case`.
        cross: lists of values by dotted name. Each run is made at every combination that concerns its method.
        define_cases: cases of your own, by name.
        folds: of cross-validation, for data without a test set and for tuning.
        tag: keeps these runs in tables of their own.
        axis, values: what `sweep` varies.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    methods: tuple[str | type, ...] = Field(("paper",), min_length=1)
    datasets: tuple[str | DatasetSource, ...] = Field(("digits",), min_length=1)
    cases: tuple[str, ...] = ()
    seeds: int = Field(3, gt=0, le=10_000)
    preset: str | None = None
    settings: dict[str, Any] = {}
    settings_for: dict[str, dict[str, Any]] = {}
    cross: dict[str, Any] = {}
    define_cases: dict[str, Any] = {}
    folds: int = Field(5, ge=2, le=1000)
    tag: str = ""
    axis: str | None = None
    values: tuple[bool | int | float | str, ...] = ()

    @field_validator("methods", "datasets", "cases", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [name.strip() for name in value.split(",") if name.strip()]
        return [value] if isinstance(value, DatasetSource | type) else value

    @field_validator("settings")
    @classmethod
    def _dotted(cls, table: dict[str, Any]) -> dict[str, Any]:
        return dotted(table)

    @field_validator("cross")
    @classmethod
    def _lists(cls, table: dict[str, Any]) -> dict[str, list[Any]]:
        for key, values in (table := dotted(table)).items():
            if not isinstance(values, list | tuple) or not values:
                raise ValueError(f"{key} needs a list of values, such as [1, 2]")
        return {key: list(values) for key, values in table.items()}

    @field_validator("settings_for")
    @classmethod
    def _dotted_each(cls, tables: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        return {place: dotted(table) for place, table in tables.items()}

    @classmethod
    def from_toml(cls, path: str | Path) -> Self:
        """Read a grid file. Paths in it are relative to the file."""
        path = Path(path)
        try:
            grid = parse_settings(cls, read_toml(path), "grid")
        except InputError as error:
            raise error if str(path) in str(error) else InputError(f"{path}: {error}") from None
        paths = {
            "methods": [
                str(path.parent / name) if ".py:" in name else name for name in map(str, grid.methods)
            ],
            "cases": [str(path.parent / name) if name.endswith(".toml") else name for name in grid.cases],
        }
        return grid.replace(**{name: value for name, value in paths.items() if value})

    def replace(self, **fields: Any) -> Self:
        """A copy with these fields changed."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return parse_settings(type(self), given | fields, "grid")
