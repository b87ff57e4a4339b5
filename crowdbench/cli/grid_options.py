"""The flags that `run`, `sweep` and `tune` share, and the end that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crowdbench.cli.options import parse_assignments, parse_values
from crowdbench.core.util.errors import InputError, plain
from crowdbench.core.util.wording import printable, split_commas

if TYPE_CHECKING:
    from crowdbench.benchmark.runs.launch.execution import Execution
    from crowdbench.benchmark.runs.planner import Run
    from crowdbench.benchmark.store.records import Result
    from crowdbench.engine.config.grid import Grid
    from crowdbench.engine.features.dataset import DatasetSource

GridFile = Annotated[
    Path | None, typer.Argument(metavar="[GRID.toml]", help="A grid file; flags override it.")
]


def _what(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="What to run", **more)


def _how(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Where and how", **more)


Names = list[str] | None
PRESET_HELP = "cpu, paper or a suite's name. Runs take paper on a CUDA GPU, else cpu; fit takes the suite's."


@dataclass(frozen=True)
class SettingsOptions:
    """`fit` takes these too."""

    preset: Annotated[
        str | None,
        _what(PRESET_HELP),
    ] = None
    epochs: Annotated[int | None, _what("Short for --set train.epochs=N.", metavar="N")] = None
    backbone: Annotated[str | None, _what("mlp, cnn, lenet, resnet18, resnet34 or a timm name.")] = None
    settings: Annotated[
        Names, _what("A setting, such as ccc.groups=10. Repeatable.", "--set", metavar="NAME=VALUE")
    ] = None

    def given(self) -> dict[str, Any]:
        """By dotted name."""
        given = parse_assignments("--set", self.settings)
        for name, value in (("epochs", self.epochs), ("backbone", self.backbone)):
            if value is not None and f"train.{name}" in map(plain, given):
                raise InputError(f"--{name} and --set both give train.{name}. Leave out one of the flags.")
            given |= {} if value is None else {f"train.{name}": value}
        return given


@dataclass(frozen=True)
class _Selection:
    methods: Annotated[Names, _what("paper (default), all, names, or path.py:Class.", metavar="A,B")] = None
    datasets: Annotated[Names, _what("Names or path.py:Class; digits by default.", metavar="A,B")] = None
    cases: Annotated[Names, _what("Noise cases, or TOML files of your own.", metavar="A,B")] = None
    seeds: Annotated[int | None, _what("Run seeds 0 to N-1; 3 by default.", metavar="N")] = None


@dataclass(frozen=True)
class GridOptions(SettingsOptions, _Selection):
    cross: Annotated[
        Names,
        _what("Run at each value, such as ccc.groups=5,10. Repeat it to cross settings.", metavar="NAME=A,B"),
    ] = None
    folds: Annotated[
        int | None, _what("Folds where runs are cross-validated; 5 by default.", metavar="N")
    ] = None
    tag: Annotated[str | None, _what("Keep these runs in tables of their own.")] = None

    def grid(self, file: Path | None, own_data: "DatasetSource | None" = None) -> "Grid":
        from crowdbench.engine.config.grid import Grid

        given, crossed = self.given(), parse_assignments("--cross", self.cross, parse_values)
        if both := [key for key in crossed if plain(key) in map(plain, given)]:
            raise InputError(f"{both[0]} is both set and crossed. Leave out one of the flags.")
        names = ("methods", "datasets", "cases", "seeds", "preset", "folds", "tag")
        fields = {name: value for name in names if (value := getattr(self, name)) is not None}
        fields = {name: split_commas(v) if isinstance(v, list) else v for name, v in fields.items()}
        if own_data:
            fields["datasets"] = [own_data, *fields.get("datasets", ())]
        grid = (Grid.from_toml(file) if file else Grid()).replace(**fields).overridden(given)
        return grid.replace(cross=grid.cross | crossed) if crossed else grid


@dataclass(frozen=True)
class ExecutionOptions:
    out: Annotated[Path, _how("The results folder.")] = Path("results")
    data_dir: Annotated[Path | None, _how("Where data sets are kept.", envvar="CROWDBENCH_DATA")] = None
    jobs: Annotated[int | None, _how("Runs at once; by default one per core or GPU.", metavar="N")] = None
    devices: Annotated[Names, _how("cpu, mps or GPUs such as 0,1, used in turn.", metavar="A,B")] = None
    threads: Annotated[
        int | None, _how("Threads per run; by default cores / jobs, or 1 for MLPs.", metavar="N")
    ] = None
    dry_run: Annotated[
        bool, _how("List the runs and estimate their time from a few trial steps.", "--dry-run")
    ] = False
    force: Annotated[
        bool, _how("Train finished runs again, and replace an edited output file.", "--force")
    ] = False
    debug: Annotated[
        bool, _how("Train in this process, for breakpoints, profilers and tracebacks.", "--debug")
    ] = False
    keep: Annotated[
        Names,
        _how("Save each run's files in its folder: any of model, probabilities, confusions.", metavar="A,B"),
    ] = None
    shard: Annotated[str, _how("Take the I-th of N parts of the grid.", metavar="I/N")] = "1/1"
    checkpoint_every: Annotated[float, _how("Fewest seconds between checkpoints; 0 is every epoch.")] = 10.0
    launcher: Annotated[str, _how("local or slurm.")] = "local"
    slurm: Annotated[list[str] | None, _how("A SLURM option. Repeatable.", metavar="NAME=VALUE")] = None

    def execution(self) -> "Execution":
        from crowdbench.benchmark.runs.launch.execution import Execution
        from crowdbench.core.settings.shared import parse_settings

        values = {name: value for name, value in vars(self).items() if name != "dry_run"}
        values |= {"devices": split_commas(self.devices), "keep": split_commas(self.keep)}
        values["slurm"] = parse_assignments("--slurm", self.slurm)
        return parse_settings(Execution, values, "option")


def _duration(seconds: float) -> str:
    unit, size = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
    return f"{seconds / size:.1f} {unit}"


def print_forecast(runs: "list[Run]", execution: "Execution") -> None:
    from crowdbench.benchmark.runs.forecast import forecast

    forecasts, at_once = forecast(runs, execution)
    for one in forecasts:
        state = (
            "finished"
            if one.finished
            else "to train"
            if one.seconds is None
            else f"~{_duration(one.seconds)}"
        )
        print(f"{state:>11}  {one.spec.folder.as_posix()}")
    times = [one.seconds for one in forecasts if not one.finished]
    summary = f"{len(forecasts)} runs: {len(forecasts) - len(times)} finished, {len(times)} to train"
    if known := [seconds for seconds in times if seconds is not None]:
        total = _duration(max(sum(known) / at_once, *known))
        summary += f", {'about' if len(known) == len(times) else 'over'} {total} with {at_once} at a time"
        encoded = any(one.spec.data.inputs == "encoded" for one in forecasts if not one.finished)
        summary += ", after encoding any inputs that are not in the cache" if encoded else ""
    print(f"{summary}.")


def exit_if_failed(results: "Sequence[Result]", out: Path) -> None:
    if failed := [result for result in results if result.status == "failed"]:
        typer.echo(
            f"{len(failed)} of {len(results)} runs failed; the same command tries them again.", err=True
        )
        for result in failed[:10]:
            typer.echo(printable(f"  {out / result.spec.folder}: {result.error}"), err=True)
        raise typer.Exit(1)
