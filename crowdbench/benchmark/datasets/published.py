"""What the built-in data sets share."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

from crowdbench.benchmark.datasets.citations import BY_DATASET
from crowdbench.benchmark.datasets.download import Remote, obtain
from crowdbench.benchmark.datasets.parsed_cache import parse_once
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.dataset import Dataset, DatasetSource


class Published(DatasetSource):
    """A public data set, read from its publisher's files."""

    offered_inputs: tuple[str, ...] = ("raw", "encoded")


class PublishedCrowd(Published):
    """A real crowd whose files lie side by side in the folder that has its `name`."""

    real_crowd = True
    remotes: Sequence[Remote]

    def __init_subclass__(cls) -> None:
        cls.citation = BY_DATASET.get(cls.name, "")

    @abstractmethod
    def parse(self, folder: Path) -> Dataset:
        """Read the files, and check their content."""

    def identity(self) -> str:
        return f"{self.name}-1"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        def read(place: Path) -> Dataset:
            if self.input_kind != "texts":
                return self.parse(place)
            files = [place / remote.name for remote in self.remotes]
            return parse_once(lambda: self.parse(place), files, self.identity())

        return obtain(read, folder / self.name, self.remotes)
