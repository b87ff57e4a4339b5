"""Compare the aggregators on real crowds, whole and thinned: `python benchmarks/aggregation.py`.

It reads the 18 crowds of github.com/yuan-li/truth-inference-at-scale.
Copy that repository's `data` folder to `truth-inference` in the data folder first.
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
from crowdbench.engine.plugins.registry import aggregator_names, load_aggregator
from crowdbench_aggregators.dawid_skene import DawidSkene

BUDGETS = {"all": None, "3": 3, "2": 2, "1": 1}
VOTE = "major-vote"
LARGE = 300
"""With fewer scored items, a gap of a few points is within the noise."""


def real_crowds(folder: Path) -> Iterator[tuple[str, Annotations, Ints]]:
    """Each crowd's name, its labels and its truth, which is -1 where unknown."""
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


def measure(
    crowds: Iterable[tuple[str, Annotations, Ints]], aggregators: Mapping[str, Aggregator], seeds: int
) -> pd.DataFrame:
    """A row per aggregator, budget and crowd, with the mean `accuracy` and `seconds` over the thinnings."""
    rows = []
    for name, crowd, truth in crowds:
        for budget, most in BUDGETS.items():
            for seed in range(seeds if most else 1):
                kept = thin(crowd, most, stream(seed, "crowd", "thinning")) if most else crowd
                for title, aggregator in aggregators.items():
                    start = time.process_time()
                    score = accuracy(infer(aggregator, kept, seed), truth)
                    rows.append((title, budget, name, (truth >= 0).sum(), score, time.process_time() - start))
    table = pd.DataFrame(rows, columns=["aggregator", "labels", "crowd", "scored", "accuracy", "seconds"])
    return table.groupby(["aggregator", "labels", "crowd"], sort=False).mean()


def summary(scores: pd.DataFrame) -> str:
    """A Markdown table of the means over the crowds, and of each aggregator's worst large crowd."""
    lines = [["aggregator", *BUDGETS, "worst crowd, all labels", "worst, thinned", "seconds"]]
    lines.append(["---"] * len(lines[0]))
    for title in scores.index.unique("aggregator"):
        own = scores.loc[title]
        means = own["accuracy"].groupby("labels", sort=False).mean()
        gaps = (own["accuracy"] - scores.loc[VOTE]["accuracy"])[own["scored"] >= LARGE]
        parts = gaps["all"], gaps.drop("all", level="labels")
        worst = [f"{part.min():+.1f}" if part.any() else "" for part in parts]
        seconds = f"{own['seconds']['all'].sum():.1f}"
        lines.append([title, *(f"{mean:.1f}" for mean in means), *worst, seconds])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aggregators", nargs="*", help="names or path.py:Class; by default, all installed")
    parser.add_argument("--data-dir", type=Path, help="where data sets are kept")
    parser.add_argument("--seeds", type=int, default=1, help="thinnings of each crowd")
    parser.add_argument("--each", action="store_true", help="also print every crowd's accuracies")
    arguments = parser.parse_args()
    aggregators = {
        name: load_aggregator(name) for name in [VOTE, *(arguments.aggregators or aggregator_names())]
    }
    if not arguments.aggregators:
        aggregators["textbook Dawid-Skene"] = DawidSkene(smoothing=0)
    scores = measure(real_crowds(data_folder(arguments.data_dir)), aggregators, arguments.seeds)
    if arguments.each:
        print(scores["accuracy"].unstack("aggregator").round(2).to_string(), end="\n\n")
    crowds = len(scores.index.unique("crowd"))
    print(f"Mean accuracy in percent on {crowds} crowds, by labels an item\n\n{summary(scores)}")


if __name__ == "__main__":
    main()
