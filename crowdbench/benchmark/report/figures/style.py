"""How figures look, and how they are saved."""

import io
import math
import re
import textwrap
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from crowdbench.benchmark.report.compare.boards import Row
from crowdbench.core.util.files import write_atomically
from crowdbench.core.util.outputs import check_output
from crowdbench.core.util.wording import printable
from crowdbench.engine.plugins.lineup import PAPER_METHODS

COLUMN_INCHES, PAGE_INCHES = 3.3, 6.9
# Values that span this factor, and are not evenly spaced, go on a logarithmic axis.
LOG_SPAN = 8
AUTHOR = "crowdbench"

# The paper's methods take Okabe and Ito's colours, and the other built-in ones Paul Tol's. So many colours
# are not all distinct to every eye, so each method has its own marker too.
COLOURS = (
    "#777777 #0072B2 #E69F00 #009E73 #CC79A7 #56B4E9 #D55E00 #DDCC77 #CC6677 #882255 #AA4499 #332288 "
    "#999933 #117733 #44AA99 #88CCEE #EE7733 #0099BB #CC3311 #6699CC #994455 #66AA55 #BB8800 #555599"
)
# After the named markers come stars, as (points, 1, turn in degrees).
MARKERS = [*"os^vPXD><d*phxH8", *((points, 1, turn) for turn in (0, 45) for points in (4, 6, 3, 8))]
_BUILT_IN = distribution("crowdbench").entry_points.select(group="crowdbench.methods").names
_ORDER = [*PAPER_METHODS, *sorted(_BUILT_IN - set(PAPER_METHODS))]
LOOKS = dict(zip(_ORDER, zip(COLOURS.split(), MARKERS, strict=True), strict=False))
# Chosen by the method's name, so that a plug-in keeps its look unless another in the figure has taken it.
OTHER_COLOURS = ("#EE3377", "#004488", "#997700", "#663333", "#225555", "#5522CC", "#666633")
# No built-in method has these: an hourglass, a bow tie, and an arrowhead pointing each way.
_ARROW = [(0, 1), (1, -1), (0, -0.3), (-1, -1), (0, 1)]
OTHER_MARKERS = (
    [(-1, 1), (1, 1), (-1, -1), (1, -1), (-1, 1)],
    [(-1, 1), (-1, -1), (1, 1), (1, -1), (-1, 1)],
    *([(x, sign * y) for x, y in _ARROW] for sign in (1, -1)),
    *([(sign * y, x) for x, y in _ARROW] for sign in (1, -1)),
)
FILLS = ("full", "none", "left", "right", "top", "bottom")

SETTINGS = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "legend.fontsize": 7,
    "legend.frameon": False,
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


def look(row: Row, rows: Sequence[Row]) -> dict[str, Any]:
    """A method's colour and marker. Its variants among the rows differ in how the marker is filled."""
    taken: dict[str, int] = {}
    for method in sorted({one.method for one in rows if not one.ceiling} - LOOKS.keys()):
        code = zlib.crc32(method.encode())
        used = {other % len(OTHER_MARKERS) for other in taken.values()}
        taken[method] = next(
            (c for c in range(code, code + len(OTHER_MARKERS)) if c % len(OTHER_MARKERS) not in used), code
        )
    code = taken.get(row.method, 0)
    other = OTHER_COLOURS[code % len(OTHER_COLOURS)], OTHER_MARKERS[code % len(OTHER_MARKERS)]
    colour, marker = ("#000000", "_") if row.ceiling else LOOKS.get(row.method, other)
    variant = [one for one in rows if one.method == row.method].index(row)
    if row.method in taken:
        # Matplotlib cannot half fill these shapes, so the fill's colour tells variants apart.
        fills = (colour, "white", "black", "#BBBBBB", "#FFEE44", "#44EEEE")
        return {
            "color": colour,
            "marker": marker,
            "markerfacecolor": fills[variant % len(fills)],
            "markeredgewidth": 0.8,
        }
    return {"color": colour, "marker": marker, "fillstyle": FILLS[variant % len(FILLS)]}


@contextmanager
def house_style() -> Iterator[None]:
    """Draw within this, so that the user's own matplotlib settings neither apply nor change."""
    with matplotlib.style.context(["default", SETTINGS]):
        yield


def wrap(text: str, width: int, lines: int = 4) -> str:
    return textwrap.fill(printable(text), width, max_lines=lines, placeholder="…")


def panel(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    """One plot at the width of a paper's column."""
    title = wrap(title, 42)
    figure = Figure(figsize=(COLUMN_INCHES, 2.5 + 0.14 * title.count("\n")), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=wrap(x_label, 48), ylabel=wrap(y_label, 34))
    return figure, axes


def cost_axis(axes: Axes, costs: Sequence[float]) -> None:
    if max(costs) >= LOG_SPAN * min(costs):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))


def add_legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Below the plot, which keeps its size however many methods there are."""
    if not entries:
        return
    labels = [wrap(label, 48) for _, label in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = 3 if longest <= 12 else 2 if longest <= 22 else 1
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure.set_figheight(figure.get_figheight() + 0.125 * lines + 0.1)
    figure.legend(
        [handle for handle, _ in entries],
        # A label that starts with an underscore would be dropped.
        [f" {label}" if label.startswith("_") else label for label in labels],
        loc="outside lower center",
        ncols=columns,
        columnspacing=1.0,
        handletextpad=0.5,
        labelspacing=0.3,
    )


def finish(figure: Figure, name: str, caption: str) -> Drawing:
    png, pdf = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(png, format="png", dpi=250, metadata={"Author": AUTHOR})
        # The layout is settled, and working it out again would double the time.
        figure.set_layout_engine("none")
        figure.savefig(pdf, format="pdf", metadata={"Author": AUTHOR, "CreationDate": None})
    return Drawing(name, caption, png.getvalue(), pdf.getvalue(), figure.get_figwidth() > COLUMN_INCHES)


def save(drawings: Sequence[Drawing], folder: Path, in_own_folder: bool = True) -> list[tuple[Path, Path]]:
    """Write each as PDF and PNG, under a name that is safe on any file system and used once.

    Nothing is written if that would replace a file that we did not draw. Figures of version 0.1 are not
    signed, so where the folder is known to be ours, any that Matplotlib drew counts.
    """
    paths, taken = [], set()
    for drawing in drawings:
        stem = name = re.sub(r"[^a-z0-9]+", "-", drawing.name.lower())[:100].strip("-")
        copy = 1
        while name in taken:
            copy += 1
            name = f"{stem}-{copy}"
        taken.add(name)
        paths.append((folder / f"{name}.pdf", folder / f"{name}.png"))

    def ours(path: Path) -> bool:
        content = path.read_bytes()
        return b"Matplotlib" in content and (in_own_folder or AUTHOR.encode() in content)

    files = {
        path: content
        for pair, d in zip(paths, drawings, strict=True)
        for path, content in zip(pair, (d.pdf, d.png), strict=True)
    }
    for path in files:
        check_output("--out", path, ours=ours, kind="a crowdbench figure")
    for path, content in files.items():
        with write_atomically(path) as file:
            file.write(content)
    return paths
