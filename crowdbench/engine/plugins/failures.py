"""Says in one line what went wrong in a method, and where in its author's code."""

import traceback
from bdb import BdbQuit
from pathlib import Path

from crowdbench.engine.plugins.ownership import is_own, versioned

NEEDS_DEBUG = "a breakpoint needs --debug, or Execution(debug=True)"


def _is_authors(name: str) -> bool:
    if name.startswith("<"):  # Generated code, such as a dataclass's, or else a prompt's.
        return name.startswith(("<ipython-input", "<stdin", "<python-input"))
    path = Path(name)  # Compiled libraries give relative names of files that are not there.
    return (path.is_absolute() or path.is_file()) and (path.resolve() in versioned or is_own(path.absolute()))


def describe_failure(error: BaseException) -> str:
    """`ValueError: too large (mine.py, line 12, in loss)`, with the innermost place in the user's own code."""
    text = NEEDS_DEBUG if isinstance(error, BdbQuit) else f"{type(error).__name__}: {error}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if _is_authors(f.filename)]
    if not frames:
        return text
    path, frame = Path(frames[-1].filename), frames[-1]
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return f"{text} ({shown}, line {frame.lineno}{'' if frame.name == '<module>' else f', in {frame.name}'})"
