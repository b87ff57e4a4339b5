"""The modules that pickles of releases 0.1 and 0.2 name, so that those pickles still load.

`CrowdClassifier` and `Grid` lead to today's classes. Every other name leads to an empty class that only
receives the pickled attributes, which `userdata/fit/pickles.py` then converts. No code can use them.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_NAMES = {
    "annotations": "Annotations",
    "classifier.corrected": "corrected_beliefs",
    "classifier.estimator": "CrowdClassifier",
    "crowd.annotations": "Annotations",
    "crowd.crowd": "Crowd",
    "data.own": "FileDataset",
    "data.own_features": "Columns Features",
    "data.own_images": "Images",
    "data.own_join": "Joined",
    "data.preprocess": "Scaling",
    "data.readers.crowd": "Crowd",
    "inputs.scaling": "Scaling",
    "model.estimator": "CrowdClassifier",
    "model.trained": "Description TrainedModel",
    "own.categories": "Categories",
    "own.dataset": "FileDataset",
    "own.features": "Columns Features",
    "own.images": "Images",
    "own.join": "Joined",
    "plugins.live_classes": "LiveClass",
    "protocol.settings": "DataSettings TrainSettings",
    "run.grid": "Grid",
    "run.plan.grid": "Grid",
    "settings": "DataSettings TrainSettings",
}


class Attributes:
    """Those of an object whose class is gone."""

    def __new__(cls, *_: object) -> "Attributes":
        return super().__new__(cls)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state.get("__dict__", state))  # pydantic nests them


class _Importer:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name.startswith("crowdbench.") and any(
            f"crowdbench.{old}.".startswith(f"{name}.") for old in _NAMES
        ):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        package = sys.modules["crowdbench"]
        for name in _NAMES.get(module.__name__.removeprefix("crowdbench."), "").split():
            setattr(
                module, name, getattr(package, name) if name in ("CrowdClassifier", "Grid") else Attributes
            )


def install() -> None:
    sys.meta_path.append(_Importer())
