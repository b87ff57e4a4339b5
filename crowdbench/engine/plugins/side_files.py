"""The files that a plug-in reads from its own folder, such as its settings, as far as its source names them."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from crowdbench.engine.plugins.syntax import parse

_WRITES = re.compile(r"write.*|save.*|dump|touch|unlink|to_(csv|json|parquet|pickle)|FileHandler|basicConfig")
_WRITING_MODE = re.compile(r"[wax][bt+]{0,2}")
_RELATIVE_PATH = re.compile(r"(\./)?[\w*-][\w* .-]*(/[\w*-][\w* .-]*)*/?")


def _word(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _targets(call: ast.Call) -> list[ast.AST]:
    """The expressions among which is the file that this call writes, if it writes one."""
    arguments: list[ast.AST] = [*call.args, *(keyword.value for keyword in call.keywords)]
    modes = [one.value for one in arguments if isinstance(one, ast.Constant) and isinstance(one.value, str)]
    if _word(call.func) == "open" and any(map(_WRITING_MODE.fullmatch, modes)):
        return [call.func, *arguments]
    if not _WRITES.fullmatch(word := _word(call.func)):
        return []
    return [call.func] if word.startswith(("write", "touch", "unlink")) else arguments


def _written(tree: ast.AST) -> set[ast.AST]:
    """The parts of the source that name a file that it writes. Such a file is no input, and changes at each run."""
    nodes = list(ast.walk(tree))
    targets = [target for node in nodes if isinstance(node, ast.Call) for target in _targets(node)]
    names = set(map(_word, (part for target in targets for part in ast.walk(target)))) - {""}
    for node in nodes:
        match node:
            case (
                ast.Assign(targets=[name], value=value)
                | ast.AnnAssign(target=name, value=ast.expr() as value)
            ):
                # Not `settings = load(...)`, whose value may well be written to a log.
                is_path = not isinstance(value, ast.Call) or _word(value.func).startswith(
                    ("Path", "with_", "join")
                )
                targets += [value] if _word(name) in names and is_path else []
    return {part for target in targets for part in ast.walk(target)}


def _patterns(node: ast.AST, stem: str, skipped: set[ast.AST]) -> Iterator[str]:
    """The texts in the source, as patterns. `*` stands for the parts that are computed."""
    match node:
        case _ if node in skipped:
            return
        case ast.Call(func=ast.Attribute(attr="with_suffix"), args=[ast.Constant(value=str(suffix))]):
            yield stem + suffix
        case ast.JoinedStr(values=parts):
            yield "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in parts)
        case ast.BinOp(op=ast.Add(), right=ast.Constant(value=str(end))):
            yield end.lstrip("/") if end.startswith("/") else f"*{end}"
        case ast.Call(
            func=ast.Attribute(attr="replace"), args=[ast.Constant(".py"), ast.Constant(str(suffix))]
        ):
            yield stem + suffix
        case ast.Constant(value=str(text)):
            yield text.replace("{}", "*").replace("%s", "*")
        case ast.Expr(value=ast.Constant()):
            return
    if not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from _patterns(child, stem, skipped)


def files_read(source: bytes, path: Path, name: PurePosixPath) -> list[tuple[Path, PurePosixPath]]:
    """Each with its relative name. They lie beside the source, higher in its package, or in a folder it names."""
    if (tree := parse(source)) is None:
        return []
    texts = {
        re.sub(r"\*+", "*", text).removeprefix("*/") for text in _patterns(tree, path.stem, _written(tree))
    }
    texts = {text for text in texts if len(text) < 200 and _RELATIVE_PATH.fullmatch(text)}
    patterns = [text for text in texts if re.search(r"\.[A-Za-z]\w*$", text) and not text.endswith(".py")]
    if not patterns:
        return []
    root = path.parents[len(name.parts) - 1] if name.parts[0] != "other" else path.parent
    folders = [folder for folder in path.parents if folder == path.parent or root in folder.parents]
    for folder in folders:
        folders += [folder / text for text in texts if "*" not in text and (folder / text).is_dir()]
    found = {
        file for folder in folders for pattern in patterns for file in folder.glob(pattern) if file.is_file()
    }
    return [(file, PurePosixPath(*file.relative_to(root).parts)) for file in sorted(found)]
