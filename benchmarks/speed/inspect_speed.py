"""Time `inspect` at ten times the labels, on simulated crowds: `python benchmarks/speed/inspect_speed.py`.

It times `inspect_crowd` on a crowd in memory. `--file` adds reading it from a CSV file, and `--review` writing the
review; either makes the run several times as long.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from crowdbench import Annotations, Crowd, inspect_crowd, write_review

LABELS_PER_ITEM, CLASSES, ANNOTATORS = 5, 10, 50_000


def simulate(items: int, annotators: int, on_one_item: int) -> Crowd:
    """`items` with five labels each, and one more item with `on_one_item` labels."""
    rng = np.random.default_rng(0)
    # Steps that add up to less than a full circle never reach the same annotator twice.
    steps = rng.integers(1, annotators // LABELS_PER_ITEM, (items, LABELS_PER_ITEM)).cumsum(axis=1)
    people = ((rng.integers(annotators, size=(items, 1)) + steps) % annotators).ravel()
    people = np.concatenate([people, np.arange(on_one_item)])
    item = np.repeat(np.arange(items + 1), [LABELS_PER_ITEM] * items + [on_one_item])
    right = rng.random(len(item)) < rng.uniform(0.3, 0.9, annotators)[people]
    labels = np.where(
        right, rng.integers(CLASSES, size=items + 1)[item], rng.integers(CLASSES, size=len(item))
    )
    sizes = items + 1, annotators, CLASSES
    return Crowd(Annotations(item, people, labels, *sizes), *(tuple(map(str, range(size))) for size in sizes))


def saved(crowd: Crowd, path: Path) -> Path:
    labels = crowd.annotations
    csv.write_csv(
        pa.table({"item": labels.items, "annotator": labels.annotators, "label": labels.labels}), path
    )
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=int, default=1_000_000, help="of the smaller crowds")
    parser.add_argument("--file", action="store_true", help="read the labels from a file")
    parser.add_argument("--review", action="store_true", help="write the review too")
    arguments = parser.parse_args()
    items = arguments.labels // LABELS_PER_ITEM
    crowds = {
        "1,000 annotators": [(size, 1000, 0) for size in (items, 10 * items)],
        "50,000 annotators": [(size, ANNOTATORS, 0) for size in (items, 10 * items)],
        "all labels on one item": [(0, size, size) for size in (ANNOTATORS // 10, ANNOTATORS)],
    }
    print("| crowd | labels | seconds | ten times the labels, seconds | ratio |")
    print("| --- | --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*sizes: int) -> float:
            crowd = simulate(*sizes)
            source = saved(crowd, Path(folder, "labels.csv")) if arguments.file else crowd
            start = time.perf_counter()
            write_review(source, Path(folder, "review")) if arguments.review else inspect_crowd(source)
            return time.perf_counter() - start

        seconds(20, 10, 0)  # Loading the libraries would otherwise count toward the first crowd.
        for name, (smaller, larger) in crowds.items():
            short, long, labels = (
                seconds(*smaller),
                seconds(*larger),
                smaller[0] * LABELS_PER_ITEM + smaller[2],
            )
            print(f"| {name} | {labels:,} | {short:.1f} | {long:.1f} | {long / short:.1f} |", flush=True)


if __name__ == "__main__":
    main()
