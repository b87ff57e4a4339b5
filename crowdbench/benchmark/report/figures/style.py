"""How figures look, and how they are saved."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.style
import numpy as np
from fontTools.ttLib import TTFont  # type: ignore[import-untyped]
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, FontProperties, findfont, fontManager
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from crowdbench.core.util.outputs import Output
from crowdbench.core.util.wording import printable

COLUMN_INCHES, PAGE_INCHES, LEGEND_LINE = 3.3, 6.9, 0.125
# Values that span this factor, and are not evenly spaced, go on a logarithmic axis.
LOG_SPAN = 8
FONT = "crowdbench Sans"
HIGHLIGHT = "#FFF1B8"
"""Behind the focus."""

POINT: dict[str, Any] = {"linestyle": "none", "markersize": 5}

Legend = Sequence[tuple[Line2D, str]]

SETTINGS = {
    "figure.dpi": 200,
    "font.family": FONT,
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    # Names come from users, and a dollar sign in one is a dollar sign.
    "text.parse_math": False,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Drawing:
    """A finished figure, with words for its caption and for its file's name."""

    name: str
    caption: str
    png: bytes
    pdf: bytes
    wide: bool


@cache
def _add_font() -> TemporaryDirectory[str]:
    """Copy DejaVu Sans without its layout tables, whose pruning takes over a third of the time of each PDF."""
    folder = TemporaryDirectory(prefix="crowdbench-font-", ignore_cleanup_errors=True)
    for weight in ("normal", "bold"):
        path = f"{folder.name}/{weight}.ttf"
        with TTFont(
            findfont(FontProperties(family="DejaVu Sans", weight=weight)), recalcTimestamp=False
        ) as font:
            for table in {"GDEF", "GPOS", "GSUB", "MATH"} & {*font.keys()}:
                del font[table]
            font.save(path)
        fontManager.ttflist.append(FontEntry(fname=path, name=FONT, weight=weight, size="scalable"))
    return folder


@contextmanager
def house_style() -> Iterator[None]:
    """Draw within this, so that the user's own matplotlib settings neither apply nor change."""
    _add_font()
    with matplotlib.style.context(["default", SETTINGS]):
        yield


def wrap(text: str, width: int, lines: int = 4) -> str:
    return textwrap.fill(printable(text), width, max_lines=lines, placeholder="…")


def panel(title: str, x_label: str, y_label: str, height: float = 2.5) -> tuple[Figure, Axes]:
    """One plot at the width of a paper's column. `add_legend` lays it out."""
    title = wrap(title, 42)
    figure = Figure(figsize=(COLUMN_INCHES, height + 0.14 * title.count("\n")))
    axes = figure.subplots()
    axes.set_title(title, y=1)  # With a place given, Matplotlib does not search for one at each drawing.
    axes.set(xlabel=wrap(x_label, 48), ylabel=wrap(y_label, 34))
    return figure, axes


def cost_axis(axes: Axes, costs: Sequence[float]) -> None:
    if max(costs) >= LOG_SPAN * min(costs):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))


def highlight(label: Text) -> None:
    label.set(weight="bold", bbox={"facecolor": HIGHLIGHT, "linewidth": 0, "pad": 1})


def add_legend(figure: Figure, entries: Legend, marked: Sequence[int] = ()) -> None:
    """Below the plot, which keeps its size however many methods there are. `marked` entries are highlighted.

    The entries are placed here, since Matplotlib's legend measures every name many times at each drawing.
    """
    labels = [wrap(label, 48) for _, label in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = min(len(labels), 3 if longest <= 11 else 2 if longest <= 21 else 1)
    depth = math.ceil(len(labels) / columns)
    lines = np.array([label.count("\n") + 1 for label in labels])
    # In inches from the lower left corner.
    height = 0.1 + LEGEND_LINE * np.add.reduceat(lines, range(0, len(labels), depth)).max()
    width = min(0.4 + 0.06 * longest, (COLUMN_INCHES - 0.1) / columns)
    figure.set_figheight(figure.get_figheight() + height)
    figure.set_layout_engine("tight", pad=0.4, rect=(0, height / figure.get_figheight(), 1, 1))
    fixed: dict[str, Any] = {"transform": figure.dpi_scale_trans, "in_layout": False}
    for index, ((drawn, _), label) in enumerate(zip(entries, labels, strict=True)):
        left = (COLUMN_INCHES - columns * width) / 2 + index // depth * width
        middle = height - 0.04 - LEGEND_LINE * (lines[index - index % depth : index].sum() + lines[index] / 2)
        sample = Line2D([left, left + 0.13, left + 0.26], [middle] * 3, markevery=[1])
        sample.update_from(drawn)
        sample.set(clip_on=False, **fixed)
        figure.add_artist(sample)
        text = figure.text(left + 0.32, middle, label, size=7, va="center", **fixed)
        if index in marked:
            highlight(text)


def finish(figure: Figure, name: str, caption: str) -> Drawing:
    png, pdf = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        # With a layout engine, `savefig` would draw each file twice.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Drawing(name, caption, png.getvalue(), pdf.getvalue(), figure.get_figwidth() > COLUMN_INCHES)


def save(
    drawings: Sequence[Drawing], folder: Path, force: bool = False, force_also: str = ""
) -> list[tuple[Path, Path]]:
    """Write each as PDF and PNG, under a name that is safe on any file system and used once.

    If one of the files may not be replaced, none is written.
    """
    paths, files = list[tuple[Path, Path]](), []
    for drawing in drawings:
        stem = re.sub(r"[^a-z0-9]+", "-", drawing.name.lower())[:100].strip("-")
        names = chain([stem], (f"{stem}-{copy}" for copy in count(2)))
        pairs = ((folder / f"{name}.pdf", folder / f"{name}.png") for name in names)
        paths.append(next(pair for pair in pairs if pair not in paths))
        for path, content in zip(paths[-1], (drawing.pdf, drawing.png), strict=True):
            (output := Output("--out", path, "a figure", (), force, force_also)).check()
            files.append((output, content))
    for output, content in files:
        with output.write() as file:
            file.write(content)
    return paths
