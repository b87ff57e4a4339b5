"""Income, from CEKA: 600 records of UCI Adult, whose income class a crowd guessed."""

from pathlib import Path

from crowdbench.benchmark.datasets.ceka import CekaFiles
from crowdbench.benchmark.datasets.citations import BY_DATASET
from crowdbench.benchmark.datasets.published import Published
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.dataset import Dataset

FILES = CekaFiles(
    remote_folder="income94crowd",
    table="Income94gold.arffx",
    responses="income94.response.txt",
    gold="income94.gold.txt",
    table_checksum="7737fc8bd50e",
    annotators=73,
    labels_per_class=(6599, 5400),
    right_labels=7422,
)


class Income(Published):
    title = "Income"
    citation = BY_DATASET["income"]
    real_crowd = True

    def identity(self) -> str:
        return "income-1"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        return FILES.load(folder / "income")
