"""What compiled code does, apart from its line numbers, docstrings and layout."""

import dis
from bisect import bisect_left
from collections.abc import Iterator
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CodeType


def with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner(constant)


def _operand(value: object) -> str:
    if isinstance(value, CodeType):
        return steps(value)
    return str(sorted(map(ascii, value))) if isinstance(value, frozenset) else ascii(value)


def steps(code: CodeType) -> str:
    """Equal for code that does the same, under one release of Python."""
    listing = dis.Bytecode(code)
    kept = [step for step in listing if step.opname not in ("NOP", "EXTENDED_ARG")]
    offsets, jumps = [step.offset for step in kept], {*dis.hasjrel, *dis.hasjabs}
    parts: list[object] = [
        code.co_argcount,
        code.co_posonlyargcount,
        code.co_kwonlyargcount,
        code.co_varnames,
    ]
    parts.append(code.co_flags & (CO_VARARGS | CO_VARKEYWORDS))
    for step in kept:
        value = step.argval
        if step.opcode in jumps:
            value = bisect_left(offsets, value)
        elif step.opcode in dis.hasconst and step.arg is not None:
            value = code.co_consts[step.arg]  # Python 3.11 does not look up a call's keywords.
        parts += [step.opname, _operand(value)]
    for entry in vars(listing)["exception_entries"]:
        parts.append([bisect_left(offsets, place) for place in (entry.start, entry.end, entry.target)])
    return " ".join(map(str, parts))
