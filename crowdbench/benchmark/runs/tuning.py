"""Chooses each method's settings on held-out crowd labels, with the same budget for all."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from numpy.typing import NDArray
from pydantic import TypeAdapter

from crowdbench.benchmark.runs.finished import stored_results
from crowdbench.benchmark.runs.launch.execution import Execution
from crowdbench.benchmark.runs.planner import Planner, Run, check_size
from crowdbench.benchmark.runs.runner import Preparations, execute
from crowdbench.benchmark.runs.successive_halving import Trial, TuningIncomplete, halve, trials_by_fold
from crowdbench.benchmark.store.entries import Tuning
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import TRIALS
from crowdbench.benchmark.store.spec import RunSpec
from crowdbench.core.settings.shared import REAL, TrainSettings
from crowdbench.core.util.errors import InputError, plain
from crowdbench.core.util.seeds import stream
from crowdbench.engine.config.grid import Grid, file_named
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


@cache
def _sobol_points(dimensions: int, count: int) -> NDArray[np.float64]:
    from scipy.stats.qmc import Sobol  # It takes a second to import, which only tuning should pay.

    sobol = Sobol(dimensions, rng=stream(0, "tuning"))
    return np.asarray(sobol.random_base2(math.ceil(math.log2(count)))[: count - 1])


def trial_settings(space: Mapping[str, Search], count: int) -> list[dict[str, Any]]:
    """The defaults, then a Sobol sequence. A larger count extends a smaller one, so its trials are reused."""
    # Always drawn in 32 dimensions or more, so that all methods try the same values of the shared settings.
    points = _sobol_points(max(len(space), 32), count)
    return [{}] + [
        {name: _as_stored(space[name](place)) for name, place in zip(space, point, strict=False)}
        for point in points
    ]


def _as_stored(value: Any) -> Any:
    """As an entry or a grid file gives it back: a tuple as a list, and NumPy's numbers as plain ones."""
    return _ANY.dump_python(
        value.tolist() if isinstance(value, np.generic | np.ndarray) else value, mode="json"
    )


def candidates(
    default: Run, shared: Mapping[str, Search], count: int, fixed: Collection[str] = ()
) -> list[dict[str, Any]]:
    """The settings that one method tries in one column. A method with its own learner has no `shared` space."""
    method = default.method
    space = {**({} if method.cls.own_learner else shared), **method.cls.search_space}
    space = canonical_settings({f"{method.name}.{name}": search for name, search in space.items()}, [method])
    # A setting that the user fixed, for all methods or for this one, is not searched.
    return [
        {key: v for key, v in settings.items() if key not in fixed and key.partition(".")[2] not in fixed}
        for settings in trial_settings(space, count)
    ]


def make_trial(settings: dict[str, Any], first: Run, folds: int) -> Trial:
    return Trial(settings, [first.changed(fold=(fold, folds), tag="") for fold in range(folds)])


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
    searches = []
    for column in columns:
        default, fixed = planner.run(*column, {}), planner.settings.chosen(*column[:2])
        tried = candidates(default, shared_space(default.spec.train), count, fixed)
        searches.append([make_trial(one, planner.run(*column, one), planner.grid.folds) for one in tried])
    return searches


def trial_runs(searches: list[list[Trial]]) -> list[Run]:
    return [run for search in searches for trial in search for run in trial.runs]


def likely_runs(searches: list[list[Trial]], execution: Execution) -> list[Run]:
    """For a forecast: as many runs as successive halving takes. The first trials stand in for the winners."""
    if execution.shard[1] > 1:
        return trial_runs(searches)
    stored = {} if execution.force else stored_trials(searches, execution)
    return [
        trial.runs[fold]
        for search in searches
        for fold, count in enumerate(trials_by_fold(len(search), len(search[0].runs)))
        for trial in sorted(search, key=lambda trial: trial.runs[fold].spec.id not in stored)[:count]
    ]


def trial_execution(execution: Execution) -> Execution:
    return execution.model_copy(update={"out": execution.out / TRIALS, "keep": ()})


def stored_trials(searches: list[list[Trial]], execution: Execution) -> dict[str, Result]:
    return stored_results(trial_runs(searches), trial_execution(execution))


def run_trials(
    searches: list[list[Trial]], execution: Execution, prepared: Preparations | None = None
) -> list[Tuning]:
    """All the searches go on together, a fold at a time."""
    launch = partial(
        execute, execution=trial_execution(execution), prepared={} if prepared is None else prepared
    )
    results: dict[str, Result] = {}
    if sharded := execution.shard[1] > 1:
        # A shard cannot wait for the others' scores, so it trains its share of every fold.
        own = {result.id: result for result in launch(trial_runs(searches))}
        results = stored_trials(searches, execution) | own
    while True:
        states = [halve(search, results) for search in searches]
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


def _absolute(names: Iterable[object]) -> list[str]:
    """Data sets given as objects cannot be written; the command that runs the file names them again."""
    return [
        str(Path(name).resolve()) if file_named(name) else name for name in names if isinstance(name, str)
    ]


def grid_text(grid: Grid, comment: str) -> str:
    """The grid as a TOML file that can be read from any folder."""
    fields = {"datasets": _absolute(grid.datasets)}
    fields |= grid.model_dump(exclude={"datasets", "axis", "values"}, exclude_defaults=True)
    tables = {
        "cases": _absolute(grid.cases),
        "settings": _without_nulls(grid.settings),
        "settings_for": {place: _without_nulls(table) for place, table in grid.settings_for.items()},
    }
    return f"# {comment}\n\n" + tomli_w.dumps({name: v for name, v in (fields | tables).items() if v})
