"""Opens a `CrowdClassifier` that release 0.1 pickled. Such a pickle names this module first, and then the others."""

import sys
from importlib import import_module

_MOVED = {
    "annotations": "crowd.annotations",
    "data.own_features": "own.features",
    "data.preprocess": "inputs.scaling",
    "run.grid": "run.plan.grid",
    "settings": "protocol.settings",
    "model.estimator": "classifier.estimator",
}
sys.modules.update({f"crowdbench.{old}": import_module(f"crowdbench.{new}") for old, new in _MOVED.items()})
