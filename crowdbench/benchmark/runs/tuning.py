"""Chooses each method's settings on held-out crowd labels, with the same budget for all."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from pydantic import TypeAdapter
from scipy.stats.qmc import Sobol

from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Planner, Run, check_size
from crowdbench.benchmark.runs.runner import Preparations, execute
from crowdbench.benchmark.runs.successive_halving import Trial, TuningIncomplete, places_by_fold, race
from crowdbench.benchmark.store.entries import Tuning
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import TRIALS, load_result
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.settings.shared import REAL, TrainSettings
from crowdbench.core.util.errors import InputError, plain
from crowdbench.core.util.files import write_atomically
from crowdbench.core.util.seeds import stream
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.config.resolve import canonical_settings
from crowdbench.engine.training.search import Search

TAG = "tuned"
MOST_TRIALS = 1000
_ANY = TypeAdapter[Any](Any)


@dataclass(frozen=True)
class Choice:
    """One method's tuned settings in one column, with their cross-validated agreement and the defaults'."""

    dataset: str
    case: str
    method: str
    settings: dict[str, Any]
    agreement: float
    default_agreement: float | None


def shared_space(train: TrainSettings) -> dict[str, Search]:
    space = {
        "train.lr": Search.log(train.lr / 10, train.lr * 30),
        "train.weight_decay": Search.log(1e-6, 1e-1),
        "train.batch_size": multiples(train.batch_size, (0.5, 1, 2)),
        "train.epochs": multiples(train.epochs, (1 / 3, 1, 5 / 3)),
    }
    return space | ({"train.dropout": Search.linear(0, 0.8)} if train.backbone in ("mlp", "cnn") else {})


def multiples(value: int, factors: Iterable[float]) -> Search:
    return Search.choice(*(max(round(value * factor), 1) for factor in factors))


def trial_settings(space: Mapping[str, Search], count: int) -> list[dict[str, Any]]:
    """The defaults, then a Sobol sequence. A larger count extends a smaller one, so its trials are reused."""
    # Always drawn in 32 dimensions or more, so that all methods try the same values of the shared settings.
    sobol = Sobol(max(len(space), 32), rng=stream(0, "tuning"))
    points = sobol.random_base2(math.ceil(math.log2(count)))[: count - 1]
    return [{}] + [
        {name: _as_stored(space[name](place)) for name, place in zip(space, point, strict=False)}
        for point in points
    ]


def _as_stored(value: Any) -> Any:
    """As an entry or a grid file gives it back: a tuple as a list, and NumPy's numbers as plain ones."""
    return _ANY.dump_python(
        value.tolist() if isinstance(value, np.generic | np.ndarray) else value, mode="json"
    )


def make_trials(
    plan: Callable[[Mapping[str, Any]], Run],
    shared: Callable[[TrainSettings], dict[str, Search]],
    count: int,
    folds: int,
    fixed: Collection[str] = (),
) -> list[Trial]:
    """One method's trials in one column. `plan` gives its run under further settings."""
    default = plan({})
    method = default.method
    space = ({} if default.spec.display.own_learner else shared(default.spec.train)) | {
        **method.cls.search_space
    }
    space = canonical_settings({f"{method.name}.{name}": search for name, search in space.items()}, [method])
    trials = []
    for settings in trial_settings(space, count):
        # A setting that the user fixed, for all methods or for this one, is not searched.
        free = {k: v for k, v in settings.items() if k not in fixed and k.partition(".")[2] not in fixed}
        first = plan(free)
        trials.append(Trial(free, [first.changed(fold=(fold, folds), tag="") for fold in range(folds)]))
    return trials


def plan_trials(planner: Planner, count: int) -> list[list[Trial]]:
    """The trials of each method in each column. A ceiling is not tuned, since it would see the truth."""
    if planner.cross:
        raise InputError(
            "A crossed grid cannot be tuned. Tune it first, and cross settings in the tuned grid."
        )
    if not 2 <= count <= MOST_TRIALS:
        raise InputError(
            f"Tuning needs at least 2 trials, since the first tries the defaults, and at most {MOST_TRIALS:,}."
        )
    columns = [column for column in planner.columns() if column[2].cls.role == "method"]
    check_size(len(columns) * count * planner.grid.folds)
    return [
        make_trials(
            partial(planner.run, *column),
            shared_space,
            count,
            planner.grid.folds,
            planner.settings.chosen(*column[:2]),
        )
        for column in columns
    ]


def trial_runs(searches: list[list[Trial]]) -> list[Run]:
    return [run for search in searches for trial in search for run in trial.runs]


def likely_runs(searches: list[list[Trial]], execution: Execution) -> list[Run]:
    """For a forecast: as many runs as the races take. The earliest trials stand in for those that will go on."""
    if execution.shard[1] > 1:
        return trial_runs(searches)
    stored = {} if execution.force else stored_trials(searches, execution)
    return [
        trial.runs[fold]
        for search in searches
        for fold, places in enumerate(places_by_fold(len(search), len(search[0].runs)))
        for trial in sorted(search, key=lambda trial: trial.runs[fold].spec.id not in stored)[:places]
    ]


def trial_execution(execution: Execution) -> Execution:
    return execution.model_copy(update={"out": execution.out / TRIALS, "keep": ()})


def stored_trials(searches: list[list[Trial]], execution: Execution) -> dict[str, Result]:
    out = trial_execution(execution).out
    results = (load_result(out, run.spec) for run in trial_runs(searches))
    return {result.id: result for result in results if result}


def run_trials(
    searches: list[list[Trial]], execution: Execution, prepared: Preparations | None = None
) -> list[Tuning]:
    """All the searches race together, a fold at a time."""
    launch = partial(
        execute, execution=trial_execution(execution), prepared={} if prepared is None else prepared
    )
    results: dict[str, Result] = {}
    if sharded := execution.shard[1] > 1:
        # A shard cannot wait for the others' scores, so it trains its share of every fold.
        own = {result.id: result for result in launch(trial_runs(searches))}
        results = stored_trials(searches, execution) | own
    while True:
        states = [race(search, results) for search in searches]
        if not (needed := [run for state in states if isinstance(state, list) for run in state]):
            return [state for state in states if isinstance(state, Tuning)]
        if lacking := next((run.spec for run in needed if sharded or run.spec.id in results), None):
            raise TuningIncomplete(
                f"Trial runs of {lacking.method} on {lacking.dataset} failed or are in other shards. "
                "Give the command again."
            )
        results |= {result.id: result for result in launch(needed)}


def _choice(spec: RunSpec, tuning: Tuning) -> Choice:
    best, default = tuning.trials[tuning.chosen], tuning.trials[0].scores
    assert best.scores
    agreements = best.scores["agreement"], default["agreement"] if default else None
    return Choice(spec.dataset, spec.case, spec.method, best.settings, *agreements)


def tune(grid: Grid, execution: Execution | None = None, *, trials: int = 16) -> tuple[Grid, list[Choice]]:
    """Cross-validate `trials` settings per method and column. Returns the tuned grid, and what was chosen."""
    execution = execution or Execution()
    if execution.keep:
        raise InputError("Trials keep nothing. Give --keep to the run of the tuned grid.")
    planner = Planner(grid, execution.devices)
    searches = plan_trials(planner, trials)
    tunings = run_trials(searches, execution)
    choices = [
        _choice(search[0].runs[0].spec, tuning) for search, tuning in zip(searches, tunings, strict=True)
    ]
    settings_for = {place: planner.canonical(table) for place, table in grid.settings_for.items()}
    for choice in choices:
        place = choice.dataset if choice.case == REAL else f"{choice.dataset}/{choice.case}"
        place = next((spelt for spelt in settings_for if plain(spelt) == plain(place)), place)
        settings_for.setdefault(place, {}).update(choice.settings)
    methods = [method.cls if method.is_live else method.reference for method in planner.methods]
    return grid.replace(
        methods=methods, preset=planner.settings.preset, settings_for=settings_for, tag=grid.tag or TAG
    ), choices


def _without_nulls(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: "none" if value is None else value for key, value in settings.items()}


def write_grid(grid: Grid, path: Path, comment: str) -> None:
    """Data sets given as objects cannot be written; the command that runs the file names them again."""
    fields = grid.model_dump(exclude={"datasets", "axis", "values"}, exclude_defaults=True)
    fields["cases"] = [str(Path(name).resolve()) if name.endswith(".toml") else name for name in grid.cases]
    fields["settings"] = _without_nulls(grid.settings)
    fields["settings_for"] = {place: _without_nulls(table) for place, table in grid.settings_for.items()}
    fields = {"datasets": [name for name in grid.datasets if isinstance(name, str)]} | fields
    with write_atomically(path) as file:
        file.write("".join(f"# {line}\n" for line in comment.splitlines()).encode() + b"\n")
        tomli_w.dump({name: value for name, value in fields.items() if value}, file)
