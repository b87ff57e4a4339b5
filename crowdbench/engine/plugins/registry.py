"""Finds methods, aggregators and data sets: through entry points, in files, or as classes."""

import inspect
import logging
import re
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, distribution, entry_points
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import TYPE_CHECKING, Any

from crowdbench.core.crowds.aggregator import Aggregator
from crowdbench.core.util.errors import InputError, match_name, plain
from crowdbench.engine.plugins.failures import describe_failure
from crowdbench.engine.plugins.lineup import PAPER_METHODS
from crowdbench.engine.plugins.live_classes import LiveClass, capture, refuse_departures
from crowdbench.engine.plugins.live_objects import is_importable
from crowdbench.engine.plugins.own_code import OwnCode, SourceFile, file_of
from crowdbench.engine.plugins.ownership import versioned
from crowdbench.engine.plugins.session import changed_attributes
from crowdbench.engine.plugins.source_files import Loaded, import_file, load_afresh
from crowdbench.engine.plugins.versions import hash_code, version_of

if TYPE_CHECKING:
    from crowdbench.engine.features.dataset import DatasetSource
    from crowdbench.engine.training.method import CrowdMethod

METHODS, AGGREGATORS, DATASETS = "crowdbench.methods", "crowdbench.aggregators", "crowdbench.datasets"
log = logging.getLogger(__name__)


class BrokenPlugin(InputError):
    """A method, aggregator or data set that is there but cannot be loaded."""


@dataclass(frozen=True)
class Method:
    name: str
    reference: str
    """What `load_method` takes to find it again in another process."""
    cls: "type[CrowdMethod]"
    version: str
    files: tuple[SourceFile, ...] = ()
    """The user's own code that it uses, its own file first. A built-in method has none."""

    def __post_init__(self) -> None:
        versioned.update(file.path for file in self.files)

    @property
    def is_live(self) -> bool:
        """Whether it is a class from a script or notebook, which no text can name."""
        return isinstance(self.reference, LiveClass)

    @property
    def title(self) -> str:
        return str(vars(self.cls).get("title") or self.cls.__name__)


@cache
def built_in(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in distribution("crowdbench").entry_points.select(group=group)}


@cache
def _entry_points(group: str) -> dict[str, EntryPoint]:
    """Built-ins first: no plug-in can take over their names, and with them their stored results."""
    found: dict[str, EntryPoint] = {}
    for point in (*built_in(group).values(), *entry_points(group=group)):
        holder = found.setdefault(plain(point.name), point)
        if holder.value != point.value:
            log.warning("Ignored %s: the name '%s' is taken by %s.", point.value, point.name, holder.value)
    return {point.name: point for point in found.values()}


def _load(point: EntryPoint, kind: str) -> Any:
    try:
        return point.load()
    except (Exception, SystemExit) as error:
        message = f"The {kind} '{point.name}' ({point.value}) failed to import: {describe_failure(error)}"
        raise BrokenPlugin(message) from error


def method_names() -> list[str]:
    """The paper's seven in its order, then the rest by name."""
    return [*PAPER_METHODS, *sorted(_entry_points(METHODS).keys() - set(PAPER_METHODS))]


def dataset_names() -> list[str]:
    return list(_entry_points(DATASETS))


def aggregator_names() -> list[str]:
    return sorted(_entry_points(AGGREGATORS))


def load_aggregator(reference: str | type[Aggregator] | Aggregator) -> Aggregator:
    """An aggregator by its registered name, as `path.py:Class`, as a class or as an instance."""
    found: Any = reference
    if isinstance(reference, str) and ".py" in reference:
        module, _, class_name = _import_class(*_split_reference(reference))
        found = vars(module)[class_name]
    elif isinstance(reference, str):
        name = match_name(reference, aggregator_names(), "aggregation method")
        found = _load(_entry_points(AGGREGATORS)[name], "aggregator")
    if isinstance(found, Aggregator):
        return found
    if not (inspect.isclass(found) and issubclass(found, Aggregator)):
        raise BrokenPlugin(f"The aggregator '{reference}' must be a subclass of crowdbench.Aggregator.")
    try:
        return found()
    except Exception as error:
        raise BrokenPlugin(
            f"The aggregator '{reference}' cannot be made: {describe_failure(error)}"
        ) from error


def is_built_in(group: str, name: str) -> bool:
    return plain(name) in map(plain, built_in(group))


def load_dataset_source(reference: str) -> "DatasetSource":
    """A data set by its registered name or as `path.py:Class`."""
    if ".py" in reference:
        source_class = _dataset_from_file(reference)
    else:
        name = match_name(reference, dataset_names(), "data set")
        source_class = _load(_entry_points(DATASETS)[name], "data set")
    try:
        source: DatasetSource = source_class()
        source.identity()
    except Exception as error:
        raise BrokenPlugin(
            f"The data set '{reference}' is not a working DatasetSource: {describe_failure(error)}"
        ) from error
    return source


def _dataset_from_file(reference: str) -> type:
    """A subclass that has a name of its own, and the hash of the user's code in its identity."""
    from crowdbench.engine.features.dataset import DatasetSource

    _, class_name, (cls, files) = _read_file(reference)
    if not issubclass(cls, DatasetSource):
        raise BrokenPlugin(f"The data set '{reference}' must be a subclass of crowdbench.DatasetSource.")
    code, own = hash_code(cls, files), cls.identity

    def identity(self: DatasetSource) -> str:
        return f"{own(self)}+{code}"

    name = _own_name(cls.name or class_name, dataset_names())
    return type(cls.__name__, (cls,), {"name": name, "identity": identity, "__doc__": cls.__doc__})


def load_method(reference: str | type) -> Method:
    """A method by its registered name, as `path.py:Class`, or as the class itself."""
    if isinstance(reference, LiveClass):
        cls, files = reference.load()
        name = _own_name(cls.__name__, method_names())
        return Method(name, reference, cls, version_of(cls, files, reference.digest), files)
    if not isinstance(reference, str):
        return _load_class(reference)
    if ".py" in reference:
        return _load_from_file(reference)
    # A run's process is spared the search through all installed packages.
    name = reference if reference in built_in(METHODS) else match_name(reference, method_names(), "method")
    return _load_registered(name)


def method_sources(method: Method) -> dict[str, bytes]:
    """The files that its version covers, by relative name, its own first. In one folder they import each other."""
    if method.is_live:
        raise InputError(
            f"{method.reference} has no file of its own. Move it to one, and give path.py:Class."
        )
    return {file.name: file.content for file in method.files}


def load_all_methods() -> list[Method]:
    """Every registered method that loads. The others are named with their errors."""
    methods = []
    for name in method_names():
        try:
            methods.append(load_method(name))
        except BrokenPlugin as error:
            log.warning("%s", error)
    return methods


def _checked(cls: Any, name: str) -> "type[CrowdMethod]":
    from crowdbench.engine.training.config import MethodConfig
    from crowdbench.engine.training.method import CrowdMethod

    if not (inspect.isclass(cls) and issubclass(cls, CrowdMethod)):
        raise BrokenPlugin(f"The method '{name}' must be a subclass of crowdbench.CrowdMethod.")
    if inspect.isabstract(cls):
        raise BrokenPlugin(f"The method '{name}' must define {', '.join(sorted(cls.__abstractmethods__))}.")
    if not issubclass(cls.Config, MethodConfig):
        raise BrokenPlugin(
            f"The Config of the method '{name}' must be a subclass of crowdbench.MethodConfig."
        )
    return cls


def _own_name(class_name: str, taken: list[str]) -> str:
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", class_name).lower()
    return f"{name}-file" if plain(name) in map(plain, taken) else name


def _load_registered(name: str) -> Method:
    point = built_in(METHODS).get(name) or _entry_points(METHODS)[name]
    if ours := name in built_in(METHODS):
        cls = _checked(_load(point, "method"), name)
        if "version" in vars(cls):
            return Method(name, name, cls, str(cls.version))

    def load() -> Loaded:
        cls = _checked(_load(point, "method"), name)
        installed = point.dist.files if point.dist and not ours else None
        top = file_of(sys.modules[point.module.partition(".")[0]])
        also = {Path(str(file.locate())) for file in installed or () if file.suffix == ".py"}
        code = OwnCode(also | ({top.parent if top.name == "__init__.py" else top} if top else set()))
        code.add_objects([sys.modules[cls.__module__], cls])
        code.add_modules([cls.__module__, point.module])
        return cls, code.files

    cls, files = load_afresh(load)
    return Method(name, name, cls, version_of(cls, files), files)


def _split_reference(reference: str) -> tuple[str, str]:
    """The file and the class of `path.py:Class`."""
    file, _, class_name = reference.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f"Name the class too, as in {reference.partition('.py')[0]}.py:MyClass.")
    if not Path(file).expanduser().is_file():
        raise InputError(f"There is no file {file}.")
    return file, class_name


def _import_class(file: str, class_name: str) -> tuple[ModuleType, PurePosixPath, str]:
    """The module, the file's relative name, and the class's name as the file spells it."""
    try:
        module, name = import_file(Path(file).expanduser().resolve())
    except (Exception, SystemExit) as error:
        raise BrokenPlugin(f"{file} failed to import: {describe_failure(error)}") from error
    classes = [name for name, value in vars(module).items() if inspect.isclass(value)]
    if class_name not in classes:
        class_name = match_name(class_name, classes, f"class in {file}:")
    return module, name, class_name


def _read_file(reference: str) -> tuple[Path, str, Loaded]:
    """The file of `path.py:Class`, the class's name as the file spells it, and the class with its code."""
    file, class_name = _split_reference(reference)
    path = Path(file).expanduser().resolve()

    def load() -> Loaded:
        nonlocal class_name
        module, name, class_name = _import_class(file, class_name)
        code = OwnCode()
        code.add_file(path, name)
        code.add_modules([module.__package__] if module.__package__ else [])
        code.add_objects([module])
        return vars(module)[class_name], code.files

    loaded = load_afresh(load)
    return path, class_name, loaded


def _load_from_file(reference: str) -> Method:
    path, class_name, (cls, files) = _read_file(reference)
    version = version_of(_checked(cls, reference), files)
    return Method(_own_name(class_name, method_names()), f"{path}:{class_name}", cls, version, files)


def _load_class(given: Any) -> Method:
    """A class that has a name or a file is the same method as when it is given by those."""
    cls = _checked(given, getattr(given, "__name__", f"{type(given).__name__}(...)"))
    path = file_of(sys.modules.get(cls.__module__))
    if not (path and path.suffix == ".py" and is_importable(cls) and cls.__qualname__ == cls.__name__):
        return load_method(capture(cls))
    top = cls.__module__.partition(".")[0]
    points = [point for point in _entry_points(METHODS).values() if point.module.partition(".")[0] == top]
    names = [point.name for point in points if point.attr == cls.__name__]
    names = [
        name for name in names if _load(_entry_points(METHODS)[name], "method").__module__ == cls.__module__
    ]
    method = load_method(names[0] if names else f"{path}:{cls.__name__}")
    refuse_departures([cls], method.files, changed_attributes(cls, method.cls))
    return method
