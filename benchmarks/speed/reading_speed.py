"""Time reading labels and features against `pandas.read_csv`: python benchmarks/speed/reading_speed.py

For features, ours is all of `FileDataset`: it also reads the labels, finds the ids, and checks every column for leaks.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from timing import interleave, ratio

from crowdbench import FileDataset, read_crowd


def tables(rows: int, columns: int) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Each kind of table, with the keywords that write it and that pandas needs to read it."""
    rng = np.random.default_rng(0)
    values = pd.DataFrame(rng.normal(size=(rows, columns)).round(5)).add_prefix("f")
    yield "decimals", values, {}
    yield "counts", pd.DataFrame(rng.poisson(0.3, size=(rows, columns))).add_prefix("f"), {}
    yield "a tenth missing", values.mask(rng.random(values.shape) < 0.1), {}
    yield "decimal commas", values, {"sep": ";", "decimal": ","}


def compare(name: str, ours: Callable[[], object], theirs: Callable[[], object], rounds: int) -> None:
    seconds = interleave({"ours": ours, "pandas": theirs}, rounds)
    print(
        f"{name:16} {median(seconds['ours']):5.2f} s against pandas' {median(seconds['pandas']):.2f} s: "
        f"{ratio(seconds, 'ours', 'pandas'):.1f} times"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--columns", type=int, default=2000)
    parser.add_argument("--labels", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    ids = pd.Index([f"item{row}" for row in range(options.rows)], name="id")
    votes = pd.DataFrame({"item": ids.repeat(3), "annotator": ["ann", "bo", "cy"] * options.rows})
    votes["label"] = np.random.default_rng(0).integers(4, size=len(votes))
    print(f"{options.rows:,} rows of {options.columns:,} columns; medians of {options.rounds} rounds")
    with tempfile.TemporaryDirectory() as folder:
        votes.to_csv(labels := Path(folder, "labels.csv"), index=False)
        for name, table, style in tables(options.rows, options.columns):
            table.set_axis(ids).to_csv(path := Path(folder, "features.csv"), **style)
            compare(
                name, partial(FileDataset, labels, path), partial(pd.read_csv, path, **style), options.rounds
            )
        places = np.arange(options.labels)
        crowd = {"item": places // 5, "annotator": places * 7 % 2000, "label": places % 3}
        ("x" + pd.DataFrame(crowd).astype(str)).to_csv(labels, index=False)
        compare(
            f"{options.labels:,} labels",
            partial(read_crowd, labels),
            partial(pd.read_csv, labels),
            options.rounds,
        )


if __name__ == "__main__":
    main()
