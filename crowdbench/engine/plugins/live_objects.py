"""A hash of a class that lives in this process only, and of every function and value that it refers to."""

import dis
import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, reduce
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
from pydantic import BaseModel

from crowdbench.engine.plugins.bytecode import steps, with_inner
from crowdbench.engine.plugins.ownership import is_own

_CACHED_FUNCTION = type(lru_cache(len))
_FORMER_HOMES = {
    "base.errors": "InputError",
    "crowd.aggregator": "Aggregator Evidence",
    "crowd.annotations": "Annotations",
    "crowd.consensus": "dawid_skene",
    "plugins.live_objects": "_cached _named_property",
    "training.annotator_table": "AnnotatorTable",
    "training.backbones": "Backbone",
    "training.batches": "Batch",
    "training.config": "Added MethodConfig",
    "training.method": "CrowdMethod LossMethod",
    "training.optimizers": "Optimizer",
    "training.search": "Search",
    "training.stages": "Stage",
    "training.task": "Task",
}


def _hashed_home(module: str, name: str) -> str:
    """Stored versions have hashed crowdbench's own names with their modules, so a move must not show."""
    if module.startswith("crowdbench."):
        for former, names in _FORMER_HOMES.items():
            if name in names.split():
                return f"crowdbench.{former}"
    return module


def is_importable(value: Any) -> bool:
    """Whether another process can find this class or function by its name."""
    module = None if value.__module__ == "__main__" else sys.modules.get(value.__module__)
    found = reduce(lambda holder, name: getattr(holder, name, None), value.__qualname__.split("."), module)
    return value.__module__ == "builtins" or (module is not None and found is value)


def _named_property(function: Callable[[Any], Any], name: str) -> "cached_property[Any]":
    made = cached_property(function)
    made.attrname = name
    return made


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


def reduce_cache(value: Any) -> Any:
    """How to pickle the two caching decorators, which cloudpickle cannot. None for anything else."""
    if type(value) is cached_property:
        return _named_property, (value.func, value.attrname)
    if type(value) is _CACHED_FUNCTION and not is_importable(value):
        return _cached, (value.__wrapped__, value.cache_parameters())
    return None


class LiveHash:
    """It reads the compiled code, since a script may be edited while it runs and a notebook has no file."""

    def __init__(self, cls: type) -> None:
        self.imported: list[Any] = []
        """The modules, classes and functions that it refers to by name."""
        self.lazy: set[str] = set()
        """The names of further modules that its functions may use."""
        self.files: set[str] = set()
        """Of the scripts or cells that its functions were compiled from."""
        self._seen: dict[int, tuple[int, object]] = {}
        self.digest = self._hash(cls)

    def _hash(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str):
            return ascii(value)
        if type(value) is bytes:
            return hashlib.sha256(value).hexdigest()
        if type(value) in (set, frozenset):
            return self._hash((type(value).__name__, *sorted(map(self._hash, value))))
        if type(value) is not tuple:
            if id(value) in self._seen:
                return f"#{self._seen[id(value)][0]}"
            self._seen[id(value)] = len(self._seen), value  # Held, so that its id is not used again.
        parts = [type(value).__name__, *map(self._hash, self._parts(value))]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()

    def _parts(self, value: Any) -> Any:
        if type(value) in (tuple, list):
            return value
        if type(value) is dict:
            return value.items()
        if isinstance(value, ModuleType):
            self.imported.append(value)
            return [value.__name__]
        if isinstance(value, type | FunctionType | _CACHED_FUNCTION) and is_importable(value):
            self.imported.append(value)
            return _hashed_home(value.__module__, value.__qualname__), value.__qualname__
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        import torch  # Listing data sets must not wait for it.

        if isinstance(value, torch.Tensor):  # Its pickle holds an address in memory.
            content = (
                value.detach().to_dense().cpu().contiguous().view(-1).view(torch.uint8).numpy().tobytes()
            )
            return str(value.dtype), tuple(value.shape), value.requires_grad, content
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value), lambda value: value.__reduce_ex__(4))
        return [list(p) if isinstance(p, Iterator) else p for p in reduce_cache(value) or reducer(value)]

    def _class_parts(self, cls: type) -> Iterator[object]:
        yield cls.__name__, type(cls), cls.__bases__
        for name, value in sorted(vars(cls).items()):
            bookkeeping = name == "_abc_impl" or (name.startswith("__") and name.endswith("__"))
            if not bookkeeping or isinstance(value, FunctionType | classmethod | staticmethod | property):
                yield name, value
        if issubclass(cls, BaseModel):
            for name, field in cls.model_fields.items():
                yield name, field.default, field.default_factory

    def _function_parts(self, function: FunctionType) -> Iterator[object]:
        code = function.__code__
        yield function.__defaults__, function.__kwdefaults__, vars(function)
        for cell in function.__closure__ or ():
            yield cell.cell_contents
        file, in_script = (
            Path(code.co_filename).absolute(),
            function.__globals__.get("__name__") == "__main__",
        )
        if not in_script and file.is_file() and not is_own(file):
            yield code.co_qualname  # A library's wrapper, such as torch.no_grad() makes.
            return
        yield steps(code)
        self.files.add(code.co_filename)
        words = {name for inner in with_inner(code) for name in inner.co_names}
        for step in (step for inner in with_inner(code) for step in dis.get_instructions(inner)):
            if step.opname == "IMPORT_NAME":
                self.lazy |= {step.argval, *(f"{step.argval}.{word}" for word in words)}
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                yield (value := function.__globals__[step.argval])
                if isinstance(value, ModuleType):  # `package.module.function()` names no import.
                    inner = [name for name in sys.modules if name.startswith(f"{value.__name__}.")]
                    below = value.__name__.count(".") + 1
                    self.lazy |= {name for name in inner if words.issuperset(name.split(".")[below:])}
