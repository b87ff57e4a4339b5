"""How figures look, and how they are saved."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from crowdbench.core.util.outputs import Output
from crowdbench.core.util.wording import printable

COLUMN_INCHES, PAGE_INCHES = 3.3, 6.9
# Values that span this factor, and are not evenly spaced, go on a logarithmic axis.
LOG_SPAN = 8
HIGHLIGHT = "#FFF1B8"
"""Behind the focus."""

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


@contextmanager
def house_style() -> Iterator[None]:
    """Draw within this, so that the user's own matplotlib settings neither apply nor change."""
    with matplotlib.style.context(["default", SETTINGS]):
        yield


def wrap(text: str, width: int, lines: int = 4) -> str:
    return textwrap.fill(printable(text), width, max_lines=lines, placeholder="…")


def panel(title: str, x_label: str, y_label: str, height: float = 2.5) -> tuple[Figure, Axes]:
    """One plot at the width of a paper's column."""
    title = wrap(title, 42)
    figure = Figure(figsize=(COLUMN_INCHES, height + 0.14 * title.count("\n")), layout="constrained")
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


def highlight(label: Text) -> None:
    label.set(weight="bold", bbox={"facecolor": HIGHLIGHT, "linewidth": 0, "pad": 1})


def add_legend(figure: Figure, entries: Sequence[tuple[Artist, str]], marked: Sequence[int] = ()) -> None:
    """Below the plot, which keeps its size however many methods there are. `marked` entries are highlighted."""
    if not entries:
        return
    labels = [wrap(label, 48) for _, label in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = 3 if longest <= 12 else 2 if longest <= 22 else 1
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure.set_figheight(figure.get_figheight() + 0.125 * lines + 0.1)
    legend = figure.legend(
        [handle for handle, _ in entries],
        # A label that starts with an underscore would be dropped.
        [f" {label}" if label.startswith("_") else label for label in labels],
        loc="outside lower center",
        ncols=columns,
        columnspacing=1.0,
        handletextpad=0.5,
        labelspacing=0.3,
    )
    for index in marked:
        highlight(legend.get_texts()[index])


def finish(figure: Figure, name: str, caption: str) -> Drawing:
    png, pdf = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(png, format="png", dpi=250)
        # The layout is settled, and working it out again would double the time.
        figure.set_layout_engine("none")
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Drawing(name, caption, png.getvalue(), pdf.getvalue(), figure.get_figwidth() > COLUMN_INCHES)


def save(drawings: Sequence[Drawing], folder: Path, force: bool = False) -> list[tuple[Path, Path]]:
    """Write each as PDF and PNG, under a name that is safe on any file system and used once.

    If one of the files may not be replaced, none is written.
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

    files = [
        (Output("--out", path, "a figure", force=force), content)
        for pair, drawing in zip(paths, drawings, strict=True)
        for path, content in zip(pair, (drawing.pdf, drawing.png), strict=True)
    ]
    for output, _ in files:
        output.check()
    for output, content in files:
        with output.write() as file:
            file.write(content)
    return paths
