"""The format of CEKA (Zhang, Sheng, Nicholson and Wu), in which Leaves and Income are published."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crowdbench.benchmark.datasets.content_checks import expect, expect_content, reading
from crowdbench.benchmark.datasets.published import PublishedCrowd
from crowdbench.benchmark.datasets.splits import stratified
from crowdbench.benchmark.datasets.votes import collect_votes, expect_right
from crowdbench.engine.features.dataset import Dataset

FOLDER = "qinxfu1/ActiveLearning/7387d46d5111ca774635f4898f9a1b0a602e2f4c/WorkSpace/Ceka/data/real-world"


class CekaCrowd(PublishedCrowd):
    """Its three remotes are the table, the responses and the true classes."""

    table_checksum: str
    annotators: int
    labels_per_class: Sequence[int]
    right_labels: int

    def parse(self, folder: Path) -> Dataset:
        table, responses, true_classes = (folder / remote.name for remote in self.remotes)
        with reading(path := table):
            lines = _lines(path)
            expect_content(lines, self.table_checksum)
            ids, features = _parse_arffx(lines)
        with reading(path := true_classes):
            gold = dict(line.split() for line in _lines(path))
            truth = np.array([gold[item] for item in ids], dtype=np.int64)
            expect("number of classes that contradict the table", (truth != features[:, -1]).sum(), 0)
        with reading(path := responses):
            votes = ((item, worker, int(label)) for worker, item, label in map(str.split, _lines(path)))
            annotations = collect_votes(
                votes, ids, annotators=self.annotators, labels_per_class=self.labels_per_class
            )
            expect_right(annotations, truth, self.right_labels)
        # There is no published split. A third of the items are the test set, and lose their crowd labels.
        test = stratified(truth, len(truth) // 3)
        train = np.delete(np.arange(len(truth)), test)
        return Dataset(
            class_names=tuple(str(label) for label in range(annotations.num_classes)),
            train_inputs=features[train, :-1],
            train_labels=truth[train],
            annotations=annotations.select(train),
            test_inputs=features[test, :-1],
            test_labels=truth[test],
        )


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def _parse_arffx(lines: list[str]) -> tuple[list[str], NDArray[np.float32]]:
    """The items' ids, and their features followed by the class. Each category gets a column of 0 and 1."""
    marks = [line.upper() for line in lines]
    data, id_map = marks.index("@DATA"), marks.index("@ID-MAP")
    attributes = [line for line in lines[:data] if line.upper().startswith("@ATTRIBUTE")]
    *columns, classes = np.array([_cells(line) for line in lines[data + 1 : id_map]]).T
    features = []
    for attribute, column in zip(attributes[:-1], columns, strict=True):
        if categories := attribute.partition("{")[2].rstrip("}"):
            features += [column == category for category in _cells(categories)]
        else:
            features.append(column.astype(float))
    return lines[id_map + 1 :], np.column_stack([*features, classes.astype(float)]).astype(np.float32)


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split(",")]
