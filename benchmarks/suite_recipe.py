"""Compares recipes for the suite real-1 on held-out crowd labels: `python benchmarks/suite_recipe.py [DATASET ...]`.

Four unlike methods are cross-validated on every data set, two of them with all its labels and two with the sparse
task's. No true label takes part. The runs are kept in results/trials/, so the comparison resumes.
"""

import logging
import sys
from pathlib import Path
from statistics import fmean

from crowdbench import Execution
from crowdbench.benchmark.runs.job.selection import CRITERIA, best_by_mean_rank
from crowdbench.benchmark.runs.planner import Run, plan_run
from crowdbench.benchmark.runs.runner import execute
from crowdbench.core.settings.suites import load_suite
from crowdbench.engine.plugins.registry import load_dataset_source, load_method

SUITE = load_suite("real-1")
METHODS = ("major-vote", "crowd-layer", "max-mig", "geo-crowd-net-f")
LARGE = ("sentiment", "agnews", "mbic", "medical")
"""Above 1,500 items. They get fewer epochs, and one fold holds out enough of them."""

# `epochs` is for the small sets and for the large ones.
PUBLISHED: dict[str, object] = {
    **{
        "hidden": [256, 128],
        "batch_norm": True,
        "dropout": 0.0,
        "batch_size": 64,
        "epochs": (30, 12),
    },
    **{"optimizer": "radam", "lr": 1e-3, "weight_decay": 0.0, "schedule": "cosine"},
    **{"annotator_lr": None, "annotator_weight_decay": 0.0},
}
DEEP = PUBLISHED | {"lr": 1e-2, "dropout": 0.5}
SHALLOW = DEEP | {"hidden": 128, "batch_norm": False, "optimizer": "adam", "lr": 3e-3, "annotator_lr": 1e-2}
RECIPES = {
    "deep, RAdam 1e-3, no dropout": PUBLISHED,
    "deep, RAdam 1e-2": DEEP,
    "deep, RAdam 1e-2, a third of the epochs": DEEP | {"epochs": (10, 4)},
    "deep, RAdam 3e-3, annotators 3e-2": DEEP | {"lr": 3e-3, "annotator_lr": 3e-2},
    "deep, Adam 1e-3, annotators 1e-2": DEEP | {"optimizer": "adam", "lr": 1e-3, "annotator_lr": 1e-2},
    "deep, Adam 3e-3, annotators 1e-2": DEEP | {"optimizer": "adam", "lr": 3e-3, "annotator_lr": 1e-2},
    "shallow, Adam 1e-2": SHALLOW | {"lr": 1e-2},
    "shallow, Adam 3e-3, annotators 1e-2": SHALLOW,
    "shallow, Adam 1e-3, annotators 1e-2": SHALLOW | {"lr": 1e-3},
    "shallow, Adam 1e-3, annotators 1e-2, a third of the epochs": SHALLOW | {"lr": 1e-3, "epochs": (10, 4)},
}


def folds(recipe: dict[str, object], dataset: str, method: str) -> list[Run]:
    large, sparse = dataset in LARGE, (SUITE.datasets.index(dataset) + METHODS.index(method)) % 2
    chosen = {f"train.{name}": value for name, value in recipe.items()}
    chosen["train.epochs"] = recipe["epochs"][large]
    chosen["crowd.labels_per_item"] = SUITE.sparse_labels if sparse else None
    run = plan_run(SUITE.name, dataset, load_dataset_source(dataset), load_method(method), chosen)
    return [run.changed(fold=(fold, SUITE.folds)) for fold in range(1 if large else SUITE.folds)]


def main(datasets: list[str]) -> None:
    cells = {
        name: [folds(recipe, dataset, method) for dataset in datasets for method in METHODS]
        for name, recipe in RECIPES.items()
    }
    runs = [run for recipe in cells.values() for cell in recipe for run in cell]
    curves = {result.id: result.curve for result in execute(runs, Execution(out=Path("results/trials")))}
    scores = {
        criterion: [
            fmean(fmean(curves[run.spec.id][criterion][-1] for run in cell) for cell in recipe)
            for recipe in cells.values()
        ]
        for criterion in CRITERIA
    }
    print("| recipe |", " | ".join(name.replace("_", " ") for name in CRITERIA), "|")
    print("| --- |" + " --: |" * len(CRITERIA))
    for place, name in enumerate(RECIPES):
        print(
            f"| {name} |", " | ".join(f"{100 * scores[criterion][place]:.2f}" for criterion in CRITERIA), "|"
        )
    print("\nBest mean rank:", list(RECIPES)[best_by_mean_rank(scores)])


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main(sys.argv[1:] or list(SUITE.datasets))
