"""MUSIC (Rodrigues, Pereira and Ribeiro, 2013): genres of GTZAN songs, labelled on Mechanical Turk."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crowdbench.benchmark.datasets.citations import BY_DATASET
from crowdbench.benchmark.datasets.content_checks import expect, reading
from crowdbench.benchmark.datasets.download import GITHUB, Remote, obtain
from crowdbench.benchmark.datasets.published import Published
from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.settings.shared import DataSettings
from crowdbench.engine.features.dataset import Dataset

ADDRESS = "http://fprodrigues.com"
MIRROR = (
    f"{GITHUB}/shahanaibrahimosu/end-to-end-crowdsourcing/35c01c53e27eb0580648bc2b4142ad368e03882e/data/Music"
)
ROOT = "music_genre_classification"
CLASS_NAMES = ("blues", "classical", "country", "disco", "hiphop", "jazz", "metal", "pop", "reggae", "rock")
CLASSES = {name: label for label, name in enumerate(CLASS_NAMES)}
FEATURES = [f"feature{index}" for index in range(124)]


class Music(Published):
    title = "MUSIC"
    citation = BY_DATASET["music"]
    real_crowd = True

    def identity(self) -> str:
        return "music-1"

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        archive = Remote(
            f"{ADDRESS}/mturk-datasets.tar.gz",
            members=rf"{ROOT}/music_genre_(?:gold|test|mturk)\.csv",
            count=3,
        )
        files = (f"music_genre_{part}.csv" for part in ("gold", "test", "mturk"))
        mirror = [Remote(f"{MIRROR}/{file}", saved_as=f"{ROOT}/{file}") for file in files]
        return obtain(_read, folder / "music", [archive], [folder], mirror)


def _read(folder: Path) -> Dataset:
    songs, train_inputs, train_labels = _read_songs(folder / ROOT / "music_genre_gold.csv", 700)
    test_path = folder / ROOT / "music_genre_test.csv"
    test_songs, test_inputs, test_labels = _read_songs(test_path, 300)
    with reading(test_path):
        expect("number of training songs in it", len(set(songs) & set(test_songs)), 0)
    return Dataset(
        class_names=CLASS_NAMES,
        train_inputs=train_inputs,
        train_labels=train_labels,
        annotations=_read_answers(folder / ROOT / "music_genre_mturk.csv", songs, train_labels),
        test_inputs=test_inputs,
        test_labels=test_labels,
    )


def _read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _read_labels(rows: list[dict[str, str]]) -> Ints:
    if unknown := [row["class"] for row in rows if row["class"] not in CLASSES]:
        raise ValueError(f"{unknown[0]!r} is not one of the genres")
    return np.array([CLASSES[row["class"]] for row in rows], dtype=np.int64)


def _read_songs(path: Path, count: int) -> tuple[list[str], NDArray[np.float32], Ints]:
    with reading(path):
        rows = _read_rows(path)
        songs = [row["id"] for row in rows]
        expect("number of rows", len(rows), count)
        expect("number of different songs", len(set(songs)), count)
        labels = _read_labels(rows)
        # A song's id begins with its true genre.
        wrong = sum(not row["id"].startswith(f"{row['class']}.") for row in rows)
        expect("number of genres that contradict the song's id", wrong, 0)
        features = np.array([[float(row[name]) for name in FEATURES] for row in rows], dtype=np.float32)
        expect("number of features that are not finite", (~np.isfinite(features)).sum(), 0)
    return songs, features, labels


def _read_answers(path: Path, songs: list[str], truth: Ints) -> Annotations:
    with reading(path):
        rows = _read_rows(path)
        expect("number of answers", len(rows), 2945)
        places = {song: place for place, song in enumerate(songs)}
        expect("number of answers about unknown songs", sum(row["id"] not in places for row in rows), 0)
        items = np.array([places[row["id"]] for row in rows], dtype=np.int64)
        workers, annotators = np.unique([row["annotator"] for row in rows], return_inverse=True)
        # In this file, `class` is the annotator's answer.
        labels = _read_labels(rows)
        expect("number of annotators", len(workers), 44)
        expect("number of right answers", (labels == truth[items]).sum(), 1650)
    return Annotations(items, annotators, labels, len(songs), len(workers), len(CLASS_NAMES))
