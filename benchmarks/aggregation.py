"""Compare the aggregators on real crowds, whole and thinned: `python benchmarks/aggregation.py`.

It takes the data sets whose training items have true labels, and the 18 label-only crowds of
github.com/yuan-li/truth-inference-at-scale. Copy that repository's `data` to `truth-inference` in the data folder.
"""

import argparse
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from crowdbench import Aggregator, Annotations, Evidence
from crowdbench.core.crowds.annotations import Floats, Ints
from crowdbench.core.crowds.thinning import thin
from crowdbench.core.util.files import data_folder
from crowdbench.core.util.seeds import stream
from crowdbench.engine.plugins.registry import aggregator_names, load_aggregator, load_dataset_source

VOTE = "major-vote"
DESIGN = ("labelme", "agnews", "mbic", "cifar10s", "leaves", "income")
DESIGN += ("enisear", "appendicitis", "banking77-llm", "llmjudge", "trec-rules")
"""`blend` was designed on these and on the label-only crowds, which include `music` and `sentiment`."""
HELD_OUT = ("restaurants", "twitterpos", "emoji", "babe-llm", "chemprot-rules")
LABEL_ONLY = "18 label-only crowds"

Crowds = Iterable[tuple[str, Annotations, Ints]]
"""Each crowd's name, its labels and its truth, which is -1 where unknown."""


def dataset_crowds(names: Iterable[str], folder: Path) -> Iterator[tuple[str, Annotations, Ints]]:
    for name in names:
        crowd, _, truth = load_dataset_source(name).load_crowd(folder)
        assert truth is not None
        yield name, crowd, truth


def label_only_crowds(folder: Path) -> Iterator[tuple[str, Annotations, Ints]]:
    paths = sorted(folder.glob("truth-inference/*/*/label.csv"))
    if not paths:
        raise SystemExit(f"There are no crowds in {folder / 'truth-inference'}.\n\n{__doc__}")
    for path in paths:
        # Every row is kept, as in the collection's papers, though some repeat an item and a worker.
        rows, truth = pd.read_csv(path), pd.read_csv(path.with_name("truth.csv"), index_col=0).iloc[:, 0]
        items, item_ids = pd.factorize(rows["item"], sort=True)
        annotators, annotator_ids = pd.factorize(rows["worker"], sort=True)
        classes = pd.Index(np.union1d(rows["label"], truth))
        sizes = len(item_ids), len(annotator_ids), len(classes)
        crowd = Annotations(items, annotators, classes.get_indexer(pd.Index(rows["label"])), *sizes)
        yield path.parent.name, crowd, classes.get_indexer(pd.Index(truth.reindex(item_ids)))


def infer(aggregator: Aggregator, crowd: Annotations, seed: int = 0) -> Floats:
    """From the votes alone: no item has a gold label."""
    return aggregator.infer(Evidence(crowd, np.full(crowd.num_items, -1), rng=stream(seed, "aggregator")))


def accuracy(beliefs: Floats, truth: Ints) -> float:
    """In percent of the items with a truth. Classes that tie share an item's credit."""
    beliefs, truth = beliefs[truth >= 0], truth[truth >= 0]
    tied = beliefs >= beliefs.max(axis=1, keepdims=True) - 1e-9
    return 100 * float((tied[np.arange(len(truth)), truth] / tied.sum(axis=1)).mean())


def calibration_error(beliefs: Floats, truth: Ints) -> float:
    """The mean gap in points between confidence and accuracy, in ten equal bins of the confidence."""
    beliefs, truth = beliefs[truth >= 0], truth[truth >= 0]
    confidence = beliefs.max(axis=1)
    tied = beliefs >= confidence[:, None] - 1e-9
    gaps = confidence - tied[np.arange(len(truth)), truth] / tied.sum(axis=1)
    return 100 * float(
        np.abs(np.bincount((10 * confidence).astype(int).clip(max=9), gaps)).sum() / len(truth)
    )


def measure(crowds: Crowds, aggregators: Mapping[str, Aggregator], seeds: int) -> pd.DataFrame:
    """A row per aggregator, number of labels and crowd, with the means over the thinnings."""
    rows = []
    for name, crowd, truth in crowds:
        thinned = [("2", thin(crowd, 2, stream(seed, "crowd", "thinning"))) for seed in range(seeds)]
        for labels, kept in [("all", crowd), *thinned]:
            for title, aggregator in aggregators.items():
                start = time.process_time()
                beliefs = infer(aggregator, kept)
                scores = (
                    accuracy(beliefs, truth),
                    calibration_error(beliefs, truth),
                    time.process_time() - start,
                )
                rows.append((title, labels, name, *scores))
    table = pd.DataFrame(
        rows, columns=["aggregator", "labels", "crowd", "accuracy", "calibration", "seconds"]
    )
    return table.groupby(["aggregator", "labels", "crowd"], sort=False).mean()


def markdown(corner: str, rows: Mapping[str, Mapping[str, str]]) -> str:
    columns = list(next(iter(rows.values())))
    lines = [[corner, *columns], ["---", *["--:"] * len(columns)]]
    lines += [[name, *cells.values()] for name, cells in rows.items()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) + "\n"


def gain_table(scores: pd.DataFrame, labels: str, each: bool) -> str:
    """The vote's accuracy and the others' gains over it. The label-only crowds share a row, unless `each` is set."""
    table = scores["accuracy"].xs(labels, level="labels").unstack("aggregator", sort=False)
    gains = table.sub(table[VOTE], axis=0).assign(**{VOTE: table[VOTE]})
    named = gains.index.isin([*DESIGN, *HELD_OUT])
    rows = {f"{LABEL_ONLY}, mean": gains[~named].mean()} if not named.all() else {}
    rows |= {
        f"{name} (held out)" if name in HELD_OUT else str(name): row
        for name, row in gains[named | each].iterrows()
    }
    cells = {
        name: {str(title): f"{value:{'' if title == VOTE else '+'}.1f}" for title, value in row.items()}
        for name, row in (rows | {"worst on any crowd": gains.min()}).items()
    }
    cells["worst on any crowd"][VOTE] = ""
    return markdown("crowd", cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aggregators", nargs="*", help="names or path.py:Class; by default, all installed")
    parser.add_argument("--data-dir", type=Path, help="where data sets are kept")
    parser.add_argument("--seeds", type=int, default=1, help="thinnings of each crowd")
    parser.add_argument("--each", action="store_true", help="give each label-only crowd a row")
    arguments = parser.parse_args()
    aggregators = {
        name: load_aggregator(name) for name in [VOTE, *(arguments.aggregators or aggregator_names())]
    }
    folder = data_folder(arguments.data_dir)
    label_only = measure(label_only_crowds(folder), aggregators, arguments.seeds)
    scores = pd.concat(
        [label_only, measure(dataset_crowds([*DESIGN, *HELD_OUT], folder), aggregators, arguments.seeds)]
    )
    for labels in ("all", "2"):
        print(f"The vote's accuracy, and gains over it, with {labels} labels an item\n")
        print(gain_table(scores, labels, arguments.each))
    whole = label_only.xs("all", level="labels").groupby("aggregator", sort=False)
    rows = {"calibration error": whole["calibration"].mean(), "seconds": whole["seconds"].sum()}
    print(markdown(LABEL_ONLY, {name: row.map("{:.1f}".format).to_dict() for name, row in rows.items()}))


if __name__ == "__main__":
    main()
