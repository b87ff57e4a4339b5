"""Measures `fit --method auto` on the suite: `python benchmarks/auto_choice.py [--seeds N] [--datasets a,b]`.

For each task and seed, `auto` cross-validates its short list and chooses, seeing no true label. Its last training
is the chosen method's run in the default track, so the test accuracy is read from the reference entries. `--retrain`
also runs the whole of `auto`, and counts the test predictions that it shares with that run.

Each method's out-of-fold predictions are kept in `--out`, so the script resumes, and a new method costs only its own.
"""

import argparse
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import reference_results
from crowdbench.benchmark.store.suite_rules import task_and_track
from crowdbench.core.crowds.annotations import Floats
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.settings.suites import SuiteTask, load_suite
from crowdbench.core.util.files import data_folder, write_atomically
from crowdbench.engine.plugins.lineup import BASELINE
from crowdbench.engine.plugins.registry import load_dataset_source
from crowdbench.engine.training.loop import Diverged
from crowdbench.userdata.fit.auto import fit_auto
from crowdbench.userdata.fit.examples import Examples
from crowdbench.userdata.fit.fitting import PreparedFit, set_up
from crowdbench.userdata.fit.folds import FOLDS, predict_folds
from crowdbench.userdata.fit.recipe import Recipe, choose_recipes
from crowdbench.userdata.fit.verdict import Judge

SUITE = load_suite()


@cache
def reference_runs() -> dict[tuple[SuiteTask, int, str], Result]:
    return {
        (place[0], run.spec.seed, run.spec.method): run
        for run in reference_results()
        if (place := task_and_track(SUITE, run.spec))
        and place[1] == "default"
        and run.spec.display.role == "method"
    }


def as_users_data(name: str) -> Examples:
    """The data set under no name of the suite's, and without the truth of its training items."""
    kind = (source := load_dataset_source(name)).input_kind
    dataset = replace(source.load(data_folder(), DataSettings(**SUITE.data.get(kind, {}))), train_labels=None)
    return Examples(
        read=lambda settings, unlabelled: dataset,
        item_ids=range(len(dataset.train_inputs)),
        classes=dataset.class_names,
        columns=None,
        input_kind=kind,
    )


def kept_predictions(recipe: Recipe, fit: PreparedFit, run: Result, out: Path) -> Floats | None:
    """None for a method that diverges. The run's identity covers the data, seed, settings and method's version."""
    ours, spec = recipe.settings, run.spec
    same = (ours.training, ours.data, ours.crowd, ours.config) == (
        spec.training,
        spec.data,
        spec.crowd,
        spec.config,
    )
    if not (same and recipe.method.version == spec.method_version):
        raise SystemExit(f"auto would not repeat the reference run {spec.folder}.")
    path = out / f"{spec.dataset}-{spec.method}-{run.id}-{FOLDS}-folds.npy"
    if not path.exists():
        try:
            predicted = predict_folds(recipe, fit, FOLDS)
        except Diverged:
            predicted = np.zeros(0)
        with write_atomically(path) as file:
            np.save(file, predicted)
    kept: Floats = np.load(path)
    return kept if kept.size else None


def choose(task: SuiteTask, fit: PreparedFit, out: Path, retrain: bool) -> str:
    thinned = {"crowd.labels_per_item": SUITE.labels_per_item(task)} if task.sparse else {}
    recipes = choose_recipes(fit.examples, "auto", settings=thinned)
    fit = replace(fit, crowd=recipes[0].settings.crowd)
    runs = {recipe.method.name: reference_runs()[task, fit.seed, recipe.method.name] for recipe in recipes}
    predicted = {
        name: found
        for recipe, (name, run) in zip(recipes, runs.items(), strict=True)
        if (found := kept_predictions(recipe, fit, run, out)) is not None
    }
    chosen = Judge(predicted, fit.votes, None).verdict().method
    print(f"{task.name}, seed {fit.seed}: {chosen}", flush=True)
    if retrain:
        model, stored = fit_auto(recipes, fit, FOLDS, None).model, runs[chosen].predictions
        assert stored is not None and fit.data.test_inputs is not None
        same = model.predict_prepared(fit.data.test_inputs, "cpu").argmax(axis=1) == stored.classes()
        print(f"  retrained: {model.description.method} repeats {same.sum()} of {len(same)} test predictions")
    return chosen


def report(choices: dict[tuple[SuiteTask, int], str]) -> None:
    accuracies = pd.Series(
        {
            (task.name, seed, name): 100 * run.predictions.right().mean()
            for (task, seed, method), run in reference_runs().items()
            if (task, seed) in choices and run.predictions
            for name in ([method, "auto"] if method == choices[task, seed] else [method])
        }
    )
    by_task = accuracies.unstack().dropna(axis=1).groupby(level=0, sort=False).mean()
    means, gains = by_task.mean(), by_task["auto"] - by_task[BASELINE]
    best = str(means.drop("auto").idxmax())
    print(f"\n{by_task[['auto', best, BASELINE]].round(2).to_string()}\n")
    print(f"Mean test accuracy over {len(by_task)} tasks: auto {means['auto']:.2f}, ", end="")
    print(f"the best single method ({best}) {means[best]:.2f}, {BASELINE} {means[BASELINE]:.2f}.")
    print(f"auto's smallest gain over {BASELINE} on a task: {gains.min():+.2f} ({gains.idxmin()}).")
    print("Chosen:", ", ".join(f"{name} {count}" for name, count in Counter(choices.values()).most_common()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=SUITE.seeds, choices=range(1, SUITE.seeds + 1))
    parser.add_argument("--datasets", default=",".join(SUITE.datasets))
    parser.add_argument("--out", type=Path, default=Path("results/trials/auto"))
    parser.add_argument("--retrain", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)  # as the reference runs had
    choices = {}
    for name in options.datasets.split(","):
        examples = as_users_data(name)
        fit = set_up(examples, choose_recipes(examples, "auto"), 0, "cpu")
        for seed in range(options.seeds):
            for task in (SuiteTask(name, sparse=False), SuiteTask(name, sparse=True)):
                choices[task, seed] = choose(task, replace(fit, seed=seed), options.out, options.retrain)
    report(choices)


if __name__ == "__main__":
    main()
