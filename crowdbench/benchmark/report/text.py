"""Tables of stored results, as text."""

import logging
from collections.abc import Sequence
from typing import Any

from rich.console import Console

from crowdbench.benchmark.report.compare.boards import Board
from crowdbench.benchmark.report.compare.collection import (
    Collection,
    Results,
    collect,
    seldom_collecting,
)
from crowdbench.benchmark.report.compare.published import published_scores
from crowdbench.benchmark.report.compare.scores import ACCURACY, METRICS, TEST_SCORES, logged_scores
from crowdbench.benchmark.report.formats.as_csv import as_csv
from crowdbench.benchmark.report.formats.as_latex import as_latex, as_tabular
from crowdbench.benchmark.report.formats.as_markdown import as_markdown
from crowdbench.benchmark.report.formats.as_terminal import as_terminal
from crowdbench.benchmark.report.tables.cells import Options
from crowdbench.benchmark.report.tables.layout import Table
from crowdbench.benchmark.report.tables.paired_table import paired_tables, trend_tables
from crowdbench.benchmark.report.tables.rank_table import rank_table
from crowdbench.benchmark.report.tables.recovery_table import recovery_tables
from crowdbench.benchmark.report.tables.score_table import logging_rows, score_table, score_tables
from crowdbench.core.util.errors import InputError, match_name
from crowdbench.core.util.wording import printable, split_commas

FORMATS = ("terminal", "markdown", "latex", "tabular", "csv")
SHOWS = {
    "scores": "These results have only sweeps, and sweeps were left out.",
    "paired": "Paired differences need the focus and another method. Name the focus with --focus.",
    "trend": "A trend needs a sweep of two or more values, with the focus and another method in it.",
    "ranks": "Ranks need a main table with a method in it.",
    "recovery": "No run here has estimates of annotator accuracy on a simulated crowd.",
}
"""Each kind of table, with what to say when the results give none."""

PLAIN_WIDTH = 120
ASCII = {"±": "+/-", "≠": "!=", "≥": ">=", **dict(zip("↑↓─–×≈†‡", "+---x~!^", strict=True))}

log = logging.getLogger(__name__)


@seldom_collecting()
def make_table(
    results: Results,
    *,
    format: str = "terminal",
    show: str = "scores",
    score: str = "accuracy",
    rows: Sequence[str] | None = (),
    methods: Sequence[str] | None = (),
    datasets: Sequence[str] | None = (),
    cases: Sequence[str] | None = (),
    focus: str | None = None,
    published: bool = False,
    mark_ties: bool = False,
    sweeps: bool | None = None,
    axis: str | None = None,
    tag: str | None = None,
    versions: str = "newest",
    where: Sequence[str] | None = None,
    console: Console | None = None,
) -> str:
    """The tables of a results folder, or of results in hand, as text.

    Args:
        results: A folder that runs were written to, or a sequence of results.
        format: `terminal`, `markdown`, `latex`, `tabular` (LaTeX without float or caption) or `csv`.
        show: `scores`; `paired` differences of the focus; their `trend` along a sweep; mean `ranks`
            with cost; or the `recovery` of annotator accuracy.
        score: `accuracy`, `macro-f1`, `log-loss`, `calibration-error` or `log/NAME`. Runs without a test
            set are scored by agreement with held-out crowd labels.
        rows: Any of `best`, `last` and `selected`. By default, all that the runs have.
        methods: Show only these; `paper` stands for the paper's seven. Bold, M.I., ranks and
            corrected tests are then among them alone.
        datasets: Show only these.
        cases: Show only these; a real crowd's is `real`.
        focus: The method in the M.I. rows and the paired differences. By default, the paper's own.
        published: Put the CCC paper's accuracies beside ours.
        mark_ties: Mark the scores that are not significantly different from the top one.
        sweeps: Show a folder's sweeps after its main tables. By default the terminal's format only names
            them, and the other formats show them.
        axis: Show only the sweeps of this axis, and no main table.
        tag: Show only the runs with this tag, such as `tuned`; `none` stands for the untagged.
            A track of a suite, such as `real-1/default`, brings its reference entries along.
        versions: `newest` shows only each method's newest version, and `all` every one.
        where: Conditions such as `ccc.groups=5,10`, which show only the variants with those values.
        console: The rich console that will show the text. A terminal's gets its width and real bold.

    Raises:
        InputError: If an option is unknown, or there is nothing to show.
    """
    format = match_name(format, FORMATS, "format")
    show = match_name(show, SHOWS, "kind of table")
    collection = collect(results, methods, datasets, cases, tag, versions, where)
    scores = TEST_SCORES | logged_scores(collection.runs)
    chosen = scores.get(score) or scores[match_name(score, scores, "score")]
    if not chosen.sign and (mark_ties or show == "ranks"):
        raise InputError(f"{chosen.name} is neither better high nor low, so it has no ranks or ties.")
    metrics = tuple(dict.fromkeys(match_name(name, METRICS, "row") for name in split_commas(rows)))
    if published and (show != "scores" or chosen is not ACCURACY):
        raise InputError("The paper gives only accuracies, so --published goes with the table of accuracy.")
    if mark_ties and show != "scores":
        raise InputError("--mark-ties goes with --show scores.")
    if axis is not None and sweeps is False:
        raise InputError("--axis shows a sweep, and --no-sweeps leaves it out. Give one of them.")

    options = Options(chosen, metrics, collection.focus(focus), published, mark_ties)
    boards, unshown = _boards(collection, format, show, sweeps, axis, bool(tag) or not chosen.sign)
    if not chosen.sign:
        boards = [board for board in boards if logging_rows(board, chosen)]
    elif chosen is not ACCURACY and boards and not any(board.score is ACCURACY for board in boards):
        raise InputError(f"These runs have no test set, so they have no {chosen.name}.")
    if published and not any(
        published_scores(c.spec, "best") for b in boards if not b.axis for c in b.columns
    ):
        log.warning("The paper has no numbers for these data sets and cases.")
    if show == "scores" and format != "csv" and chosen.sign and not split_commas(methods):
        tables, wider = score_tables([board for board in boards if not board.axis], options)
        tables += wider + [score_table(board, options) for board in boards if board.axis]
    else:
        tables = [table for board in boards for table in tables_of(board, show, options)]
    if not tables:
        raise InputError(" ".join([SHOWS[show], *unshown]))
    if format == "terminal":
        tables[-1].hints += unshown
    for hint in collection.hints.values() if format == "csv" else ():
        log.warning("%s", printable(hint))
    return write_tables(tables, format, console)


def _boards(
    collection: Collection, format: str, show: str, sweeps: bool | None, axis: str | None, with_suite: bool
) -> tuple[list[Board], list[str]]:
    """The boards to show, and where to find the others. A CSV is for programs, and so has them all."""
    if axis is not None:
        return collection.sweeps_of(axis), []
    boards, unshown = list(collection.main), []
    if format == "csv" or with_suite or not boards:
        boards += collection.suite
    elif tags := [f"`--tag {tag}`" for tag in collection.tracks]:
        unshown.append(
            f"Not shown: the runs of the suites. See `crowdbench leaderboard`, or by task {' and '.join(tags)}."
        )
    if sweeps or (sweeps is None and (format != "terminal" or show == "trend" or not boards)):
        boards += collection.sweeps
    elif sweeps is None and (axes := dict.fromkeys(board.axis for board in collection.sweeps)):
        unshown.append(
            f"Not shown: the sweeps of {', '.join(axes)}. See `--axis` for one, or `--sweeps` for all."
        )
    return boards, unshown


def print_table(results: Results, **options: Any) -> None:
    print_text(make_table(results, console=Console(), **options))


def print_text(text: str) -> None:
    """Write to standard output, in plain characters if its encoding lacks ours."""
    encoding = Console().encoding
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        text = text.translate(str.maketrans(ASCII)).encode(encoding, "backslashreplace").decode(encoding)
    print(text, end="", flush=True)


def tables_of(board: Board, show: str, options: Options) -> list[Table]:
    if show == "ranks":
        return [rank_table(board, options.on(board))] if board.ranked and not board.axis else []
    kinds = {"paired": paired_tables, "trend": trend_tables, "recovery": recovery_tables}
    return kinds[show](board, options.on(board)) if show in kinds else [score_table(board, options)]


def write_tables(tables: Sequence[Table], format: str, console: Console | None = None) -> str:
    if format == "terminal" and console and console.is_terminal:
        return as_terminal(tables, console.width, console.color_system not in (None, "windows"))
    if format == "terminal":
        return as_terminal(tables, PLAIN_WIDTH, styled=False)
    if format == "csv" and not any(table.records for table in tables):
        raise InputError("These runs have none of the numbers asked for.")
    return {"markdown": as_markdown, "latex": as_latex, "tabular": as_tabular, "csv": as_csv}[format](tables)
