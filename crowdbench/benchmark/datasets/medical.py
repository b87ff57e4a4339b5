"""Medical relations (Dumitrache, Aroyo and Welty, 2018): does a sentence say that one term treats another?"""

import csv
from pathlib import Path

import numpy as np

from crowdbench.benchmark.datasets.content_checks import expect, expect_content, reading
from crowdbench.benchmark.datasets.download import on_github
from crowdbench.benchmark.datasets.published import PublishedCrowd
from crowdbench.benchmark.datasets.splits import unseen
from crowdbench.benchmark.datasets.votes import Vote, collect_votes
from crowdbench.engine.features.dataset import Dataset

REPOSITORY = "CrowdTruth/Medical-Relation-Extraction/585c158864f91d7e7666f70d3b705294186e1378"
SENTENCES_FILE = "ground_truth_treat.csv"
ROWS_PER_BATCH = (
    *(750, 735, 765, 720, 720, 765, 645, 585, 1036, 1501, 1395, 1457, 1590, 1560, 1427, 690),
    *(900, 900, 901, 900, 900, 630, 1275, 1155, 1170, 1365, 1350, 1215, 1215, 1365, 1230),
    *(1140, 1035, 1290, 1245, 1095, 1305, 1215, 1320, 1275, 1320, 1065, 1230, 1245, 1185, 1185),
)
BATCHES = {f"RelEx_batch_{number:02}.csv": rows for number, rows in enumerate(ROWS_PER_BATCH, start=1)}
EXPERT_CLASSES = {"-1": 0, "1": 1}


class Medical(PublishedCrowd):
    name = "medical"
    title = "Medical"
    input_kind = "texts"
    has_true_labels = False
    remotes = on_github(REPOSITORY, SENTENCES_FILE, *(f"raw/RelEx/{batch}" for batch in BATCHES))

    def parse(self, folder: Path) -> Dataset:
        votes = [vote for name in BATCHES for vote in _read_votes(folder / name)]
        with reading(path := folder / SENTENCES_FILE), path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
            expect_content([[row["SID"], row["expert"], _text(row)] for row in rows], "4e04bb8ea350")
            test = [row for row in rows if row["expert"]]
            expect("number of sentences with an expert's label", len(test), 621)
        voted = {item for item, _, _ in votes}
        others = [row for row in rows if not row["expert"] and row["SID"] in voted]
        new = unseen((row["sentence"] for row in others), (row["sentence"] for row in test))
        train = [others[place] for place in new]
        with reading(folder / "RelEx_batch_*.csv"):
            expect("number of training sentences", len(train), 2514)
            items = [row["SID"] for row in train]
            annotations = collect_votes(votes, items, annotators=455, labels_per_class=(28211, 10942))
        return Dataset(
            class_names=("other", "treats"),
            train_inputs=np.array([_text(row) for row in train], dtype=object),
            annotations=annotations,
            test_inputs=np.array([_text(row) for row in test], dtype=object),
            test_labels=np.array([EXPERT_CLASSES[row["expert"]] for row in test], dtype=np.int64),
        )


def _text(row: dict[str, str]) -> str:
    return " | ".join(row[column].strip() for column in ("term1", "term2", "sentence"))


def _read_votes(path: Path) -> list[Vote]:
    """Workers chose among 14 relations. The files' other columns, IP addresses among them, are left out."""
    with reading(path), path.open(encoding="latin-1", newline="") as file:
        votes: list[Vote] = [
            (
                row["sent_id"].partition("-")[0],
                row["_worker_id"],
                int("TREATS" in row["relations"] or "PREVENTS" in row["relations"]),
            )
            for row in csv.DictReader(file)
        ]
        expect("number of rows", len(votes), BATCHES[path.name])
    return votes
