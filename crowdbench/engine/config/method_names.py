"""From the names in a grid, `paper` and `all` among them, to methods."""

from collections.abc import Iterable

from crowdbench.core.util.errors import InputError, plain
from crowdbench.engine.plugins.lineup import PAPER_METHODS
from crowdbench.engine.plugins.registry import Method, load_all_methods, load_method


def find_methods(names: Iterable[str | type]) -> list[Method]:
    found: dict[str, Method] = {}
    for name in names:
        word = plain(name) if isinstance(name, str) else ""
        group = PAPER_METHODS if word == "paper" else [name]
        for method in load_all_methods() if word == "all" else map(load_method, group):
            first = found.setdefault(method.name, method)
            if (first.reference, first.version) != (method.reference, method.version):
                places = "classes" if method.is_live else "files"
                raise InputError(
                    f"Two {places} define a method named {method.name}. Rename one of the classes."
                )
    return list(found.values())
