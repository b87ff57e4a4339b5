"""The original reviews of CEBaB (Abraham and others, NeurIPS 2022): how many stars did the reviewer give?"""

import json
import zipfile
from pathlib import Path

import pandas as pd

from crowdbench.benchmark.datasets.content_checks import reading
from crowdbench.benchmark.datasets.download import on_github
from crowdbench.benchmark.datasets.text_crowd import Counts, Tables, TextCrowd

ARCHIVE = "CEBaB-v1.1"
PARTS = {"train_observational": "train", "dev": "test", "test": "test"}
CLASS_NAMES = ("1 star", "2 stars", "3 stars", "4 stars", "5 stars")


class Restaurants(TextCrowd):
    name = "restaurants"
    title = "Restaurants"
    remotes = on_github("CEBaBing/CEBaB/40e68518fe66a3b5e53b52741c5b180c8a096295", f"{ARCHIVE}.zip")
    counts = Counts(1755, 150, 8775, 3982, 1755, 544)
    checksum = "5e49351cee18"

    def read(self, folder: Path) -> Tables:
        with reading(path := folder / f"{ARCHIVE}.zip"), zipfile.ZipFile(path) as archive:
            reviews = [
                (review, part)
                for file, part in PARTS.items()
                for review in json.loads(archive.read(f"{ARCHIVE}/{file}.json"))
                if review["is_original"]
            ]
        items = [
            (review["description"], review["opentable_metadata"]["rating_overall"] - 1, part)
            for review, part in reviews
        ]
        labels = [
            (item, worker, int(stars) - 1)
            for item, (review, part) in enumerate(reviews)
            if part == "train"
            for worker, stars in review["review_workers"].items()
        ]
        return Tables(
            CLASS_NAMES,
            pd.DataFrame(items, columns=["text", "truth", "part"]),
            pd.DataFrame(labels, columns=["item", "annotator", "label"]),
        )
