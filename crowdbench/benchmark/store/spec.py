"""What one run is, and its identity."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from crowdbench.core.settings.shared import CrowdSettings, DataSettings, Group, Settings, TrainSettings
from crowdbench.core.util.files import hash_json
from crowdbench.engine.config.dotted import flat_settings


class Display(Settings):
    """How reports name a run. None of it is part of the run's identity."""

    preset: str
    method_title: str
    dataset_title: str
    role: Literal["method", "ceiling"] = "method"
    own_learner: bool = False
    """Whether the method has a learner of its own in place of the column's backbone. It trains for one epoch."""
    changed: dict[str, Any] = {}
    """The settings that differ from the preset, by their `--set` names."""
    dataset_note: str = ""
    """A caveat to print beside this data set's results."""
    method_citation: str = ""
    dataset_citation: str = ""
    """BibTeX entries, as the method and the data set declare them."""


class RunSpec(Settings):
    """Everything that decides a run's numbers."""

    dataset: str
    data_identity: str
    data: DataSettings
    case: str
    groups: tuple[Group, ...] = ()
    """The simulated case's definition; empty for a real crowd."""
    crowd: CrowdSettings
    train: TrainSettings
    """Shared by every method in the column."""
    method: str
    method_version: str
    config: dict[str, Any]
    method_train: dict[str, Any] = {}
    """This method's own departures from `train`, such as a tuned learning rate."""
    unlabelled_identity: str = ""
    """Of the unlabelled items, for a method that uses them, where `data_identity` leaves them out."""
    seed: int
    fold: tuple[int, int] | None = None
    """(i, n): hold out the i-th of n folds, and score on its crowd labels alone."""
    tag: str = ""
    """Runs with different tags, such as `tuned`, go in different tables."""
    display: Display

    @cached_property
    def id(self) -> str:
        return self._hash(exclude={"display"})

    @cached_property
    def column_id(self) -> str:
        """Equal for runs that may be compared: same data, crowd definition, shared settings and tag."""
        shared = {"dataset", "data_identity", "data", "case", "groups", "crowd", "train", "tag"}
        return hash_json([self._hash(include=shared), self.fold and self.fold[1]])

    @cached_property
    def variant_id(self) -> str:
        """Equal for runs of one method at the same settings. Only equal columns and variants are pooled."""
        return self._hash(
            include={"method", "method_version", "config", "method_train", "unlabelled_identity"}
        )

    @property
    def training(self) -> TrainSettings:
        """The settings that this run trains with."""
        return self.train.model_copy(update=self.method_train)

    def flat_settings(self) -> dict[str, Any]:
        """Every setting in force, by the name that `--set` takes, such as `train.lr` or `ccc.train.lr`.

        A method's field that is marked `Added` is missing while it has its earlier value.
        """
        return flat_settings(self.method, self.config, self.training, self.train, self.data, self.crowd)

    @property
    def name(self) -> str:
        fold = f" fold {self.fold[0] + 1}/{self.fold[1]}" if self.fold else ""
        return f"{self.dataset} {self.case} {self.method} seed {self.seed}{fold}"

    @property
    def folder(self) -> Path:
        """Relative to the results folder."""
        parts = (re.sub(r"[^\w-]", "_", part) for part in (self.dataset, self.case, self.method))
        return Path(*parts, f"seed{self.seed}-{self.id}")

    def _hash(self, include: set[str] | None = None, exclude: set[str] | None = None) -> str:
        return hash_json(
            self.model_dump(mode="json", include=include, exclude=exclude, exclude_defaults=True)
        )
