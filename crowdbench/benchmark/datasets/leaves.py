"""Leaves, from CEKA: six kinds of leaf, each described by 64 features."""

from pathlib import Path

from crowdbench.benchmark.datasets.ceka import CekaFiles
from crowdbench.benchmark.datasets.citations import BY_DATASET
from crowdbench.benchmark.datasets.published import Published
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.dataset import Dataset

FILES = CekaFiles(
    remote_folder="leaves",
    table="leaves6.arffx",
    responses="leaves6.response.txt",
    gold="leaves6.gold.txt",
    table_checksum="9ad1a6715dd4",
    annotators=83,
    labels_per_class=(1121, 492, 292, 473, 1126, 336),
    right_labels=2113,
)


class Leaves(Published):
    title = "Leaves"
    citation = BY_DATASET["leaves"]
    real_crowd = True

    def identity(self) -> str:
        return "leaves-1"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        return FILES.load(folder / "leaves")
