"""A benchmark for learning classifiers from crowd labels.

The names exported here are the public interface; every submodule is private. They load on first
use, so that reading results or asking for help never waits for torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "Annotations": "annotations",
    "InputError": "errors",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'crowdbench' has no attribute {name!r}")
    return getattr(import_module(f"crowdbench.{_EXPORTS[name]}"), name)
