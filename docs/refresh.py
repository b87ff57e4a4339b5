"""Regenerates the tables in the README and the docs from results/: `python docs/refresh.py`.

A generated table stands between `<!-- crowdbench table ... -->`, which is its command, and `<!-- end -->`.
"""

import io
import re
import shlex
from contextlib import chdir, redirect_stdout
from pathlib import Path

from crowdbench.cli import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"<!-- crowdbench (table .*?) -->\n.*?<!-- end -->", re.DOTALL)


def _generate(block: re.Match[str]) -> str:
    with chdir(ROOT), redirect_stdout(io.StringIO()) as output:
        app([*shlex.split(block[1]), "--format", "markdown"], standalone_mode=False)
    return f"<!-- crowdbench {block[1]} -->\n{output.getvalue().strip()}\n<!-- end -->"


def refreshed(page: Path) -> str:
    return BLOCK.sub(_generate, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page), encoding="utf-8")
