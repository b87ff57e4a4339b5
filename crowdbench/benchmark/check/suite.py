"""The list of checks, with the advice that each gives, and the loop that runs them."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import torch
from threadpoolctl import threadpool_limits

from crowdbench.benchmark.check import behaviour, problems, truth
from crowdbench.benchmark.check.search_space import search_space_is_valid
from crowdbench.benchmark.check.subject import Failure, Subject
from crowdbench.core.util.errors import InputError, plain
from crowdbench.engine.config.resolve import canonical_settings
from crowdbench.engine.plugins.failures import describe_failure
from crowdbench.engine.plugins.registry import BrokenPlugin, Method, load_method, method_names
from crowdbench.engine.training import checkpoint
from crowdbench.engine.training.method import CrowdMethod
from crowdbench.engine.training.randomness import own_randomness

NOT_SETTABLE = ("data.", "crowd.", "train.backbone", "train.pretrained", "train.augment", "train.holdout")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verdict:
    """The outcome of one check on one method."""

    method: str
    check: str
    status: Literal["passed", "failed", "skipped"]
    problem: str = ""
    """What went wrong, or why the check was skipped."""
    advice: str = ""
    """How to mend a failure."""


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[Subject], None]
    advice: str
    needs: tuple[str, ...] = ("outputs",)
    """The checks without which this one would fail for their reason, and give the wrong advice."""
    for_ceilings: bool = True
    concerns: Callable[[type[CrowdMethod]], bool] = lambda _: True
    """A check of a hook is left out for the methods that do not use it."""


def _edge_case(name: str, problem: problems.Problem, advice: str) -> Check:
    return Check(name, partial(behaviour.trains, problem=problem), advice)


CHECKS = (
    Check(
        "set-up",
        behaviour.starts,
        "The class is built as Method(task, config). Its __init__ must take those two and first call "
        "super().__init__(task, config). Read sizes from the task, and declare each setting as a field of Config.",
        needs=(),
    ),
    Check(
        "first stages",
        behaviour.trains_its_stages,
        "Return as many stages at every call, each as Stage(a method's class, items=..., labels=...). end_stage "
        "gets the stage's number and its trained method; task.evaluate(trained.predict) covers every item.",
        needs=("set-up",),
        concerns=lambda method: method.first_stages is not CrowdMethod.first_stages,
    ),
    Check(
        "outputs",
        partial(behaviour.trains, problem=problems.PLAIN),
        "update must return a finite scalar loss, and predict (batch, classes) probabilities, such as "
        "logits.softmax(dim=1). Index per-item values by batch.rows to line them up with batch.labels.",
        needs=("set-up", "first stages"),
    ),
    Check(
        "same seed",
        behaviour.repeats,
        "Draw from task.rng or torch's global generator, and pass a seed from task.rng to any library that "
        "takes one. Keep no state on the class or in the module.",
    ),
    _edge_case(
        "batch of one",
        problems.SINGLE_ITEMS,
        "Give squeeze a dimension, and guard whatever needs two items or two labels, such as a variance.",
    ),
    _edge_case(
        "idle annotators",
        problems.IDLE_ANNOTATORS,
        "An annotator may have one label or none. Size tables by task.num_annotators, and smooth or clamp "
        "counts before dividing by them or taking their logarithm.",
    ),
    _edge_case(
        "class without votes",
        problems.UNVOTED_CLASS,
        "Take the number of classes from task.num_classes, and allow for a class that nobody chose.",
    ),
    _edge_case(
        "two classes",
        problems.TWO_CLASSES,
        "Keep two output columns, and bound any top-k or rank by task.num_classes.",
    ),
    _edge_case(
        "images",
        problems.IMAGES,
        "Inputs may be (batch, channels, height, width), channels last in memory. Use task.input_shape and "
        "backbone.head.in_features for sizes, and flatten or reshape in place of view.",
    ),
    _edge_case(
        "sparse updates",
        problems.SPARSE_UPDATES,
        "Under train.sparse_updates an AnnotatorTable's gradient is sparse. Step it with an optimiser from "
        "task.new_optimizer, and take penalties over table.stepped(batch.annotators).",
    ),
    _edge_case(
        "batch norm and averaging",
        problems.RECIPE,
        "The body may hold batch norms and layers of several widths, so size what follows it by "
        "backbone.head.in_features. Averaging needs each parameter to keep its name and shape.",
    ),
    Check(
        "no unlabelled items",
        partial(behaviour.trains, problem=problems.ALL_LABELLED),
        "Many data sets have no unlabelled item. Leave their part of the loss out while task.num_unlabelled is "
        "0, since the mean over no items is NaN.",
        concerns=lambda method: method.uses_unlabelled,
    ),
    Check(
        "resume",
        behaviour.resumes_everywhere,
        "Keep whatever outlives an epoch or a stage in a parameter or a buffer (register_buffer) made in "
        "__init__, or rebuild it in start_epoch. Make optimisers and schedulers in __init__ and keep them as "
        "attributes, and read task.rng at each use.",
        needs=("same seed", "images", "sparse updates"),
    ),
    Check(
        "items apart",
        behaviour.predicts_items_apart,
        "predict must not use statistics of its batch, draw at random or change the method. Hold networks "
        "as attributes or in an nn.ModuleList, not a plain list, so that evaluation mode reaches them.",
        needs=("images",),
    ),
    Check(
        "learning",
        partial(behaviour.learns, problem=problems.EASY),
        "See that the loss's gradient reaches the network that predict uses, and that an optimiser steps it. "
        "Start confusions near the identity, or the classes may come out permuted. If the method is only "
        "slow to start, try --set train.epochs=60.",
    ),
    Check(
        "many classes",
        partial(behaviour.learns, problem=problems.MANY_CLASSES),
        "A start that suits ten classes makes annotators nearly guess among eighty, and classes are then lost. "
        "Raise the diagonal of the starting confusion matrices with task.num_classes. If the method is only "
        "slow to start, try --set train.epochs=60.",
        needs=("learning",),
    ),
    Check(
        "search space",
        search_space_is_valid,
        "Name fields of Config or train.* settings, each with a Search of values that the setting accepts. "
        "Use Search.choice for whole numbers.",
    ),
    Check(
        "scrambled truth",
        truth.ignores_truth,
        "Learn from the Task and the Batch alone, and read no data set or cache from the disk.",
        needs=("same seed",),
        for_ceilings=False,
    ),
    Check(
        "truth out of reach",
        truth.truth_is_out_of_reach,
        "Unless the method put them there, the fault is crowdbench's: please report it.",
        for_ceilings=False,
    ),
)


@contextmanager
def _isolated() -> Iterator[Path]:
    """A scratch folder and one thread, on which sums repeat exactly. The generators are put back."""
    threads, level = torch.get_num_threads(), checkpoint.log.level
    try:
        torch.set_num_threads(1)
        checkpoint.log.setLevel(logging.WARNING)
        with (
            own_randomness(),
            redirect_stdout(sys.stderr),
            TemporaryDirectory(prefix="crowdbench-check-") as scratch,
        ):
            yield Path(scratch)
    finally:
        checkpoint.log.setLevel(level)
        torch.set_num_threads(threads)


def _verdicts(subject: Subject) -> Iterator[Verdict]:
    checks = [check for check in CHECKS if check.concerns(subject.method.cls)]
    unmet = {check.name for check in checks}
    for check in checks:
        verdict = partial(Verdict, subject.method.name, check.name)
        if subject.method.cls.role == "ceiling" and not check.for_ceilings:
            yield verdict("skipped", "A ceiling is trained on the truth.")
        elif missing := [name for name in check.needs if name in unmet]:
            yield verdict("skipped", f"It needs '{missing[0]}' to pass first.")
        else:
            try:
                check.run(subject)
            except (Exception, SystemExit) as error:
                problem = str(error) if isinstance(error, Failure) else describe_failure(error)
                yield verdict("failed", problem, check.advice)
            else:
                unmet.remove(check.name)
                yield verdict("passed")


def _canonical(settings: Mapping[str, Any], methods: list[Method]) -> dict[str, Any]:
    chosen = canonical_settings(settings, methods)
    for key in chosen:
        if key.startswith(NOT_SETTABLE):
            raise InputError(f"The checks bring their own data and backbones, so {key} cannot be set.")
        if (scope := key.partition(".")[0]) not in ("train", *(method.name for method in methods)):
            raise InputError(f"{key} would have no effect: {scope} is not being checked.")
    return chosen


def check_method(method: str, settings: Mapping[str, Any] | None = None) -> list[Verdict]:
    """Put a method through every check, on the CPU and in this process. A failure is a verdict too.

    Args:
        method: a registered name, `path.py:Class`, or `all`.
        settings: the method's and `train`'s, by dotted name, such as `ccc.groups`.
    """
    methods, verdicts, everyone = [], [], plain(method) == "all"
    with _isolated() as scratch:
        for name in method_names() if everyone else [method]:
            try:
                methods.append(load_method(name))
            except BrokenPlugin as error:
                if not everyone:
                    raise
                verdicts.append(
                    Verdict(name, "import", "failed", str(error), "Mend or uninstall its package.")
                )
        chosen = _canonical(settings or {}, methods)
        subjects = [Subject(loaded, chosen, scratch) for loaded in methods]
        for subject in subjects:
            # A bad setting is the user's mistake, and must not be laid at the method's door.
            if subject.spec(problems.PLAIN).training.epochs < 2 and not subject.method.cls.own_learner:
                raise InputError("train.epochs must be at least 2, so that a run can be resumed.")
        for subject in subjects:
            log.info("Checking %s.", subject.method.name)
            # Only now, since it reaches just the libraries that are loaded.
            with threadpool_limits(1):
                verdicts += _verdicts(subject)
    return verdicts
