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
STANDARD = "real-2"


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
    classes: int
    annotators: Literal["people", "models", "rules"] = "people"
    rare_class: bool = False
    """Whether some class has under a third of an equal share of the test items."""
    dense: bool = False
    """Whether the whole crowd has nine or more labels an item."""
    truth: bool = True
    """Whether the training items' truth is known, so that there is a ceiling."""
    sparse_labels: int | None = None
    """Replaces the suite's, for a crowd that is that sparse already."""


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
    methods: dict[str, dict[str, Any]] = {}
    """The settings that built-in methods have on every task, where those differ from their defaults."""

    @property
    def datasets(self) -> tuple[str, ...]:
        return tuple(self.members)

    @property
    def tasks(self) -> list[SuiteTask]:
        return [SuiteTask(dataset, sparse) for dataset in self.members for sparse in (False, True)]

    def tag(self, track: str) -> str:
        return f"{self.name}/{track}"

    def labels_per_item(self, task: SuiteTask) -> int | None:
        """What the task's crowd is thinned to, if it is."""
        return (self.members[task.dataset].sparse_labels or self.sparse_labels) if task.sparse else None

    def preset(self, dataset: str, kind: str) -> dict[str, dict[str, Any]]:
        """The recipe, by scope. It serves data sets outside the suite too."""
        epochs = {"epochs": self.members[dataset].epochs} if dataset in self.members else {}
        own = {name: dict(settings) for name, settings in self.methods.items()}
        return {"train": self.train | epochs, "data": dict(self.data.get(kind, {})), **own}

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
                "crowd": CrowdSettings(labels_per_item=self.labels_per_item(task)),
                "case": REAL,
                "groups": (),
                "fold": None,
            }
        return fixed


@cache
def load_suite(name: str = STANDARD) -> Suite:
    name = match_name(name, SUITES, "suite")
    return Suite(name=name, **read_toml(_FOLDER / f"{name}.toml"))
