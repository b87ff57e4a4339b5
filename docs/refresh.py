"""Regenerates the tables, figures and reference of the README and the docs: `python docs/refresh.py [PAGE ...]`.

A generated block stands between `<!-- crowdbench ... -->` or `<!-- python ... -->`, which is its command, and
`<!-- end -->`. The page of long tables also shows each command.
The figures are the leaderboards' and the sweeps', as `crowdbench report` draws and names them. To add one, link to it.
"""

import io
import re
import runpy
import shlex
import sys
from contextlib import chdir, redirect_stdout
from functools import cache
from pathlib import Path
from unittest.mock import patch

from crowdbench.benchmark.report.compare.collection import collect
from crowdbench.benchmark.report.compare.entrants import make_roster
from crowdbench.benchmark.report.compare.standings import Standings
from crowdbench.benchmark.report.figures.leaderboard_plots import leaderboard_figures
from crowdbench.benchmark.report.figures.plots import sweep_figure
from crowdbench.benchmark.report.figures.style import save
from crowdbench.benchmark.store import results as store
from crowdbench.benchmark.store.records import Result
from crowdbench.cli import app
from crowdbench.core.settings.suites import SUITES, load_suite

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FIGURES = ROOT / "docs" / "figures"
BLOCK = re.compile(r"<!-- ((?:crowdbench|python) .*?) -->\n.*?<!-- end -->", re.DOTALL)
FIGURE = re.compile(r"figures/((?:leaderboard|sweep)-[\w-]+\.png)")


_load_once = cache(store.load_copies)


def load_once(folder: str | Path) -> list[Result]:
    """In place of `load_copies`, so that the many commands do not each read the stored runs."""
    return _load_once(Path(folder).resolve())


@patch.object(store, "load_copies", load_once)
def _output(command: str) -> str:
    program, *arguments = shlex.split(command)
    with chdir(ROOT), redirect_stdout(io.StringIO()) as output:
        if program == "python":
            with patch("sys.argv", arguments):
                runpy.run_path(arguments[0], run_name="__main__")
        else:
            app([*arguments, "--format", "markdown"], standalone_mode=False)
    return output.getvalue().strip()


def refreshed(page: Path) -> str:
    def block(found: re.Match[str]) -> str:
        shown = f"```bash\n{found[1]}\n```\n\n" if page.name == "tables.md" else ""
        return f"<!-- {found[1]} -->\n{shown}{_output(found[1])}\n<!-- end -->"

    return BLOCK.sub(block, page.read_text(encoding="utf-8"))


@patch.object(store, "load_copies", load_once)
def draw(folder: Path) -> None:
    """Write the figures that the pages show."""
    drawings = [drawing for board in collect(ROOT / "results").sweeps if (drawing := sweep_figure(board))]
    for suite in map(load_suite, SUITES):
        if any(f"leaderboard-{suite.name}-" in name for name in linked()):
            roster = make_roster(suite, "default", [], store.reference_results(suite.name, "default"))
            drawings += leaderboard_figures(Standings(roster, suite.datasets))
    for pdf, png in save(drawings, folder, force=True):
        pdf.unlink()
        if png.name not in linked():
            png.unlink()


def linked() -> set[str]:
    """The names of the figures that the pages show."""
    return {name for page in PAGES for name in FIGURE.findall(page.read_text(encoding="utf-8"))}


if __name__ == "__main__":
    pages = [*map(Path, sys.argv[1:])] or PAGES
    for page in pages:
        page.write_text(refreshed(page), encoding="utf-8")
    if any(FIGURE.search(page.read_text(encoding="utf-8")) for page in pages):
        draw(FIGURES)
