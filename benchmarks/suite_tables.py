"""Two views of the reference entries, as Markdown: `python benchmarks/suite_tables.py kinds|crowd-hpo`."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

import pandas as pd

from crowdbench.benchmark.report.compare.entrants import make_roster
from crowdbench.benchmark.report.compare.scores import ACCURACY
from crowdbench.benchmark.report.compare.standings import Standings, make_standings
from crowdbench.benchmark.store.results import reference_results
from crowdbench.core.settings.suites import SuiteTask, load_suite

SUITE = load_suite("real-1")
DENSE = ("agnews", "mbic", "medical", "weather", "leaves", "income")
"""They have nine labels an item or more."""
UNEQUAL = ("cifar10s", "medical", "weather", "leaves")
"""Among their majority votes, the commonest class has over 2.5 times the items of the rarest."""
KINDS = {
    "Sparse": [task for task in SUITE.tasks if task.sparse],
    "Dense": [SuiteTask(name, sparse=False) for name in DENSE],
    "Unequal classes": [task for task in SUITE.tasks if task.dataset in UNEQUAL],
    "Like classes": [task for task in SUITE.tasks if task.dataset not in UNEQUAL],
}


def standings(track: str, datasets: Sequence[str]) -> Standings:
    return make_standings(make_roster(SUITE, [], reference_results()), track, datasets, ACCURACY, None)


def print_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (["Method", *heads], [":--", *["--:"] * len(heads)], *rows):
        print(f"| {' | '.join(row)} |")


def kinds() -> None:
    board = standings("default", SUITE.datasets)
    assert board.baseline
    base = board.baseline.by_task
    gains = pd.DataFrame(
        {
            place.entrant.row.name: {
                f"{kind} ({len(tasks)} tasks)": fmean(place.by_task[task] - base[task] for task in tasks)
                for kind, tasks in KINDS.items()
            }
            for place in board.places
            if place is not board.baseline
        }
    ).T.round(1)
    cells = gains.map("{:+.1f}".format)
    cells = cells.mask(gains == gains.max(), "**" + cells + "**")
    print_table(list(cells.columns), cells.itertuples())


def crowd_hpo() -> None:
    theirs = pd.read_csv(Path(__file__).with_name("crowd-hpo.csv"), comment="#", index_col="method")
    tasks = {name: SuiteTask(name.split()[0], name.endswith("sparse")) for name in theirs.columns}
    rows = [
        [
            place.entrant.row.name,
            *(f"{place.by_task[task]:.1f} / {theirs.loc[method, name]:.1f}" for name, task in tasks.items()),
        ]
        for place in standings("tuned", ["music", "labelme"]).places
        if (method := place.entrant.row.method) in theirs.index
    ]
    print_table(list(tasks), sorted(rows))


if __name__ == "__main__":
    views = {"kinds": kinds, "crowd-hpo": crowd_hpo}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("view", choices=views)
    views[parser.parse_args().view]()
