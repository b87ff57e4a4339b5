"""The report: one self-contained HTML page, with each figure beside it as PDF and PNG."""

import base64
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import jinja2

from crowdbench import __version__
from crowdbench.benchmark.report.compare.boards import Board
from crowdbench.benchmark.report.compare.collection import Collection, collect, names_in
from crowdbench.benchmark.report.compare.entrants import make_roster
from crowdbench.benchmark.report.compare.scores import ACCURACY, TEST_SCORES, logged_scores
from crowdbench.benchmark.report.compare.tracks import choose_standings
from crowdbench.benchmark.report.figures import plots as figures
from crowdbench.benchmark.report.figures.confusions import confusion_figure
from crowdbench.benchmark.report.figures.leaderboard_plots import leaderboard_figures
from crowdbench.benchmark.report.figures.style import Drawing, save
from crowdbench.benchmark.report.figures.workloads import workload_figure
from crowdbench.benchmark.report.references import HEADER, bibliography
from crowdbench.benchmark.report.tables.cells import Options
from crowdbench.benchmark.report.tables.layout import Table
from crowdbench.benchmark.report.tables.leaderboard_table import leaderboard_table, verdict
from crowdbench.benchmark.report.tables.score_table import score_table, score_tables
from crowdbench.benchmark.report.text import tables_of
from crowdbench.core.settings.suites import TRACKS, load_suite
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import write_atomically
from crowdbench.core.util.outputs import check_output

MOST_LOGGED = 12

log = logging.getLogger(__name__)


@dataclass
class Part:
    """Tables and figures under one heading, which a reader can fold away."""

    heading: str
    tables: list[Table] = field(default_factory=list)
    drawings: list[Drawing] = field(default_factory=list)
    folded: bool = False
    lead: str = ""


def write_report(
    results: str | Path,
    out: str | Path,
    *,
    methods: Sequence[str] = (),
    datasets: Sequence[str] = (),
    cases: Sequence[str] = (),
    focus: str | None = None,
    published: bool = False,
    mark_ties: bool = False,
    versions: str = "newest",
    where: Sequence[str] | None = None,
) -> Path:
    """Write `index.html` and `references.bib` in `out`, and the figures in `out/figures`. Gives the page's path.

    Args:
        results: A folder that runs were written to.
        out: The folder for the report. It is made if need be.
        methods, datasets, cases, focus, published, mark_ties, versions, where: As in `make_table`.

    Raises:
        InputError: If the folder holds no results, the focus is not among them, or the report would
            replace a file that crowdbench did not write.
    """
    out = Path(out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and a report is a folder. Give --out a folder.")
    index = out / "index.html"
    # Before the figures are drawn, so that a folder that cannot be written is found at once.
    check_output("--out", index, ours=_is_report, kind="a crowdbench report")
    collection = collect(results, methods, datasets, cases, None, versions, where, with_reference=True)
    options = Options(focus=collection.focus(focus), published=published, mark_ties=mark_ties)

    sections = _leaderboards(collection, None if focus is None else options.focus, versions) + [
        (
            board.title + ", without a test set" * (board.score is not ACCURACY),
            _parts(board, options, bool(names_in(methods))),
        )
        for board in collection.suite + collection.main + collection.sweeps
    ]
    sections.append(("Annotations per annotator", [Part("", drawings=[workload_figure(collection.results)])]))
    drawings = [drawing for _, parts in sections for part in parts for drawing in part.drawings]
    paths = save(drawings, out / "figures", in_own_folder=index.is_file() and _is_report(index))
    files = dict(zip(map(id, drawings), paths, strict=True))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crowdbench.benchmark.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["inline"] = lambda drawing: base64.b64encode(drawing.png).decode()
    environment.filters["file"] = lambda drawing: f"figures/{files[id(drawing)][0].stem}"
    page = environment.get_template("page.jinja").render(
        sections=sections,
        finished=sum(result.status == "finished" for result in collection.results),
        failed=sum(result.status == "failed" for result in collection.results),
        version=__version__,
    )
    with write_atomically(index) as file:
        file.write(page.encode())
    _write_references(collection, out / "references.bib")
    return index


def _write_references(collection: Collection, path: Path) -> None:
    try:
        check_output(
            "--out",
            path,
            ours=lambda old: old.read_bytes().startswith(HEADER.encode()),
            kind="a crowdbench bibliography",
        )
    except InputError:
        # A paper's folder often has one, and the report is of use without ours.
        log.warning("%s is not ours to replace, so this report has no bibliography.", path)
        return
    with write_atomically(path) as file:
        file.write(bibliography(collection.results).encode())


def _is_report(path: Path) -> bool:
    content = path.read_bytes()
    return b"<title>crowdbench report</title>" in content and b"Written by crowdbench" in content


def _leaderboards(collection: Collection, focus: str | None, versions: str) -> list[tuple[str, list[Part]]]:
    """The ranking that `leaderboard` prints, then the other track's. None without runs of the suite."""
    suite = load_suite()
    roster = make_roster(suite, collection.own, collection.reference, versions)
    if not any(not entrant.row.ceiling for entrant in roster.entrants):
        return []
    present = {run.spec.dataset for entrant in roster.entrants for run in entrant.results}
    datasets = [name for name in suite.datasets if name in present]
    found = choose_standings(roster, None, datasets, ACCURACY, focus)
    for track in TRACKS:
        if all(own.track != track for own in found) and len(roster.complete(track, datasets)) > 1:
            found += choose_standings(roster, track, datasets, ACCURACY, focus)
    return [
        (
            own.title,
            [
                Part("", drawings=leaderboard_figures(own), lead=verdict(own)),
                Part("", [leaderboard_table(own)]),
            ],
        )
        for own in found
    ]


def _drawn(drawings: Iterable[Drawing | None]) -> list[Drawing]:
    return [drawing for drawing in drawings if drawing]


def _parts(board: Board, options: Options, all_together: bool) -> list[Part]:
    main, wider = ([score_table(board, options)], []) if all_together else score_tables([board], options)
    recorded = {name for column in board.columns for result in column.results for name in result.curve}
    others = [
        table
        for score in TEST_SCORES.values()
        if score is not ACCURACY and board.score is ACCURACY and score.curve in recorded
        for table in tables_of(board, "scores", replace(options, score=score))
    ]
    columns = [] if board.axis or board.suite else board.columns
    logged = list(logged_scores([run for column in board.columns for run in column.results]).values())
    curves = (figures.logged_figure(board, c, score) for score in logged[:MOST_LOGGED] for c in board.columns)
    parts = [
        Part("", main, _drawn([figures.sweep_figure(board)] if board.axis else [])),
        Part("With the methods that lack most columns", wider, folded=True),
        Part("Paired differences", tables_of(board, "paired", options), folded=not board.axis),
        Part("Change of the lead along the sweep", tables_of(board, "trend", options)),
        Part("Mean rank and cost", tables_of(board, "ranks", options)),
        Part("Macro-F1, log loss and calibration error", others, folded=True),
        Part("Recovery of annotator accuracy", tables_of(board, "recovery", options), folded=True),
        Part("Learning curves", drawings=_drawn(figures.curve_figure(board, c) for c in columns)),
        Part(
            "Logged curves",
            [score_table(board, replace(options, score=score, mark_ties=False)) for score in logged],
            [] if board.axis else _drawn(curves),
            folded=True,
        ),
        Part(
            "True and estimated confusions",
            drawings=_drawn(confusion_figure(board, c) for c in columns),
            folded=True,
        ),
        Part("Score against cost", drawings=_drawn(figures.cost_figure(board, c) for c in columns)),
        Part("Purity of the meta sets", drawings=_drawn(figures.purity_figure(board, c) for c in columns)),
    ]
    return [part for part in parts if part.tables or part.drawings]
