"""AG News (Zhang, Zhao and LeCun, 2015) with the ten annotators of Totakura and others (2026)."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbench.benchmark.datasets.content_checks import expect, expect_content, reading
from crowdbench.benchmark.datasets.download import GITHUB, Remote
from crowdbench.benchmark.datasets.published import PublishedCrowd
from crowdbench.benchmark.datasets.splits import stratified, unseen
from crowdbench.benchmark.datasets.votes import Vote, collect_votes, expect_right
from crowdbench.core.crowds.annotations import Ints
from crowdbench.engine.features.dataset import Dataset

CROWD = "varuntotakura/al_rcta/13f30c3e5641da0c9c7196d6313ed76288473a8e/Data_AGNewsGroups/Annotations"
# Each annotator's workbook, and how many of its 3,000 rows hold a label.
WORKBOOKS = {
    f"AG_Upwork_{number}.xlsx": labels
    for number, labels in enumerate((2636, 2989, 2836, 2995, 2691, 2986, 2760, 2998, 2948, 2929), start=1)
}
FILES = (
    *(f"{CROWD}/{name}" for name in WORKBOOKS),
    "NBsyxx/label-only-unsupervised-document-classification/55dd95ea68915c6fe54b16a60eb4b00ceac95985"
    "/data/agnews_full/labels.txt",
    "mhjabreel/CharCnn_Keras/555590db4219b1243abb1918effd6a7425a2d75f/data/ag_news_csv/test.csv",
)
CLASS_NAMES = ("World", "Sports", "Business", "Sci/Tech")


class AGNews(PublishedCrowd):
    name = "agnews"
    title = "AG News"
    input_kind = "texts"
    remotes = tuple(Remote(f"{GITHUB}/{file}") for file in FILES)

    def parse(self, folder: Path) -> Dataset:
        descriptions, votes = _read_workbooks(folder)
        texts = np.array(list(descriptions.values()), dtype=object)
        with reading(folder / "AG_Upwork_*.xlsx"):
            expect("number of articles", len(texts), 3000)
            annotations = collect_votes(
                votes, list(descriptions), annotators=10, labels_per_class=(8697, 6931, 7318, 5822)
            )
        with reading(path := folder / "labels.txt"):
            labels = np.array(path.read_text(encoding="utf-8-sig").split(), dtype=np.int64) - 1
            expect("number of articles of each class", np.bincount(labels).tolist(), [30000] * 4)
            truth = labels[list(descriptions)]
            expect_right(annotations, truth, 21734)
        test_texts, test_labels = _read_test_set(folder / "test.csv", texts)
        return Dataset(
            class_names=CLASS_NAMES,
            train_inputs=texts,
            train_labels=truth,
            annotations=annotations,
            test_inputs=test_texts,
            test_labels=test_labels,
        )


def _read_workbooks(folder: Path) -> tuple[dict[int, str], list[Vote]]:
    """The descriptions by their row in AG News's training set, and the votes on them."""
    descriptions: dict[int, str] = {}
    votes: list[Vote] = []
    for name, published in WORKBOOKS.items():
        with reading(path := folder / name):
            # The headers vary, so the columns are taken by position. Labels outside 1 to 4 are abstentions.
            rows = pd.read_excel(path, engine="openpyxl", usecols=[0, 1, 2]).to_numpy().tolist()
            given = [(int(row), name, int(label) - 1) for row, _, label in rows if label in (1, 2, 3, 4)]
            expect("number of labels", len(given), published)
            descriptions = descriptions or {int(row): text.strip() for row, text, _ in rows}
        votes += given
    return descriptions, votes


def _read_test_set(path: Path, training: NDArray[np.object_]) -> tuple[NDArray[np.object_], Ints]:
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        rows = [(int(label) - 1, text.strip()) for label, _, text in csv.reader(file)]
        expect_content(rows, "ee5ccdc360db")
        labels = np.array([label for label, _ in rows], dtype=np.int64)
        texts = np.array([text for _, text in rows], dtype=object)
        new = unseen(texts, training)
        expect("number of articles that the crowd never saw", len(new), 7592)
    test = new[stratified(labels[new])]
    return texts[test], labels[test]
