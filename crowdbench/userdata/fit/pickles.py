"""A `CrowdClassifier`'s attributes as plain data, which names none of crowdbench's modules."""

import json
import sys
from collections.abc import Mapping
from typing import Any

import pandas as pd

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.old_paths import Attributes
from crowdbench.core.util.errors import InputError
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.features.scaling import Scaling
from crowdbench.engine.plugins.live_classes import LiveClass
from crowdbench.engine.plugins.registry import load_method
from crowdbench.engine.saved_model.storage import from_plain, to_plain
from crowdbench.engine.saved_model.trained import Description, TrainedModel
from crowdbench.userdata.fit.corrected import corrected_labels

FORMAT = 1
_FORMAT_KEY = "crowdbench_format"


def to_state(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {_FORMAT_KEY: FORMAT} | {name: _encode(value) for name, value in attributes.items()}


def from_state(state: Mapping[str, Any]) -> dict[str, Any]:
    if _FORMAT_KEY not in state:
        return _upgrade(dict(state))
    if state[_FORMAT_KEY] > FORMAT:
        raise InputError(
            f"This CrowdClassifier was pickled in format {state[_FORMAT_KEY]}, and this release reads up to "
            f"{FORMAT}. Upgrade crowdbench."
        )
    return {name: _decode(*entry) for name, entry in state.items() if name != _FORMAT_KEY}


def _encode(value: Any) -> tuple[str, Any]:
    """Its kind and its content. A class of the user's own is left to the pickler."""
    match value:
        case TrainedModel():
            return "model", (to_plain(value), _encode(value.reference))
        case Grid():
            fields = _grid_fields(value)
            return "grid", fields | (
                {"methods": [*map(_encode, value.methods)]} if "methods" in fields else {}
            )
        case pd.DataFrame():
            return "table", (
                value.to_dict("list"),
                None if isinstance(value.index, pd.RangeIndex) else [*value.index],
            )
        case LiveClass():
            return "value", value.load()[0]
        case type() if value.__module__.partition(".")[0] == "crowdbench_methods":
            return "built-in class", load_method(value).name
    return "value", value


def _decode(kind: str, content: Any) -> Any:
    match kind:
        case "model":
            return from_plain(content[0], _decode(*content[1]))
        case "grid":
            methods = [_decode(*method) for method in content.get("methods", ())]
            return Grid(**content | ({"methods": methods} if methods else {}))
        case "table":
            return pd.DataFrame(*content)
        case "built-in class":
            return load_method(content).cls
    return content


def _grid_fields(grid: Grid) -> dict[str, Any]:
    """Those that were given. A fit never reads a grid's data sets, so their names are enough."""
    fields = {name: getattr(grid, name) for name in sorted(grid.model_fields_set)}
    if "datasets" in fields:
        fields["datasets"] = [getattr(source, "name", source) for source in grid.datasets]
    return fields


def _upgrade(state: dict[str, Any]) -> dict[str, Any]:
    """Releases 0.1 and 0.2 pickled their objects as they were. `old_paths` has received the attributes."""
    if isinstance(state.get("grid"), Grid):
        state["grid"] = Grid(**_grid_fields(state["grid"]))
    if (old := state.get("_model")) is not None:
        about, reference = (
            Description.model_validate_json(json.dumps(old.description, default=vars)),
            old.reference,
        )
        if isinstance(reference, Attributes):  # It stood for a class from a script or notebook.
            reference = getattr(sys.modules["__main__"], about.method_class or "", state["method"])
        if isinstance(state["method"], Attributes):
            state["method"] = reference
        crowd, scaling = Annotations(**vars(old.annotations)), Scaling(**vars(old.scaling))
        state["_model"] = TrainedModel(about, old.state, crowd, scaling, reference)
    ids, correct = state.pop("_item_ids", None), state.pop("_correct", None)
    if correct and "corrected_labels_" not in state:
        votes, predicted, gold, classes = correct.args
        state["corrected_labels_"] = corrected_labels(
            ids, classes, Annotations(**vars(votes)), predicted, gold
        )
    return state
