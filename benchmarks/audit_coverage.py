"""How often the audit's intervals hold the truth, over repeated audits: `python benchmarks/audit_coverage.py`.

Widths are in points, beside those of Wilson's interval from the audit alone.
"""

import argparse
from pathlib import Path

import numpy as np

from crowdbench import Annotations, find_consensus
from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.files import data_folder
from crowdbench.engine.plugins.registry import load_dataset_source
from crowdbench.userdata.review.estimates import audit_estimates, wilson

SIZE = 200


def rare_class(items: int = 4000, annotators: int = 30) -> tuple[Annotations, Ints]:
    """3% of the items are positive, and each has five labels."""
    rng = np.random.default_rng(0)
    truth = (rng.random(items) < 0.03).astype(np.int64)
    item, who = np.nonzero(rng.random((items, annotators)).argsort(axis=1) < 5)
    positive = rng.uniform([[0.02], [0.65]], [[0.1], [0.9]], (2, annotators))[truth[item], who]
    return Annotations(item, who, rng.random(len(item)) < positive, items, annotators, 2), truth


def trial(crowd: Annotations, truth: Ints, rng: np.random.Generator) -> list[list[float]]:
    """Coverage, width and the plain audit's width, for the accuracy and, on average, for the class proportions."""
    audit, sample = np.full(len(truth), -1), rng.choice(len(truth), SIZE, replace=False)
    audit[sample] = truth[sample]
    consensus, names = find_consensus(crowd, audit=audit), tuple(map(str, range(crowd.num_classes)))
    found = audit_estimates(consensus, audit, names, np.random.default_rng(0))
    right = consensus.model.candidates.likeliest(consensus.beliefs, np.random.default_rng(0))[0] == truth

    def score(interval: dict[str, float], outcomes: np.ndarray) -> list[float]:
        low, high = wilson(outcomes[sample].mean(), SIZE)
        return [
            interval["low"] <= outcomes.mean() <= interval["high"],
            interval["high"] - interval["low"],
            high - low,
        ]

    classes = [score(found["class_proportions"][name], truth == int(name)) for name in names]
    return [score(found["consensus_accuracy"], right), np.mean(classes, axis=0).tolist()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, help="where data sets are kept")
    parser.add_argument("--audits", type=int, default=200)
    arguments = parser.parse_args()
    crowds = {"a simulated rare class": rare_class()}
    for name in ("babe-llm", "banking77-llm"):
        crowd, _, truth = load_dataset_source(name).load_crowd(data_folder(arguments.data_dir))
        assert truth is not None
        crowds[name] = crowd.select(np.flatnonzero(truth >= 0)), truth[truth >= 0]
    print("| crowd | estimate | coverage | width | width, audit alone |\n| --- | --- | --: | --: | --: |")
    for name, (crowd, truth) in crowds.items():
        rng = np.random.default_rng(0)
        means = 100 * np.mean([trial(crowd, truth, rng) for _ in range(arguments.audits)], axis=0)
        for title, (covered, width, plain) in zip(("accuracy", "class proportions"), means, strict=True):
            print(f"| {name} | {title} | {covered:.0f}% | {width:.1f} | {plain:.1f} |", flush=True)


if __name__ == "__main__":
    main()
