"""Results built by hand, for testing reports without training."""

import csv
import io
import math
import random

import numpy as np
from markdown_it import MarkdownIt

from crowdbench.benchmark.report.text import make_table
from crowdbench.benchmark.store.entries import entry_bytes
from crowdbench.benchmark.store.records import Predictions, Recovery, Result, Sweep, SweepPoint
from crowdbench.benchmark.store.results import save_result
from crowdbench.benchmark.store.spec import Display, RunSpec
from crowdbench.core.records import CrowdSummary, Environment
from crowdbench.core.settings.shared import CrowdSettings, DataSettings, Group, TrainSettings
from crowdbench.core.settings.suites import load_suite

TITLES = {
    "major-vote": "MajorVote",
    "crowd-layer": "CrowdLayer",
    "doctor-net": "DoctorNet",
    "max-mig": "Max-MIG",
    "conal": "CoNAL",
    "union-net": "UnionNet",
    "ccc": "CCC",
    "ccc-fast": "CCC-fast",
    "crowd-layer-x2": "CrowdLayer×2",
    "true-labels": "TrueLabels",
    "dawid-skene": "Dawid-Skene",
    "agg-net": "AggNet",
    "trace-reg": "TraceReg",
    "geo-crowd-net-f": "GeoCrowdNet (F)",
    "geo-crowd-net-w": "GeoCrowdNet (W)",
    "coin-net": "COINNet",
    "annot-mix": "Annot-Mix",
}
DATASETS = {
    "cifar10": "CIFAR-10",
    "fmnist": "Fashion-MNIST",
    "music": "MUSIC",
    "labelme": "LabelMe",
    "cifar10n": "CIFAR-10N",
}
CASES = ("IND-I", "IND-II", "IND-III", "IND-IV")


def result(
    method="ccc",
    accuracy=(0.5, 0.8, 0.7),
    *,
    seed=0,
    dataset="fmnist",
    case="IND-I",
    config=None,
    train=None,
    crowd=None,
    changed=None,
    preset="cpu",
    note="",
    curves=None,
    selected=None,
    fingerprint=None,
    inputs="files",
    annotators=250,
    seconds=10.0,
    hardware="one machine",
    threads=1,
    recovery=None,
    error=None,
    data=None,
    right=None,
    title=None,
    own_learner=False,
    **spec,
):
    """One run. `accuracy` is its curve, or a number for a flat one; with `fold` it is the agreement."""
    accuracy = [accuracy] * 3 if isinstance(accuracy, float) else list(accuracy)
    run = RunSpec(
        **{"data_identity": dataset, "method_version": "1", **spec},
        dataset=dataset,
        data=DataSettings(**data or {}),
        case=case,
        groups=() if case == "real" else (Group(kind="sym", error=0.3),),
        crowd=CrowdSettings(**crowd or {}),
        train=TrainSettings(**{"epochs": len(accuracy), **(train or {})}),
        method=method,
        config=config or {},
        seed=seed,
        display=Display(
            preset=preset,
            method_title=title or TITLES.get(method, method),
            own_learner=own_learner,
            dataset_title=DATASETS.get(dataset, dataset),
            role="ceiling" if method == "true-labels" else "method",
            changed=changed or {},
            dataset_note=note,
        ),
    )
    if error:
        return Result(id=run.id, status="failed", error=error, spec=run)
    return Result(
        id=run.id,
        status="finished",
        spec=run,
        curve={
            "loss": [1.0] * len(accuracy),
            "agreement" if run.fold else "accuracy": accuracy,
            **(curves or {}),
        },
        selected_epoch=selected,
        predictions=None if right is None else predictions(right),
        crowd=CrowdSummary(
            fingerprint=fingerprint or f"{run.column_id} {seed} {run.fold}",
            items=1000,
            annotators=annotators,
            labels=3000,
            gini=0.6,
            workload_edges=[6.0 * index for index in range(31)],
            workload_counts=[round(40 * 0.75**index) for index in range(29)] + [1],
        ),
        inputs_fingerprint=inputs,
        recovery=recovery
        and Recovery(mean_absolute_error=recovery[0], rank_correlation=recovery[1], annotators=9),
        train_seconds=seconds,
        environment=Environment(hardware=hardware, threads=threads, versions={}),
    )


def predictions(right):
    """Right on the given items of a test set in which every fourth is of the commonest class."""
    truth = np.arange(len(right)) % 4
    return Predictions.of(np.where(right, truth, (truth + 1) % 4), truth, 0)


def seeds(method, percents, **options):
    """A flat curve for each seed."""
    return [result(method, percent / 100, seed=seed, **options) for seed, percent in enumerate(percents)]


def lifelike(method, seed=0, epochs=30, level=0.0, **options):
    """A run with every curve, which rises and then overfits."""
    skill = (
        random.Random(method).random() if method not in ("ccc", "true-labels") else 1.1 + (method != "ccc")
    )
    chance = random.Random(f"{method} {seed} {level} {options}")
    top = 0.62 + 0.13 * skill + level + chance.gauss(0, 0.01)
    accuracy = [
        top * (1 - 0.7 * math.exp(-8 * step / epochs))
        - 0.1 * max(0, 1.2 - skill) * step / epochs
        + chance.gauss(0, 0.004)
        for step in range(epochs)
    ]
    curves = {
        "macro_f1": [value - 0.01 for value in accuracy],
        "log_loss": [-2 * math.log(value) for value in accuracy],
        "calibration_error": [(1 - value) / 3 for value in accuracy],
    }
    for name in ("agreement", "vote", "weighted_vote", "confident_vote", "confident_weighted_vote"):
        curves[name] = [0.6 * value for value in accuracy]
    simulated = options.get("case") != "real"
    if method.startswith("ccc"):
        curves["meta_purity"] = [
            None if step < epochs // 6 else value + 0.1 for step, value in enumerate(accuracy)
        ]
    estimates = simulated and method in ("ccc", "crowd-layer", "max-mig")
    return result(
        method,
        accuracy,
        seed=seed,
        curves=curves,
        selected=None if options.get("dataset") in ("music", "labelme") else epochs // 2,
        seconds=10.0 if method == "major-vote" else 10 + 40 * skill**2,
        recovery=(0.2 - 0.1 * skill + chance.gauss(0, 0.01), 0.6 + 0.2 * skill) if estimates else None,
        **options,
    )


def grid(methods=tuple(TITLES), datasets=("cifar10", "fmnist"), cases=CASES, seeds=3, epochs=30):
    return [
        lifelike(method, seed, epochs, -0.03 * index, dataset=dataset, case=case)
        for dataset in datasets
        for index, case in enumerate(cases)
        for method in methods
        for seed in range(seeds)
    ]


def suite_run(
    method, task, seed, percent, track="default", *, suite="real-1", right=None, train=None, **options
):
    """A run that is on the suite's protocol, unless `train` or the options say otherwise."""
    suite = load_suite(suite)
    member = suite.members[task.dataset]
    preset = suite.preset(task.dataset, member.kind)
    shared = preset["train"] | (train or {})
    curve = [percent / 100] * options.get("method_train", {}).get("epochs", shared["epochs"])
    return result(
        method,
        curve,
        **{
            "seed": seed,
            "dataset": task.dataset,
            "case": "real",
            "tag": suite.tag(track),
            "preset": suite.name,
            "data_identity": member.identity,
            "data": preset["data"],
            "train": shared,
            "crowd": {"labels_per_item": suite.labels_per_item(task)},
            "fingerprint": f"{task.name} {seed}",
            "curves": {"macro_f1": [1 - value for value in curve]},
            "right": right,
            **options,
        },
    )


def entry(method, percent, track="default", datasets=None, **options):
    """A method's runs on the suite's tasks. `percent` is a number, or a function of the task and the seed."""
    suite = load_suite(options.get("suite", "real-1"))
    return [
        suite_run(method, task, seed, percent(task, seed) if callable(percent) else percent, track, **options)
        for task in suite.tasks
        if task.dataset in (datasets or suite.datasets)
        for seed in range(suite.seeds)
    ]


def sweep(axis, runs_by_value, shared=()):
    points = [SweepPoint(value=value, runs=[run.id for run in runs]) for value, runs in runs_by_value.items()]
    return Sweep(axis=axis, points=points, shared=[run.id for run in shared])


def save(folder, results):
    for one in results:
        save_result(folder, one)
    return folder


def records(results, **options):
    """The CSV table, parsed."""
    return list(csv.DictReader(io.StringIO(make_table(results, format="csv", **options))))


def markdown_tables(results, **options):
    """Each table as a Markdown parser reads it: {(name, row): {heading: cell}}, with bold in stars."""
    tables, rows = [], None
    for token in MarkdownIt().enable("table").parse(make_table(results, format="markdown", **options)):
        if token.type == "table_open":
            rows = []
        elif token.type == "tr_open":
            rows.append([])
        elif token.type == "inline" and rows is not None:
            rows[-1].append(
                "".join(part.content or "*" * part.type.startswith("strong") for part in token.children)
            )
        elif token.type == "table_close":
            stubs, table, name = 1 + (rows[0][1] == ""), {}, ""
            for row in rows[1:]:
                name = row[0] or name
                table[(name, row[1]) if stubs == 2 else name] = dict(
                    zip(rows[0][stubs:], row[stubs:], strict=True)
                )
            tables.append(table)
            rows = None
    return tables


def words(results, **options):
    """The terminal's text, unwrapped."""
    return " ".join(make_table(results, **options).split())


def write_entry(entry, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(entry_bytes(entry))
