"""real-1's tuned track beside the crowd-hpo study, as Markdown: `python benchmarks/suite_tables.py`."""

from pathlib import Path

import pandas as pd

from crowdbench.benchmark.report.compare.entrants import make_roster
from crowdbench.benchmark.report.compare.standings import Standings
from crowdbench.benchmark.store.results import reference_results
from crowdbench.core.settings.suites import load_suite


def main() -> None:
    theirs = pd.read_csv(Path(__file__).with_name("crowd-hpo.csv"), comment="#", index_col="method")
    roster = make_roster(load_suite("real-1"), "tuned", [], reference_results("real-1", "tuned"))
    ours = Standings(roster, ["music", "labelme"]).means
    rows = [
        [
            row.name,
            *(f"{own[task.replace(' ', '/')]:.1f} / {theirs.loc[row.method, task]:.1f}" for task in theirs),
        ]
        for row, own in ours.iterrows()
        if row.method in theirs.index
    ]
    for row in (["Method", *theirs], [":--", *["--:"] * len(theirs.columns)], *sorted(rows)):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
