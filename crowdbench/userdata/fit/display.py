"""What a fit found, laid out for a terminal."""

import pandas as pd

from crowdbench.core.util.terminal import Printer
from crowdbench.userdata.fit.estimator import CrowdClassifier
from crowdbench.userdata.fit.scores import AUDIT, TRUTH, VOTE

MOST_CLASSES = 20


def print_fit(model: CrowdClassifier, *, stderr: bool = False) -> None:
    """The choice and the cross-validated scores, where there are any."""
    printer = Printer(stderr=stderr)
    if (candidates := model.candidates_) is not None:
        printer.line(f"{model.reason_}")
        printer.line()
        rows = zip(
            candidates.index, map(_percent, candidates["agreement"]), candidates["outcome"], strict=True
        )
        printer.table(["method", "agreement", "outcome"], rows, right=[1])
        printer.line()
    if (scores := model.scores_) is not None:
        _print_scores(printer, model.method_, scores)
        _print_classes(printer, [*map(str, model.classes_)], scores)
    for remark in model.remarks_:
        printer.line()
        printer.line(remark)


def _print_scores(printer: Printer, method: str, scores: pd.DataFrame) -> None:
    printer.line(
        f"Cross-validated scores of {method}. Against the crowd they are agreement, not accuracy: a right answer "
        "counts as wrong wherever the crowd is."
        + (" Against true labels they are accuracy." if {TRUTH, AUDIT} & {*scores.index} else "")
    )
    printer.line()
    rows = (
        [f"{row['count']:,.0f} {name}", *map(_percent, row[["score", "commonest_class", "mean_recall"]])]
        for name, row in scores.iterrows()
    )
    printer.table(["against", "score", "commonest class", "mean recall"], rows, right=[1, 2, 3])


def _print_classes(printer: Printer, classes: list[str], scores: pd.DataFrame) -> None:
    """Against the votes, and against the true labels that are surest to be a random sample."""
    kinds = [name for name in (VOTE, AUDIT if AUDIT in scores.index else TRUTH) if name in scores.index]
    printer.line()
    if len(classes) > MOST_CLASSES:
        printer.line(f"The {MOST_CLASSES} of the {len(classes):,} classes with the lowest recall:")
        recall = pd.Series({name: scores[f"recall_{name}"][kinds[0]] for name in classes})
        classes = recall.nsmallest(MOST_CLASSES).index.tolist()
    cells = [(kind, measure) for kind in kinds for measure in ("precision", "recall")]
    printer.table(
        ["class", *(f"{measure} ({kind})" for kind, measure in cells)],
        (
            [name, *(_percent(scores[f"{measure}_{name}"][kind]) for kind, measure in cells)]
            for name in classes
        ),
        right=range(1, len(cells) + 1),
    )


def _percent(share: float) -> str:
    return "-" if pd.isna(share) else f"{share:.1%}"
