"""index.html. The browser draws its plots, so that they fit any screen and any script's letters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crowdbench import __version__
from crowdbench.core.util.templates import render_page
from crowdbench.core.util.wording import counted
from crowdbench.userdata.review import plots
from crowdbench.userdata.review.agreement import coincidences, disagreement
from crowdbench.userdata.review.annotators import ENOUGH_LABELS
from crowdbench.userdata.review.findings import findings
from crowdbench.userdata.review.inspection import Inspection
from crowdbench.userdata.review.names import percent, shown


def review_page(
    title: str, inspection: Inspection, items: pd.DataFrame, names: Sequence[str], notices: Sequence[str]
) -> bytes:
    """`names` stand for the annotators' ids, and `notices` are what the readers said about the files."""
    crowd, found, annotations = inspection.crowd, inspection.found, inspection.crowd.annotations
    pairs, sizes, workloads = (
        coincidences(annotations),
        annotations.labels_per_item(),
        annotations.workloads(),
    )
    for name, alias in sorted(zip(crowd.annotator_ids, names, strict=True), key=lambda pair: -len(pair[0])):
        if name != alias:
            notices = [notice.replace(name, alias) for notice in notices]
    flagged = pd.Index(crowd.annotator_ids).isin(found["likely_spammers"])
    agreement, accuracy = inspection.agreement, inspection.accuracy
    # An audit is too small to judge each of many annotators, whose agreement is then shown as well.
    show_agreement = accuracy is None or len(accuracy.ranked()) < len(agreement.ranked())
    page = render_page(
        "crowdbench.userdata.review",
        {"counted": counted, "percent": percent, "shown": shown, "axis_end": plots.axis_end},
        title=title,
        found=found,
        notices=notices,
        findings=findings(inspection, items, pairs, names),
        acceptance=found["acceptance"] and plots.acceptance_intervals(found["acceptance"]),
        proportions=found["class_proportions"] and plots.proportion_intervals(found["class_proportions"]),
        outcomes=plots.vote_outcomes(items, int(((sizes > 1) & (disagreement(annotations) == 0)).sum())),
        doubtful=plots.doubtful_items(items, crowd),
        accuracies=accuracy and plots.annotator_intervals(accuracy, names, flagged),
        agreements=show_agreement and plots.annotator_intervals(agreement, names, flagged),
        unranked=found["annotators"] - len(agreement.ranked()),
        enough=ENOUGH_LABELS,
        rates=plots.rate_histogram(agreement),
        recalls=plots.recall_map(agreement, names, crowd.class_names),
        kappas=plots.pair_map(inspection, names),
        renamed=tuple(names) != crowd.annotator_ids,
        confused=plots.confused_pairs(pairs, crowd.class_names),
        confusions=plots.confusion_map(pairs, crowd.class_names, found["class_order"]),
        balance=plots.largest(crowd.class_names, np.array([row["labels"] for row in found["class_balance"]])),
        per_item=plots.size_histogram(sizes),
        per_annotator=plots.size_histogram(workloads),
        busiest=plots.largest(names, workloads),
        version=__version__,
    )
    # A file's name need not be valid Unicode.
    return page.encode(errors="replace")
