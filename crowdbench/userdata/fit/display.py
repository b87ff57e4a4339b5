"""What a fit found, laid out for a terminal."""

from collections.abc import Iterable, Sequence

import pandas as pd
from rich.console import Console
from rich.table import Column, Table

from crowdbench.core.util.wording import printable
from crowdbench.userdata.fit.estimator import CrowdClassifier
from crowdbench.userdata.fit.scores import TRUTH


def print_fit(model: CrowdClassifier, *, stderr: bool = False) -> None:
    """The choice and the cross-validated scores, where there are any."""
    # Classes come from users' files, so nothing in them may be taken for markup.
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)

    def safe(text: str) -> str:
        return printable(text).encode(console.encoding, "backslashreplace").decode(console.encoding)

    def section(text: str, columns: Sequence[Column], rows: Iterable[Iterable[str]]) -> None:
        table = Table(*columns, box=None)
        for row in rows:
            table.add_row(*map(safe, row))
        console.print(safe(text), "", table, "", sep="\n")

    if (candidates := model.candidates_) is not None:
        section(
            f"{model.reason_} The methods are in the leaderboard's order.",
            [_words("method"), _figures("agreement"), _words("outcome")],
            zip(candidates.index, map(_percent, candidates["agreement"]), candidates["outcome"], strict=True),
        )
    if (scores := model.scores_) is not None:
        titles = {"score": model.method_, "commonest_class": "commonest class"}
        section(
            "Cross-validated scores, beside always answering the commonest class. Against the crowd they are "
            "agreement, not accuracy: a right answer counts as wrong wherever the crowd is."
            + (" Against the true labels they are accuracy." if TRUTH in scores.index else ""),
            [_words(""), *(_figures(f"{count:,} {name}") for name, count in scores["count"].items())],
            (
                [titles.get(name) or name.replace("_", " of ", 1), *map(_percent, scores[name])]
                for name in scores.columns.drop("count")
            ),
        )
        if (scores["score"] <= scores["commonest_class"]).all():
            console.print("The model does no better than always answering the commonest class.")


def _words(title: str) -> Column:
    return Column(title, overflow="fold")


def _figures(title: str) -> Column:
    return Column(title, justify="right")


def _percent(share: float) -> str:
    return "-" if pd.isna(share) else f"{share:.1%}"
