"""A suite: one fixed protocol over several real crowds. Each is a file in `suite_files/`, and never changes."""

from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from crowdbench.core.settings.shared import (
    REAL,
    CrowdSettings,
    DataSettings,
    Settings,
    TrainSettings,
)
from crowdbench.core.util.errors import match_name
from crowdbench.core.util.files import read_toml

TRACKS = ("default", "tuned")
_FOLDER = Path(__file__).with_name("suite_files")
SUITES = tuple(sorted(path.stem for path in _FOLDER.glob("*.toml")))
STANDARD = "real-1"


class SuiteTask(NamedTuple):
    dataset: str
    sparse: bool

    @property
    def name(self) -> str:
        return f"{self.dataset}/sparse" if self.sparse else self.dataset


class Member(Settings):
    identity: str
    kind: str
    epochs: int
    truth: bool = True
    """Whether the training items' truth is known, so that there is a ceiling."""


class Suite(Settings):
    name: str
    seeds: int
    sparse_labels: int
    trials: int
    folds: int
    train: dict[str, Any]
    data: dict[str, dict[str, Any]]
    """By kind of input."""
    search: dict[str, dict[Literal["log", "linear", "choice", "times"], list[Any]]]
    """The `train` settings that every method is tuned over. `times` multiplies the task's own value."""
    members: dict[str, Member]

    @property
    def datasets(self) -> tuple[str, ...]:
        return tuple(self.members)

    @property
    def tasks(self) -> list[SuiteTask]:
        return [SuiteTask(dataset, sparse) for dataset in self.members for sparse in (False, True)]

    def tag(self, track: str) -> str:
        return f"{self.name}/{track}"

    def preset(self, dataset: str, kind: str) -> dict[str, dict[str, Any]]:
        """The recipe, by scope. It serves data sets outside the suite too."""
        epochs = {"epochs": self.members[dataset].epochs} if dataset in self.members else {}
        return {"train": self.train | epochs, "data": dict(self.data.get(kind, {}))}

    @cached_property
    def fixed(self) -> dict[SuiteTask, dict[str, Any]]:
        """The fields that all runs of a task share."""
        fixed = {}
        for task in self.tasks:
            member = self.members[task.dataset]
            preset = self.preset(task.dataset, member.kind)
            fixed[task] = {
                "data_identity": member.identity,
                "data": DataSettings(**preset["data"]),
                "train": TrainSettings(**preset["train"]),
                "crowd": CrowdSettings(labels_per_item=self.sparse_labels if task.sparse else None),
                "case": REAL,
                "groups": (),
                "fold": None,
            }
        return fixed


@cache
def load_suite(name: str = STANDARD) -> Suite:
    name = match_name(name, SUITES, "suite")
    return Suite(name=name, **read_toml(_FOLDER / f"{name}.toml"))
