"""What a Python source says, apart from how it is written, and what it imports."""

import ast
import hashlib
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import resolve_name

_MAIN_GUARD = "__name__ == '__main__'"


@lru_cache(16)
def parse(source: bytes) -> ast.Module | None:
    """The code that runs when the file is imported, so without its `__main__` block. None if it is not Python."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return None
    for node in tree.body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == _MAIN_GUARD:
            node.body = []
    tree.body = [node for node in tree.body if not isinstance(node, ast.If) or node.body or node.orelse]
    return tree


def _does_nothing(node: object, parent: ast.AST) -> bool:
    match node:
        case ast.Pass() | ast.Expr(value=ast.Constant()):
            return True
        case ast.Constant(value=""):  # Releases of Python differ in where an f-string has empty parts.
            return isinstance(parent, ast.JoinedStr)
    return False


def _tokens(tree: ast.AST) -> Iterator[str]:
    """Unlike `ast.dump`, this leaves out the empty fields that each release of Python adds."""
    pending: list[object] = [tree]
    while pending:
        if not isinstance(node := pending.pop(), ast.AST):
            yield ascii(node)
            continue
        yield type(node).__name__
        for name, value in sorted(ast.iter_fields(node)):
            values = value if isinstance(value, list) else [] if value is None else [value]
            if name != "kind" and (values := [one for one in values if not _does_nothing(one, node)]):
                yield f"{name}*{len(values)}"
                pending += values


def essence(source: bytes) -> str:
    """A hash that ignores comments, docstrings and formatting, and is the same under every release of Python."""
    tree = parse(source)
    return hashlib.sha256(source if tree is None else " ".join(_tokens(tree)).encode()).hexdigest()


def has_relative_import(source: bytes) -> bool:
    tree = parse(source)
    return tree is not None and any(isinstance(n, ast.ImportFrom) and n.level for n in ast.walk(tree))


def _called_import(call: ast.Call) -> str | None:
    function = call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")
    if function not in ("import_module", "__import__") or not call.args:
        return None
    match call.args[0]:
        case ast.Constant(value=str(name)):
            return name
        case (
            ast.JoinedStr(values=[ast.Constant(value=str(start)), *_])
            | ast.BinOp(left=ast.Constant(value=str(start)))
        ) if "." in start:
            return start[: start.rindex(".") + 1] + "*"
    return ".*"


def imported_names(source: bytes, package: str) -> list[str]:
    """Every module that the source may import, anywhere in it. `a.*` stands for all of the package `a`."""
    names = []
    for node in ast.walk(parse(source) or ast.Pass()):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level + (f"{node.module}." if node.module else "")
            names += [start + alias.name for alias in node.names]
        elif isinstance(node, ast.Call) and (name := _called_import(node)):
            names.append(name)
    depth = package.count(".") + bool(package)
    return [resolve_name(name, package) for name in names if len(name) - len(name.lstrip(".")) <= depth]
