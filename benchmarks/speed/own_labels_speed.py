"""Time and memory of `aggregate`, `inspect` and `fit` as labels grow: `python benchmarks/speed/own_labels_speed.py`.

Each command reads a simulated crowd from a CSV file, in a process of its own. It needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

LABELS_PER_ITEM, ANNOTATORS, FEATURES = 5, 3000, 64
MOST_FITTED_CLASSES = 100
"""With more, `fit` alone would take longer than all the rest."""


def simulate(labels: int, classes: int, file: Path) -> None:
    """Write the labels to `file`, and the features to a `.npy` file beside it."""
    rng, items = np.random.default_rng(0), labels // LABELS_PER_ITEM
    # Steps that add up to less than a full circle never reach the same annotator twice.
    steps = rng.integers(1, ANNOTATORS // LABELS_PER_ITEM, (items, LABELS_PER_ITEM)).cumsum(axis=1)
    people = ((rng.integers(ANNOTATORS, size=(items, 1)) + steps) % ANNOTATORS).ravel()
    item = np.arange(items).repeat(LABELS_PER_ITEM)
    right = rng.random(len(item)) < rng.uniform(0.3, 0.9, ANNOTATORS)[people]
    truth = rng.integers(classes, size=items)
    given = np.where(right, truth[item], rng.integers(classes, size=len(item)))
    pd.DataFrame({"item": item, "annotator": people, "label": given}).to_csv(file, index=False)
    features = rng.normal(size=(classes, FEATURES))[truth] / 2 + rng.normal(size=(items, FEATURES))
    np.save(file.with_suffix(".npy"), features.astype(np.float32))


def cost(*arguments: object) -> str:
    """Processor seconds and peak memory."""
    command = [sys.executable, "-m", "crowdbench", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) not in (0, 2):
        raise SystemExit(f"{' '.join(command)} failed.")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{'refused in ' * (code == 2)}{usage.ru_utime + usage.ru_stime:.1f} s, {megabytes:,.0f} MB"


def commands(file: Path, aggregators: list[str]) -> dict[str, list[object]]:
    """The arguments that follow each command."""
    features, model = file.with_suffix(".npy"), file.with_suffix(".safetensors")
    return {
        "aggregate": [file],
        "inspect --out": [file.with_suffix(""), file],
        "fit": ["--annotations", file, "--inputs", features, "--out", model],
    } | {f"aggregate --method {name}": [file] for name in aggregators}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aggregators", nargs="*", help="to time as well")
    parser.add_argument("--labels", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--classes", type=int, nargs="+", default=[10, 100, 1000])
    arguments = parser.parse_args()
    print(f"| command | classes | {' | '.join(f'{size:,} labels' for size in arguments.labels)} |")
    print("| --- | --: |" + " --: |" * len(arguments.labels))
    with tempfile.TemporaryDirectory() as folder:
        for classes in arguments.classes:
            files = [Path(folder, f"{classes}-{size}.csv") for size in arguments.labels]
            # In another process, since a command's peak memory starts at this one's.
            with ProcessPoolExecutor(1) as pool:
                list(pool.map(simulate, arguments.labels, [classes] * len(files), files))
            columns = [commands(file, arguments.aggregators) for file in files]
            for command in columns[0]:
                if command == "fit" and classes > MOST_FITTED_CLASSES:
                    continue
                cells = (cost(*command.split(), *column[command]) for column in columns)
                print(f"| `{command}` | {classes:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
