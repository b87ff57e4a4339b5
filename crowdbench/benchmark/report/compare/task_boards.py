"""Boards for the suite's runs: one for each track, with a column for each task."""

from collections.abc import Iterable
from dataclasses import replace

from crowdbench.benchmark.report.compare.boards import (
    Board,
    Column,
    distinct,
    group_by,
    main_boards,
    make_board,
)
from crowdbench.benchmark.report.compare.entrants import track_of
from crowdbench.benchmark.report.compare.scores import ACCURACY
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.suite_rules import breach, task_and_track
from crowdbench.core.settings.suites import TRACKS, load_suite


def split_boards(results: Iterable[Result]) -> tuple[list[Board], list[Board]]:
    """The main boards, and the suite's. A run that is off protocol never shares a board with the suite's."""
    suite = load_suite()
    places = group_by(
        distinct(results), lambda run: None if breach(suite, run.spec) else task_and_track(suite, run.spec)
    )
    main = main_boards(places.get(None, ()))
    for board in main:
        if track_of(suite, board.columns[0].spec.tag):
            board.title += ", off protocol"
    tracks = []
    for track in TRACKS:
        columns = [
            Column(runs, runs[0].spec.display.dataset_title, "sparse" if task.sparse else "all labels")
            for task in suite.tasks
            if (runs := places.get((task, track)))
        ]
        if columns:
            tracks.append(replace(make_board(f"Tasks of {suite.tag(track)}", ACCURACY, columns), suite=True))
    return main, tracks
