"""index.html. The browser draws its plots, so that they fit any screen and any script's letters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crowdbench import __version__
from crowdbench.core.util.templates import render_page
from crowdbench.core.util.wording import counted, printable
from crowdbench.userdata.review import plots
from crowdbench.userdata.review.accuracy import ENOUGH_LABELS
from crowdbench.userdata.review.agreement import coincidences, disagreement
from crowdbench.userdata.review.findings import findings, percent, shortened
from crowdbench.userdata.review.inspection import Inspection, ranked_annotators, shortcuts


def review_page(
    title: str, inspection: Inspection, items: pd.DataFrame, warnings: Sequence[str], notices: Sequence[str]
) -> bytes:
    """`warnings` cast doubt on the findings, and stand before them. `notices` are all that else was said."""
    crowd, found, annotations = inspection.crowd, inspection.found, inspection.crowd.annotations
    pairs, ranked = coincidences(annotations), ranked_annotators(found)
    sizes, workloads = annotations.labels_per_item(), annotations.workloads()
    page = render_page(
        "crowdbench.userdata.review",
        {"counted": counted, "percent": percent, "printable": printable, "shortened": shortened},
        title=title,
        found=found,
        warnings=warnings,
        notices=[*notices, *shortcuts(found)],
        findings=findings(inspection, items, pairs),
        outcomes=plots.vote_outcomes(items, int(((sizes > 1) & (disagreement(annotations) == 0)).sum())),
        doubtful=plots.doubtful_items(items, crowd),
        per_item=plots.size_histogram(sizes),
        per_annotator=plots.size_histogram(workloads),
        busiest=plots.largest(crowd.annotator_ids, workloads),
        intervals=plots.interval_rows(ranked),
        ranked=len(ranked),
        accuracies=plots.accuracy_histogram(ranked),
        enough=ENOUGH_LABELS,
        balance=plots.largest(crowd.class_names, np.array([row["labels"] for row in found["class_balance"]])),
        confused=plots.confused_pairs(pairs, crowd.class_names),
        grid=plots.confusion_grid(pairs, crowd.class_names, found["class_order"]),
        version=__version__,
    )
    # A file's name need not be valid Unicode.
    return page.encode(errors="replace")
