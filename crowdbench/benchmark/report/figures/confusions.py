"""A simulated crowd's true confusions, above each method's estimates of them."""

from collections import Counter

import numpy as np
from matplotlib.figure import Figure

from crowdbench.benchmark.report.compare.boards import Board, Column
from crowdbench.benchmark.report.figures import plots, style


def confusion_figure(board: Board, column: Column) -> style.Drawing | None:
    """For the one crowd on which most methods have estimates; None if no method has any."""
    found = [
        (seed, row, confusions)
        for row in board.rows
        for seed in column.seeds_of(row)
        if (confusions := seed.runs[0].confusions)
    ]
    if not found:
        return None
    ((crowd, _),) = Counter(seed.crowd for seed, _, _ in found).most_common(1)
    found = [one for one in found if one[0].crowd == crowd]
    seed, _, first = found[0]
    matrices = [[group.true() for group in first.groups]]
    matrices += [[group.estimated() for group in own.groups] for _, _, own in found]
    # All in one plot, since a plot for each matrix would take seconds to lay out.
    classes, down, across = len(first.class_names), len(matrices), len(first.groups)
    with style.house_style():
        side = min(0.8, (style.PAGE_INCHES - 1.3) / across)
        size = max(style.COLUMN_INCHES, 1.3 + side * across), 0.75 + side * down
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.subplots()
        for row, own in enumerate(matrices):
            for index, matrix in enumerate(own):
                place = index - 0.46, index + 0.46, row + 0.46, row - 0.46
                image = axes.imshow(
                    np.ma.masked_invalid(matrix),
                    cmap="viridis",
                    vmin=0,
                    vmax=1,
                    extent=place,
                    interpolation="nearest",
                )
        axes.set(xlim=(-0.5, across - 0.5), ylim=(down - 0.5, -0.5))
        axes.set_yticks(range(down), ["True", *(style.wrap(row.name, 16, 2) for _, row, _ in found)])
        axes.set_xticks(
            range(across), [style.wrap(group.description, 11, 3) for group in first.groups], size=7
        )
        axes.xaxis.tick_top()
        axes.tick_params(length=0)
        axes.grid(False)
        axes.spines[:].set_visible(False)
        figure.colorbar(image, location="bottom", fraction=0.08 / size[1], aspect=30, pad=0.01)
        caption = (
            f"{plots.title_of(column)}, seed {seed.runs[0].spec.seed}: how each group of annotators answered, and "
            f"each method's estimate of that. A matrix has the {classes} true classes down and the given ones "
            "across. A white row is a class that the group never met."
        )
        return style.finish(figure, plots.name_of("confusions", column), caption)
