"""Each method's colour, marker and line, which are the same in every figure."""

import zlib
from collections.abc import Sequence
from importlib.metadata import distribution
from itertools import cycle
from typing import Any

from crowdbench.benchmark.report.compare.boards import Row
from crowdbench.benchmark.report.compare.naming import group_by, natural
from crowdbench.engine.plugins.lineup import PAPER_METHODS

# The paper's methods take Okabe and Ito's colours, and the other built-in ones Paul Tol's. So many colours
# are not all distinct to every eye, so each method has its own marker too.
COLOURS = (
    "#777777 #0072B2 #E69F00 #009E73 #CC79A7 #56B4E9 #D55E00 #DDCC77 #CC6677 #882255 #AA4499 #332288 "
    "#999933 #117733 #44AA99 #88CCEE #EE7733 #0099BB #CC3311 #6699CC #994455 #66AA55 #BB8800 #555599 "
    "#AA3377 #228833 #4477AA #EE6677 #77AADD #BBCC33 #A5170E #1965B0"
)
# After the named markers come stars, as (points, 1, turn in degrees).
MARKERS = [*"os^vPXD><d*phxH8", *((points, 1, turn) for turn in (0, 45, 20, 180) for points in (4, 6, 3, 7))]
_BUILT_IN = distribution("crowdbench").entry_points.select(group="crowdbench.methods").names
_ORDER = [*PAPER_METHODS, *sorted(_BUILT_IN - set(PAPER_METHODS))]
LOOKS = dict(zip(_ORDER, zip(COLOURS.split(), MARKERS, strict=True), strict=False))

# For plug-ins and variants. No built-in method has these colours.
OTHER_COLOURS = ("#EE3377", "#004488", "#997700", "#00AA88", "#5522CC", "#663333", "#00AAEE", "#88BB00")
# Nor these markers: an hourglass, a bow tie, and an arrowhead pointing each way.
_ARROW = [(0, 1), (1, -1), (0, -0.3), (-1, -1), (0, 1)]
OTHER_MARKERS = (
    [(-1, 1), (1, 1), (-1, -1), (1, -1), (-1, 1)],
    [(-1, 1), (-1, -1), (1, 1), (1, -1), (-1, 1)],
    *([(x, sign * y) for x, y in _ARROW] for sign in (1, -1)),
    *([(sign * y, x) for x, y in _ARROW] for sign in (1, -1)),
)
DASHES = ("--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (7, 2)))


def looks(rows: Sequence[Row]) -> dict[Row, dict[str, Any]]:
    """Matplotlib's keywords for each row. A method's variants share its marker, and differ in colour and line."""
    methods = group_by(sorted(rows, key=lambda row: (row.method, natural(row.label))), lambda row: row.method)
    own, free = dict[str, tuple[str, Any]](), list[int]()
    for method, variants in methods.items():
        if variants[0].ceiling or method in LOOKS:
            own[method] = ("#000000", "_") if variants[0].ceiling else LOOKS[method]
        else:
            # Chosen by its name, so that a plug-in keeps its look unless another in the figure has taken it.
            free = free or list(range(len(OTHER_MARKERS)))
            start = zlib.crc32(method.encode())
            free.remove(index := min(free, key=lambda index: (index - start) % len(OTHER_MARKERS)))
            own[method] = OTHER_COLOURS[index], OTHER_MARKERS[index]
    spare = cycle([colour for colour in OTHER_COLOURS if colour not in {taken for taken, _ in own.values()}])
    found: dict[Row, dict[str, Any]] = {}
    for method, (first, *others) in methods.items():
        found[first] = dict(zip(("color", "marker"), own[method], strict=True))
        for index, (row, dashes) in enumerate(zip(others, cycle(DASHES))):
            found[row] = found[first] | {"color": next(spare), "linestyle": dashes}
            found[row] |= {"markerfacecolor": "white"} if index % 2 == 0 else {}
    return found
