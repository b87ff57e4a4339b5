"""A class from a script or notebook, made ready to travel to the processes that train it."""

import io
import linecache
import marshal
import pickle
import sys
import uuid
from collections.abc import Iterable
from importlib import import_module
from itertools import chain
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle

from crowdbench.core.util.errors import InputError
from crowdbench.engine.plugins.live_objects import LiveHash, reduce_cache
from crowdbench.engine.plugins.own_code import OwnCode, SourceFile, file_of
from crowdbench.engine.plugins.session import departures
from crowdbench.engine.plugins.source_files import Loaded, modules_of, surroundings

_here: WeakValueDictionary[str, type] = WeakValueDictionary()
"""Unpickling a class in the process that it came from would overwrite the original's functions."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops the file's name, which a traceback needs.
            return marshal.loads, (marshal.dumps(value),)
        return reduce_cache(value) or super().reducer_override(value)


def refuse_departures(values: Iterable[Any], files: Iterable[SourceFile], found: Iterable[str] = ()) -> None:
    """Runs import these files again, so they would silently train something other than what the caller holds."""
    modules = modules_of([file.path for file in files])
    own = [value for value in values if not isinstance(value, ModuleType) and value.__module__ in modules]
    if name := next(chain(found, departures([*own, *modules.values()])), None):
        raise InputError(
            f"{name} is not the same in this process as in its file, from which runs import it. After an edit, "
            "reload the module and import from it again. To vary a value, make it a field of the method's Config."
        )


class LiveClass(str):
    """A reference that reads as the class's name, and carries the class as it was when it was given."""

    key: str
    digest: str
    pickled: bytes
    imported: list[str]
    lazy: list[str]
    search_path: list[str]
    cells: dict[str, Any]

    def load(self) -> Loaded:
        surroundings.leave()
        if (cls := _here.get(self.key)) is None:
            sys.path += [entry for entry in self.search_path if entry not in sys.path]  # for a SLURM node
            linecache.cache.update(self.cells)  # for tracebacks
            cls = _here[self.key] = pickle.loads(self.pickled)
        code = OwnCode()
        code.add_modules([*self.imported, *self.lazy])
        code.add_objects([import_module(name) for name in self.imported])
        return cls, code.files


def capture(cls: type) -> LiveClass:
    live, buffer = LiveClass(cls.__name__), io.BytesIO()
    try:
        hashed = LiveHash(cls)
        _Pickler(buffer).dump(cls)
    except Exception as error:
        raise InputError(
            f"{cls.__name__} refers to something that cannot be sent to a run's process ({error}). "
            "Make that object inside the method, or move the class to a file and give path.py:Class."
        ) from error
    names = {
        value.__name__ if isinstance(value, ModuleType) else value.__module__ for value in hashed.imported
    }
    live.key, live.digest, live.pickled = uuid.uuid4().hex, hashed.digest, buffer.getvalue()
    live.imported = sorted(name for name in names - {"__main__"} if file_of(sys.modules.get(name)))
    live.lazy, live.search_path = sorted(hashed.lazy), [str(Path(entry).absolute()) for entry in sys.path]
    live.cells = {n: linecache.cache[n] for n in hashed.files if len(linecache.cache.get(n, ())) == 4}
    _here[live.key] = cls
    refuse_departures(hashed.imported, live.load()[1])
    return live
