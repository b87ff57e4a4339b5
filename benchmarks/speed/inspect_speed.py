"""Time and memory of `aggregate` and `inspect` at ten times the labels: `python benchmarks/speed/inspect_speed.py`.

Each command reads a simulated crowd from a CSV file, in a process of its own. It needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

LABELS_PER_ITEM, ANNOTATORS = 5, 3000


def simulate(labels: int, classes: int) -> pd.DataFrame:
    rng, items = np.random.default_rng(0), labels // LABELS_PER_ITEM
    # Steps that add up to less than a full circle never reach the same annotator twice.
    steps = rng.integers(1, ANNOTATORS // LABELS_PER_ITEM, (items, LABELS_PER_ITEM)).cumsum(axis=1)
    people = ((rng.integers(ANNOTATORS, size=(items, 1)) + steps) % ANNOTATORS).ravel()
    item = np.arange(items).repeat(LABELS_PER_ITEM)
    right = rng.random(len(item)) < rng.uniform(0.3, 0.9, ANNOTATORS)[people]
    given = np.where(right, rng.integers(classes, size=items)[item], rng.integers(classes, size=len(item)))
    return pd.DataFrame({"item": item, "annotator": people, "label": given})


def cost(*arguments: object) -> str:
    """Processor seconds and peak memory."""
    command = [sys.executable, "-m", "crowdbench", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) not in (0, 2):
        raise SystemExit(f"{' '.join(command)} failed.")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{'refused in ' * (code == 2)}{usage.ru_utime + usage.ru_stime:.1f} s, {megabytes:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aggregators", nargs="*", help="to time as well")
    parser.add_argument("--labels", type=int, default=100_000, help="of the smaller crowds")
    parser.add_argument("--classes", type=int, nargs="+", default=[10, 1000])
    arguments = parser.parse_args()
    sizes = arguments.labels, 10 * arguments.labels
    print(f"| command | classes | {sizes[0]:,} labels | {sizes[1]:,} labels |\n| --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        commands = {"aggregate": [], "inspect --out": [Path(folder, "review")]}
        commands |= {f"aggregate --method {name}": [] for name in arguments.aggregators}
        for classes in arguments.classes:
            files = [Path(folder, f"{size}.csv") for size in sizes]
            for size, file in zip(sizes, files, strict=True):
                simulate(size, classes).to_csv(file, index=False)
            for command, rest in commands.items():
                cells = (cost(*command.split(), *rest, file) for file in files)
                print(f"| `{command}` | {classes:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
