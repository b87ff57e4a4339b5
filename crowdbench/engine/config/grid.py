"""What the user asks for: methods × data sets × cases × seeds, and settings."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, field_validator

from crowdbench.core.settings.shared import Settings, parse_settings
from crowdbench.core.util.errors import InputError, plain
from crowdbench.core.util.files import read_toml
from crowdbench.core.util.wording import split_commas
from crowdbench.engine.config.dotted import SHARED, dotted, scope_of
from crowdbench.engine.features.dataset import DatasetSource

NAMING_FILES = ("methods", "datasets", "cases")
"""The fields whose names may be paths."""


def file_named(name: object) -> str | None:
    """The file in `path.py:Class` or `cases.toml`; None for a registered name or an object."""
    if not isinstance(name, str):
        return None
    return name.rpartition(":")[0] if ".py:" in name else name if name.endswith(".toml") else None


def _not_overridden(table: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """What stays of a grid's table under the `given` flags. Epochs also replace those that tuning chose."""
    names = set(map(plain, given))
    own = ".train.epochs" if plain("train.epochs") in names else ()
    return {key: value for key, value in table.items() if plain(key) not in names and not key.endswith(own)}


class Grid(Settings):
    """A set of runs. A TOML grid file has the same fields.

    Attributes:
        methods: registered names, `path.py:Class`, classes, `paper` (the seven) or `all`.
        datasets: registered names, `path.py:Class`, or `DatasetSource` objects.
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
            return split_commas(value)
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
        return grid.replace(
            **{
                field: [
                    str(path.parent / Path(name).expanduser()) if file_named(name) else name
                    for name in getattr(grid, field)
                ]
                for field in grid.model_fields_set.intersection(NAMING_FILES)
            }
        )

    def files(self) -> list[str]:
        """The files of methods, data sets and cases that the grid names."""
        return [file for field in NAMING_FILES for name in getattr(self, field) if (file := file_named(name))]

    def overridden(self, given: Mapping[str, Any]) -> Self:
        """A copy in which the `given` settings, as of flags, replace the grid's own wherever those stand."""
        if not (given := dotted(given)):
            return self
        tables = {
            "settings": _not_overridden(self.settings, given) | given,
            "settings_for": {place: _not_overridden(t, given) for place, t in self.settings_for.items()},
            "cross": _not_overridden(self.cross, given),
        }
        return self.replace(**{name: table for name, table in tables.items() if table or getattr(self, name)})

    def for_methods(self, names: Iterable[str]) -> Self:
        """A copy without the settings of other methods than these."""
        scopes = {*SHARED, *map(plain, names)}

        def kept(table: Mapping[str, Any]) -> dict[str, Any]:
            return {key: v for key, v in table.items() if plain(scope_of(key)) in scopes or "." not in key}

        places = {place: kept(table) for place, table in self.settings_for.items()}
        return self.replace(settings=kept(self.settings), settings_for=places)

    def replace(self, **fields: Any) -> Self:
        """A copy with these fields changed."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return parse_settings(type(self), given | fields, "grid")
