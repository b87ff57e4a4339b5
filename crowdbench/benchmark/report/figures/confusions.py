"""A simulated crowd's true confusion matrices, above each method's estimates of them."""

import numpy as np
from matplotlib.figure import Figure

from crowdbench.benchmark.report.compare.boards import Board, Column
from crowdbench.benchmark.report.figures import plots, style


@style.house_style()
def confusion_figure(board: Board, column: Column) -> style.Drawing | None:
    """For the one crowd on which most methods have estimates; None if no method has any."""
    runs = board.only(columns=[column]).runs.query("finished")
    runs = runs[np.array([result.confusions is not None for result in runs["result"]], bool)]
    if runs.empty:
        return None
    runs = runs[runs["crowd"] == runs["crowd"].value_counts(sort=False).idxmax()]
    runs = runs.sort_values("row", key=lambda rows: rows.map(board.rows.index))
    first = runs["result"].iloc[0].confusions
    matrices = [[group.true() for group in first.groups]]
    matrices += [[group.estimated() for group in result.confusions.groups] for result in runs["result"]]
    # All in one image, with gaps of NaN, since an image for each matrix would take seconds to draw.
    classes, down, across = len(first.class_names), len(matrices), len(first.groups)
    zoom = -(-20 // classes)
    gaps = [(0, 0), (0, 0), (1, 1), (1, 1)]
    tiles = np.pad(np.array(matrices).repeat(zoom, axis=2).repeat(zoom, axis=3), gaps, constant_values=np.nan)
    names = ["True", *(style.wrap(row.name, 40) for row in runs["row"])]
    margin = 0.2 + 0.06 * max(len(line) for name in names for line in name.split("\n"))
    side = min(0.6, (style.PAGE_INCHES - margin) / across)
    size = max(style.COLUMN_INCHES, margin + side * across), 0.75 + side * down
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    mosaic, extent = np.block([list(row) for row in tiles]), (-0.5, across - 0.5, down - 0.5, -0.5)
    image = axes.imshow(mosaic, aspect="auto", vmin=0, vmax=1, extent=extent, interpolation="none")
    axes.set_yticks(range(down), names)
    axes.set_xticks(range(across), [style.wrap(group.description, 9, 3) for group in first.groups], size=7)
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, location="bottom", fraction=0.08 / size[1], aspect=30, pad=0.01)
    caption = (
        f"{plots.title_of(column)}, seed {runs['seed'].iloc[0]}: how each group of annotators answered, and "
        f"each method's estimate of that. A matrix has the {classes} true classes down and the given ones "
        "across. A white row is a class that the group never met."
    )
    return style.finish(figure, plots.name_of("confusions", column), caption)
