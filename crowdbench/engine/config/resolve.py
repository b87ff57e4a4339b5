"""From a preset and the user's dotted settings to the validated settings of one run."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from crowdbench.core.crowds.simulation.sizing import ANNOTATORS, LABELS_PER_ITEM
from crowdbench.core.settings.presets import PRESETS, preset_settings
from crowdbench.core.settings.shared import (
    PER_METHOD,
    REAL,
    CrowdSettings,
    DataSettings,
    TrainSettings,
    parse_settings,
)
from crowdbench.core.util.errors import InputError, match_name, plain
from crowdbench.engine.config.dotted import SHARED, dotted, flat_settings, scope_of, within
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.features.kinds import KINDS, KindName
from crowdbench.engine.plugins.registry import Method, load_method, method_names
from crowdbench.engine.training.backbones import backbone_name
from crowdbench.engine.training.config import restore_config, stored_config
from crowdbench.engine.training.devices import available_devices, check_device

log = logging.getLogger(__name__)


def canonical_name(key: str, methods: Iterable[Method]) -> str:
    """The exact spelling of `scope.setting` or `method.train.setting`."""
    known = {method.name: method for method in methods}
    scope, *rest = key.split(".")
    if not rest:
        owners = {**SHARED, **{name: method.cls.Config for name, method in known.items()}}
        full = [f"{owner}.{key}" for owner, model in owners.items() if key in model.model_fields]
        raise InputError(
            f"The setting '{key}' needs its scope, as in {' or '.join(full) or 'train.lr or ccc.groups'}."
        )
    scope = match_name(scope, dict.fromkeys([*SHARED, *known, *method_names()]), "scope of settings")
    if scope not in SHARED and len(rest) == 2 and rest[0] == "train":
        name = match_name(rest[1], TrainSettings.model_fields, "train setting")
        if name not in PER_METHOD:
            raise InputError(
                f"All methods in a column share train.{name}; set it without '{scope}.' in front."
            )
        return f"{scope}.train.{name}"
    model = SHARED.get(scope) or (known.get(scope) or load_method(scope)).cls.Config
    return f"{scope}.{match_name('.'.join(rest), model.model_fields, f'{scope} setting')}"


def canonical_settings(settings: Mapping[str, Any], methods: Sequence[Method]) -> dict[str, Any]:
    """With exact names. TOML has no null, so the text `none` unsets a setting."""
    return {
        canonical_name(key, methods): None if value == "none" else value for key, value in settings.items()
    }


def _warn_of_other_methods(settings: Mapping[str, Any], methods: Sequence[Method]) -> None:
    for key in settings:
        if (scope := key.partition(".")[0]) not in {*SHARED, *(method.name for method in methods)}:
            log.warning("%s has no effect: %s is not among the methods.", key, scope)


def _warn_of_own_settings(settings: Collection[str], method: Method, but: Collection[str] = ()) -> set[str]:
    """Name the shared settings that the method's own replace, as in a tuned grid, and give those of its own."""
    own = {
        shared: key
        for shared in settings
        if (key := f"{method.name}.{shared}") in settings and key not in but
    }
    for shared, key in own.items():
        log.warning("%s has no effect on %s, which has %s.", shared, method.name, key)
    return set(own.values())


def _choose_preset(name: str | None, devices: Sequence[str]) -> str:
    """Without a name, `paper` only where the runs go to CUDA: its ResNets would take days anywhere else."""
    if name:
        return match_name(name, PRESETS, "preset")
    cuda = all(device.startswith("cuda") for device in [*map(check_device, devices)] or available_devices())
    log.info(
        "Preset: paper, since a CUDA GPU is used." if cuda else "Preset: cpu, since no CUDA GPU is used."
    )
    return "paper" if cuda else "cpu"


class Traits(Protocol):
    """What settings depend on in the data: these attributes of a `DatasetSource`."""

    real_crowd: bool
    offered_inputs: tuple[str, ...]
    repeating_inputs: tuple[str, ...]

    @property
    def input_kind(self) -> KindName: ...


@dataclass(frozen=True)
class Resolved:
    """One method's settings on one data set, as a run or a model records them."""

    train: TrainSettings
    data: DataSettings
    crowd: CrowdSettings
    config: dict[str, Any]
    method_train: dict[str, Any]

    @property
    def training(self) -> TrainSettings:
        return self.train.model_copy(update=self.method_train)

    def by_name(self, method: Method) -> dict[str, Any]:
        config = restore_config(method.cls.Config, self.config).model_dump(mode="json")
        return flat_settings(method.name, config, self.training, self.train, self.data, self.crowd)


def resolve(
    preset: str, dataset: str, source: Traits, method: Method, chosen: Mapping[str, Any]
) -> tuple[Resolved, dict[str, Any]]:
    """The settings, and those of `chosen`, which has canonical names, that depart from the preset."""
    resolved = _resolve(preset, dataset, source, method, chosen)
    # A method's own training departs from the column's, with whatever changes that has.
    column = unchanged = _resolve(preset, dataset, source, method, {}).by_name(method)
    shared = {key: value for key, value in chosen.items() if scope_of(key) in SHARED}
    if any(key.startswith("train.") for key in shared):
        column = _resolve(preset, dataset, source, method, shared).by_name(method)
    named = {*chosen, "train.layers"} if "train.hidden" in chosen else chosen  # A list of widths sets both.
    return resolved, {
        key: value
        for key, value in resolved.by_name(method).items()
        if key in named and value != (unchanged if scope_of(key) in SHARED else column)[key]
    }


class Resolver:
    """What a grid's settings come to for each method on each data set. Runs and fits both ask it.

    From weakest to strongest: the preset, `settings`, `settings_for` a data set, and those for its case.
    """

    def __init__(self, grid: Grid, methods: Sequence[Method], devices: Sequence[str] = ()) -> None:
        self._settings = canonical_settings(grid.settings, methods)
        self._places = {
            plain(place): canonical_settings(table, methods) for place, table in grid.settings_for.items()
        }
        self.preset = _choose_preset(grid.preset, devices)
        _warn_of_other_methods(self._settings, methods)
        self._warned: set[str] = set()

    def tables_for(self, dataset: str, case: str = REAL) -> list[dict[str, Any]]:
        """The tables of `settings_for` that apply."""
        places = map(plain, (dataset, f"{dataset}/{case}"))
        return [self._places[place] for place in places if place in self._places]

    def chosen(self, dataset: str, case: str = REAL) -> dict[str, Any]:
        """All that the grid sets for one column, by canonical names."""
        tables = self._settings, *self.tables_for(dataset, case)
        return {key: value for table in tables for key, value in table.items()}

    def resolve(
        self, dataset: str, source: Traits, method: Method, extra: Mapping[str, Any], case: str = REAL
    ) -> tuple[Resolved, dict[str, Any]]:
        """As `resolve`. `extra` has canonical names, and overrides the grid."""
        chosen = self.chosen(dataset, case) | dict(extra)
        self._warned |= _warn_of_own_settings(chosen, method, self._warned)
        return resolve(self.preset, dataset, source, method, chosen)


def _resolve(
    preset: str, dataset: str, source: Traits, method: Method, chosen: Mapping[str, Any]
) -> Resolved:
    """Settings without effect are reset, so that they do not split identities."""
    defaults = dotted(preset_settings(preset, dataset, source.input_kind))
    # A preset's value for one method is only a default, so the user's value for all methods replaces it.
    defaults = {key: v for key, v in defaults.items() if key.removeprefix(f"{method.name}.") not in chosen}

    def values(scope: str) -> dict[str, Any]:
        return within(scope, defaults | dict(chosen))

    train = parse_settings(TrainSettings, values("train"), "train")
    train = train.model_copy(update={"backbone": backbone_name(train.backbone)})
    if train.backbone != "mlp":
        # The preset's frozen encoder is there for the MLP.
        defaults = {key: value for key, value in defaults.items() if scope_of(key) != "data"}
    data = KINDS[source.input_kind].effective(dataset, parse_settings(DataSettings, values("data"), "data"))
    _check_inputs(dataset, source, train, data)

    own_scope = f"{method.name}.train"
    own = {"epochs": 1} if method.cls.own_learner else values(own_scope)
    training = parse_settings(TrainSettings, train.model_dump() | own, own_scope)
    return Resolved(
        train=train,
        data=data,
        crowd=_resolve_crowd(dataset, source, parse_settings(CrowdSettings, values("crowd"), "crowd")),
        config=stored_config(parse_settings(method.cls.Config, values(method.name), method.name)),
        method_train={
            name: getattr(training, name) for name in own if getattr(training, name) != getattr(train, name)
        },
    )


def _check_inputs(dataset: str, source: Traits, train: TrainSettings, data: DataSettings) -> None:
    if data.inputs not in source.offered_inputs:
        raise InputError(f"{dataset} offers no {data.inputs} inputs. Leave out data.inputs={data.inputs}.")
    if train.backbone != "mlp" and not (source.input_kind == "images" and data.inputs == "raw"):
        given = (
            f"features under data.inputs={data.inputs}"
            if source.input_kind == "images"
            else source.input_kind
        )
        raise InputError(f"The backbone {train.backbone} needs images, and {dataset} gives {given}. Use mlp.")
    if data.inputs in source.repeating_inputs and train.holdout:
        raise InputError(
            f"The {data.inputs} inputs repeat each item, so held-out rows would leak. Set train.holdout=0."
        )
    if train.augment and train.backbone == "mlp":
        raise InputError("train.augment crops and flips images, so it needs a backbone other than mlp.")
    if train.pretrained and not train.backbone.startswith("timm/"):
        raise InputError("train.pretrained needs a timm backbone, such as timm/resnet18.a1_in1k.")


def _resolve_crowd(dataset: str, source: Traits, crowd: CrowdSettings) -> CrowdSettings:
    if source.real_crowd:
        if crowd != CrowdSettings(labels_per_item=crowd.labels_per_item):
            raise InputError(
                f"{dataset} has a real crowd: of the crowd settings, only labels_per_item applies."
            )
        return crowd
    annotators = None if crowd.annotations_per_annotator else crowd.annotators or ANNOTATORS
    return crowd.model_copy(
        update={"annotators": annotators, "labels_per_item": crowd.labels_per_item or LABELS_PER_ITEM}
    )
