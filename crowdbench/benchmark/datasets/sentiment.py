"""Sentiment (Rodrigues, Pereira and Ribeiro, 2013): Pang and Lee's film sentences, labelled by a crowd."""

import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crowdbench.benchmark.datasets.content_checks import expect, expect_content, reading
from crowdbench.benchmark.datasets.download import GITHUB, Remote
from crowdbench.benchmark.datasets.published import PublishedCrowd
from crowdbench.benchmark.datasets.splits import stratified, unseen
from crowdbench.benchmark.datasets.votes import collect_votes, expect_right
from crowdbench.core.crowds.annotations import Ints
from crowdbench.engine.features.dataset import Dataset

CROWD = "fmenat/PyLearningCrowds/0edf617d0357a43b48dc53f10f4181ec0163d4db/data/Sentiment"
FILES = (
    f"{CROWD}/answers.txt",
    f"{CROWD}/Sentiment_text_train.txt",
    f"{CROWD}/Sentiment_Z_train.txt",
    "nltk/nltk_data/5db857e6f7df11eabb5e5665836db9ec8df07e28/packages/corpora/sentence_polarity.zip",
)
ITEMS = 4999


class Sentiment(PublishedCrowd):
    name = "sentiment"
    title = "Sentiment"
    input_kind = "texts"
    remotes = tuple(Remote(f"{GITHUB}/{file}") for file in FILES)

    def parse(self, folder: Path) -> Dataset:
        with reading(path := folder / "Sentiment_text_train.txt"):
            texts = np.array(_lines(path.read_bytes()), dtype=object)
            expect("number of sentences", len(texts), ITEMS)
            expect_content(texts.tolist(), "4147e7ace5d7")
        with reading(path := folder / "Sentiment_Z_train.txt"):
            truth = np.array(_lines(path.read_bytes()), dtype=np.int64)
            expect_content(truth.tolist(), "5a1e4df9292d")
        with reading(path := folder / "answers.txt"):
            answers = np.array([line.split() for line in _lines(path.read_bytes())], dtype=np.int64)
            votes = ((item, column, answers[item, column]) for item, column in np.argwhere(answers != -1))
            annotations = collect_votes(votes, range(ITEMS), annotators=203, labels_per_class=(12918, 14828))
            expect_right(annotations, truth, 21905)
        test_texts, test_labels = _read_test_set(folder / "sentence_polarity.zip", texts)
        return Dataset(
            class_names=("negative", "positive"),
            train_inputs=texts,
            train_labels=truth,
            annotations=annotations,
            test_inputs=test_texts,
            test_labels=test_labels,
        )


def _read_test_set(path: Path, training: NDArray[np.object_]) -> tuple[NDArray[np.object_], Ints]:
    with reading(path), zipfile.ZipFile(path) as archive:
        negative, positive = (
            _lines(archive.read(f"sentence_polarity/rt-polarity.{side}")) for side in ("neg", "pos")
        )
        texts = np.array(negative + positive, dtype=object)
        labels = np.repeat(np.arange(2, dtype=np.int64), [len(negative), len(positive)])
        expect_content([negative, positive], "1a7d8a67de77")
        new = unseen(texts, training)
        expect("number of sentences that the crowd never saw", len(new), 5661)
    test = new[stratified(labels[new])]
    return texts[test], labels[test]


def _lines(content: bytes) -> list[str]:
    return [line.decode("utf-8-sig").strip() for line in content.strip().splitlines()]
