"""The report: one self-contained HTML page, with each figure beside it as PDF and PNG."""

import base64
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from crowdbench import __version__
from crowdbench.benchmark.report.compare.boards import Board
from crowdbench.benchmark.report.compare.collection import Collection, collect, seldom_collecting
from crowdbench.benchmark.report.compare.entrants import make_roster, parse_tag
from crowdbench.benchmark.report.compare.scores import ACCURACY, TEST_SCORES, Score, logged_scores
from crowdbench.benchmark.report.compare.standings import Standings
from crowdbench.benchmark.report.figures import plots
from crowdbench.benchmark.report.figures.confusions import confusion_figure
from crowdbench.benchmark.report.figures.leaderboard_plots import leaderboard_figures
from crowdbench.benchmark.report.figures.style import Drawing, save
from crowdbench.benchmark.report.figures.workloads import workload_figure
from crowdbench.benchmark.report.references import HEADER, bibliography
from crowdbench.benchmark.report.tables.cells import Options
from crowdbench.benchmark.report.tables.layout import Table
from crowdbench.benchmark.report.tables.leaderboard_table import leaderboard_table
from crowdbench.benchmark.report.tables.score_table import score_table, score_tables
from crowdbench.benchmark.report.tables.views_table import views_table
from crowdbench.benchmark.report.text import tables_of
from crowdbench.core.settings.suites import STANDARD
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.outputs import Output
from crowdbench.core.util.templates import render_page
from crowdbench.core.util.wording import split_commas

MOST_LOGGED = 12

log = logging.getLogger(__name__)


@dataclass
class Part:
    """Tables and figures under one heading, which a reader can fold away."""

    heading: str
    tables: list[Table] = field(default_factory=list)
    drawings: list[Drawing] = field(default_factory=list)
    folded: bool = False


@seldom_collecting()
def write_report(
    results: str | Path,
    out: str | Path,
    *,
    methods: Sequence[str] | None = (),
    datasets: Sequence[str] | None = (),
    cases: Sequence[str] | None = (),
    focus: str | None = None,
    published: bool = False,
    mark_ties: bool = False,
    versions: str = "newest",
    where: Sequence[str] | None = None,
    force: bool = False,
) -> Path:
    """Write `index.html` and `references.bib` in `out`, and the figures in `out/figures`. Gives the page's path.

    Args:
        results: A folder that runs were written to.
        out: The folder for the report. It is made if need be.
        methods, datasets, cases, focus, published, mark_ties, versions, where: As in `make_table`.
        force: Replace a page or figure that was edited, or that crowdbench did not write.

    Raises:
        InputError: If the folder holds no results, the focus is not among them, or the report would
            replace such a file without `force`.
    """
    out = Path(out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and a report is a folder. Give --out a folder.")
    # A report may lie in the results folder, whose runs have other names. An entry is one file, of any name.
    reads = [results] if Path(results).is_file() else []
    index = Output("--out", out / "index.html", "a report", reads, force)
    index.check()
    collection = collect(results, methods, datasets, cases, None, versions, where, with_reference=True)
    options = Options(focus=collection.focus(focus), published=published, mark_ties=mark_ties)
    marked = focus and options.focus

    sections = _leaderboards(collection, marked, versions)
    for board in collection.suite + collection.main + collection.sweeps:
        title = board.title + ", without a test set" * (board.score is not ACCURACY)
        sections.append((title, _parts(replace(board, marked=marked), options, bool(split_commas(methods)))))
    runs = collection.runs
    sections.append(("Annotations per annotator", [Part("", drawings=[workload_figure(runs["result"])])]))
    drawings = [drawing for _, parts in sections for part in parts for drawing in part.drawings]
    files = dict(zip(map(id, drawings), save(drawings, out / "figures", force), strict=True))

    filters = {
        "inline": lambda drawing: base64.b64encode(drawing.png).decode(),
        "file": lambda drawing: f"figures/{files[id(drawing)][0].stem}",
    }
    counts = {name: runs[name].sum() for name in ("finished", "failed")}
    page = render_page(__package__, filters, sections=sections, version=__version__, **counts)
    with index.write() as file:
        file.write(page.encode())
    _write_references(bibliography(runs["result"]), out / "references.bib", force)
    return index.path


def _write_references(text: str, path: Path, force: bool) -> None:
    """A paper's folder often has a bibliography, which even `force` spares: the report is of use without ours."""
    force = force and path.is_file() and path.read_bytes().startswith(HEADER.encode())
    try:
        with Output("--out", path, "a bibliography", force=force).write() as file:
            file.write(text.encode())
    except InputError:
        log.warning("%s is left alone, so this report has no bibliography of its own.", path)


def _leaderboards(collection: Collection, focus: str | None, versions: str) -> list[tuple[str, list[Part]]]:
    """One for each track that has runs, the standard suite's first."""
    sections, reference = [], list(collection.runs.query("reference")["result"])
    tags = sorted(collection.tracks, key=lambda tag: not tag.startswith(f"{STANDARD}/"))
    for suite, track in filter(None, map(parse_tag, tags)):
        roster = make_roster(suite, track, collection.copies, reference, versions)
        # Where the user's runs cover only some data sets, they are ranked on those.
        runs = roster.runs if roster.runs["reference"].all() else roster.runs.query("not reference")
        datasets = [name for name in suite.datasets if name in set(runs["dataset"])]
        standings = Standings(roster, datasets, focus_method=focus)
        parts = [Part("", [leaderboard_table(standings)], leaderboard_figures(standings))]
        if standings.baseline and len(standings.complete) > 1:
            parts.append(Part("By kind of crowd", [views_table(standings)]))
        sections.append((standings.title, parts))
    return sections


def _parts(board: Board, options: Options, all_together: bool) -> list[Part]:
    main, wider = ([score_table(board, options)], []) if all_together else score_tables([board], options)
    recorded = {name for curves in board.runs["curves"] for name in curves if board.score is ACCURACY}
    others = [score for score in TEST_SCORES.values() if score is not ACCURACY and score.curve in recorded]
    logged = list(logged_scores(board.runs).values())
    columns = [] if board.axis or board.suite else board.columns

    def scored(scores: list[Score]) -> list[Table]:
        ties = options.mark_ties
        return [
            score_table(board, replace(options, score=s, mark_ties=ties and bool(s.sign))) for s in scores
        ]

    def drawn(draw: Callable[..., Drawing | None], *details: object) -> list[Drawing]:
        return [drawing for column in columns if (drawing := draw(board, column, *details))]

    curves = [drawing for score in logged[:MOST_LOGGED] for drawing in drawn(plots.curve_figure, score)]
    parts = [
        Part("", main, [sweep] if board.axis and (sweep := plots.sweep_figure(board)) else []),
        Part("With the methods that lack most columns", wider, folded=True),
        Part("Paired differences", tables_of(board, "paired", options), folded=not board.axis),
        Part("Change of the lead along the sweep", tables_of(board, "trend", options)),
        Part("Mean rank and cost", tables_of(board, "ranks", options)),
        Part("Macro-F1, log loss and calibration error", scored(others), folded=True),
        Part("Recovery of annotator accuracy", tables_of(board, "recovery", options), folded=True),
        Part("Learning curves", drawings=drawn(plots.curve_figure, board.score)),
        Part("Logged curves", scored(logged), curves, folded=True),
        Part("True and estimated confusion matrices", drawings=drawn(confusion_figure), folded=True),
        Part("Score against cost", drawings=drawn(plots.cost_figure)),
        Part("Purity of the meta sets", drawings=drawn(plots.curve_figure, plots.PURITY)),
    ]
    return [part for part in parts if part.tables or part.drawings]
