"""The table and the figure that end a sweep."""

import logging
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from crowdbench.benchmark.report.compare.frame import tabulate
from crowdbench.benchmark.report.compare.sweep_boards import sweep_boards
from crowdbench.benchmark.report.figures.plots import sweep_figure
from crowdbench.benchmark.report.figures.style import save
from crowdbench.benchmark.report.tables.cells import Options
from crowdbench.benchmark.report.tables.score_table import score_table
from crowdbench.benchmark.report.text import print_text, write_tables
from crowdbench.benchmark.store.records import Result, Sweep
from crowdbench.benchmark.store.results import merge_results
from crowdbench.core.util.errors import InputError

log = logging.getLogger(__name__)


def show_sweep(sweep: Sweep, results: Sequence[Result], folder: Path, force: bool = False) -> list[Path]:
    """Print a table and write a figure, as PDF and PNG, for each data set and case. Gives the paths."""
    boards = sweep_boards([sweep], tabulate(merge_results(results)))
    if not boards:
        log.warning("No run of the sweep of %s has a result, so there is nothing to show.", sweep.axis)
        return []
    print_text(write_tables([score_table(board, Options()) for board in boards], "terminal", Console()))
    drawings = [drawing for board in boards if (drawing := sweep_figure(board))]
    try:
        saved = save(drawings, folder, force, "trains the finished runs again")
    except InputError as error:
        log.warning("No figure was written. %s", error)
        return []
    return [path for pair in saved for path in pair]
