"""Chooses the settings of the suite real-2 on held-out crowd labels. No true label takes part.

    python benchmarks/suite_search.py recipe                  # the network and its training
    python benchmarks/suite_search.py methods [METHOD ...]    # each method's own settings, under that recipe

suite_search.toml holds the candidates. The runs are kept in results/trials/, so a search resumes.
"""

import logging
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import tomli_w

from crowdbench import Execution
from crowdbench.benchmark.runs.job.selection import CRITERIA, best_by_mean_rank
from crowdbench.benchmark.runs.planner import Run, plan_run
from crowdbench.benchmark.runs.runner import execute
from crowdbench.core.settings.shared import TrainSettings
from crowdbench.core.settings.suites import SuiteTask, load_suite
from crowdbench.engine.plugins.registry import load_dataset_source, load_method

SUITE = load_suite("real-2")
CANDIDATES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
Cells = dict[str, list[list[Run]]]
"""By candidate, the folds of each task that it is tried on."""


def is_small(task: SuiteTask) -> bool:
    return task.dataset in CANDIDATES["small"]


def folds(task: SuiteTask, method: str, settings: Mapping[str, Any]) -> list[Run]:
    """One fold holds out enough items of a large set. A small set is scored on all three."""
    chosen = {**settings, "crowd.labels_per_item": SUITE.labels_per_item(task)}
    run = plan_run(SUITE.name, task.dataset, load_dataset_source(task.dataset), load_method(method), chosen)
    return [run.changed(fold=(fold, SUITE.folds)) for fold in range(SUITE.folds if is_small(task) else 1)]


def own_settings(method: str, candidate: Mapping[str, Any]) -> dict[str, Any]:
    """A candidate in full, so that the settings which the suite has since fixed play no part."""
    fields = load_method(method).cls.Config.model_fields
    defaults = {name: fields[name].default for name in SUITE.methods.get(method, {})}
    shared = TrainSettings(**SUITE.train).model_dump()
    defaults |= {f"train.{name}": shared[name] for name in SUITE.methods.get(f"{method}.train", {})}
    return {f"{method}.{name}": value for name, value in {**defaults, **candidate}.items()}


def recipe_cells() -> Cells:
    """Each data set is learnt by two of four unlike methods in turn: with all labels, and with the sparse task's."""
    methods, cells = CANDIDATES["recipe_methods"], Cells()
    for name, changes in CANDIDATES["recipes"].items():
        recipe, cells[name] = CANDIDATES["recipe"] | changes, []
        for index, task in enumerate(SUITE.tasks):
            method = methods[(index + index // len(methods)) % len(methods)]
            settings = {f"train.{key}": value for key, value in recipe.items()}
            settings["train.epochs"] = recipe["epochs"]["small" if is_small(task) else "large"]
            cells[name].append(folds(task, method, settings | own_settings(method, {})))
    return cells


def method_cells(method: str) -> Cells:
    return {
        tomli_w.dumps(candidate).strip().replace("\n", ", ") or "defaults": [
            folds(task, method, own_settings(method, candidate)) for task in SUITE.tasks if task.sparse
        ]
        for candidate in [{}, *CANDIDATES["methods"][method]]
    }


def compare(searches: Mapping[str, Cells]) -> None:
    """Print each criterion's mean over the tasks, and mark the candidate with the best mean rank."""
    runs = [run for cells in searches.values() for tasks in cells.values() for task in tasks for run in task]
    results = {result.id: result for result in execute(runs, Execution(out=Path("results/trials")))}

    def score(run: Run, criterion: str) -> float:
        result = results[run.spec.id]
        return result.curve[criterion][-1] if result.status == "finished" else 0.0

    print("| search | candidate |", " | ".join(name.replace("_", " ") for name in CRITERIA), "| chosen |")
    print("| --- | --- |" + " --: |" * len(CRITERIA) + " --- |")
    for search, cells in searches.items():
        scores = {
            criterion: [
                fmean(fmean(score(run, criterion) for run in task) for task in tasks)
                for tasks in cells.values()
            ]
            for criterion in CRITERIA
        }
        for index, name in enumerate(cells):
            figures = " | ".join(f"{100 * scores[criterion][index]:.2f}" for criterion in CRITERIA)
            print(
                f"| {search} | {name} | {figures} | {'yes' if index == best_by_mean_rank(scores) else ''} |"
            )


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    match sys.argv[1:]:
        case ["recipe"]:
            compare({"recipe": recipe_cells()})
        case ["methods", *names]:
            compare({name: method_cells(name) for name in names or CANDIDATES["methods"]})
        case _:
            sys.exit(__doc__)
