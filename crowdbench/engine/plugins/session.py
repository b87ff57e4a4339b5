"""Where the code in this process departs from its files, through an edit since the import or an assignment."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from crowdbench.engine.plugins.bytecode import steps, with_inner
from crowdbench.engine.plugins.syntax import parse


@lru_cache(64)
def _compiled(source: bytes) -> set[str]:
    return set() if parse(source) is None else set(map(steps, with_inner(compile(source, "", "exec"))))


def _source(namespace: Mapping[str, Any]) -> bytes | None:
    # Other loaders, such as pytest's, rewrite the code that they load.
    plain = type(namespace.get("__loader__")) is SourceFileLoader and Path(namespace["__file__"]).is_file()
    return Path(namespace["__file__"]).read_bytes() if plain else None


def _constants(body: list[ast.stmt], held: Mapping[str, Any], bound: Counter[str]) -> Iterator[str]:
    """The names that the file sets once, to a literal, and that have another value here."""
    for node in body:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ) if bound[name] == 1 and name in held and type(held[name]) in (bool, int, float, str, tuple):
                try:
                    if ast.literal_eval(value) != held[name]:
                        yield name
                except (ValueError, TypeError):
                    continue
            case ast.ClassDef() if isinstance(held.get(node.name), type):
                yield from _constants(node.body, vars(held[node.name]), bound)


def _assigned(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(attr=name, ctx=ast.Store()):
                yield name
            case ast.alias():
                yield node.asname or node.name


def _functions(value: object) -> list[FunctionType]:
    members = (
        [v for base in value.__mro__ for v in vars(base).values()] if isinstance(value, type) else [value]
    )
    return [member for member in members if type(member) is FunctionType]


def changed_attributes(cls: type, original: type) -> Iterator[str]:
    """The plain values that the class has, and that its file does not give it."""
    for name, value in vars(cls).items():
        plain = type(value) in (bool, int, float, str) and not name.startswith("__")
        if plain and getattr(original, name, None) != value:
            yield f"{cls.__name__}.{name}"


def departures(values: Iterable[object]) -> Iterator[str]:
    """The functions and constants among these modules, classes and functions that differ from their files."""
    for value in values:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        members = list(vars(value).values()) if isinstance(value, ModuleType) else [value]
        for function in (function for member in members for function in _functions(member)):
            code, home = function.__code__, function.__globals__
            written_there = home.get("__name__") == module and code.co_filename == home.get("__file__")
            if written_there and (source := _source(home)) and steps(code) not in _compiled(source):
                yield f"{module}.{function.__qualname__}"
        if isinstance(value, ModuleType) and (tree := parse(_source(vars(value)) or b"")):
            for name in _constants(tree.body, vars(value), Counter(_assigned(tree))):
                yield f"{value.__name__}.{name}"
