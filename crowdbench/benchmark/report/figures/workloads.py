"""Histograms of annotations per annotator: real crowds beside the two simulated schemes."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crowdbench.benchmark.report.compare.boards import paper_order
from crowdbench.benchmark.report.compare.naming import group_by
from crowdbench.benchmark.report.figures import style
from crowdbench.benchmark.store.records import Result
from crowdbench.core.crowds.simulation.simulate import assign
from crowdbench.core.settings.shared import REAL

ITEMS, ANNOTATORS, LABELS_PER_ITEM, BINS = 50_000, 250, 3, 30
SCHEMES = {"Balanced scheme": 0.0, "Beta scheme": 1.0}

# A title, the bins' edges and the annotators in each bin.
Histogram = tuple[str, Sequence[float], Sequence[int]]


def real_histograms(results: Iterable[Result]) -> list[Histogram]:
    """One for each real crowd: whole if any run had it whole, and otherwise as thinned."""
    real = sorted(
        (r for r in results if r.spec.case == REAL and r.crowd), key=lambda r: (paper_order(r.spec), r.id)
    )
    found: list[Histogram] = []
    for runs in group_by(real, lambda run: (run.spec.dataset, run.spec.data_identity)).values():
        run = max(runs, key=lambda run: run.spec.crowd.labels_per_item or math.inf)
        thinned = run.spec.crowd.labels_per_item
        title = run.spec.display.dataset_title + (f", thinned to {thinned} per item" if thinned else "")
        if run.crowd:
            found.append((title, run.crowd.workload_edges, run.crowd.workload_counts))
    return found


def simulated_histograms() -> list[Histogram]:
    workloads = {
        title: np.bincount(
            assign(ITEMS, ANNOTATORS, LABELS_PER_ITEM, imbalance, np.random.default_rng(0)).ravel(),
            minlength=ANNOTATORS,
        )
        for title, imbalance in SCHEMES.items()
    }
    # The schemes share their bins, so that their spreads can be compared by eye.
    edges = np.linspace(0, max(own.max() for own in workloads.values()), BINS + 1)
    return [(title, edges.tolist(), np.histogram(own, edges)[0].tolist()) for title, own in workloads.items()]


@style.house_style()
def workload_figure(results: Iterable[Result]) -> style.Drawing:
    histograms = [*real_histograms(results), *simulated_histograms()]
    across = len(histograms) if len(histograms) <= 5 else 4
    down = math.ceil(len(histograms) / across)
    width = style.COLUMN_INCHES if across == 2 else style.PAGE_INCHES
    figure = Figure(figsize=(width, 0.25 + 1.55 * down), layout="tight")
    for index, (title, edges, counts) in enumerate(histograms):
        axes = figure.add_subplot(down, across, index + 1)
        simulated = index >= len(histograms) - len(SCHEMES)
        axes.stairs(counts, edges, fill=True, color="#888888" if simulated else "#334455")
        axes.set_title(style.wrap(title, 18), y=1)
        axes.set_xlim(0, edges[-1])
        axes.set_ylabel("" if index % across else "Annotators")
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.supxlabel("Annotations per annotator", fontsize=8)
    caption = (
        f"Annotations per annotator, in {BINS} bins of equal width. Each simulated scheme is one draw of "
        f"{ANNOTATORS} annotators who give {ITEMS:,} items {LABELS_PER_ITEM} labels each."
    )
    return style.finish(figure, "annotations per annotator", caption)
