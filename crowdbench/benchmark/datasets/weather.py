"""Weather sentiment (CrowdFlower): tweets about the weather, each labelled by 20 workers."""

import csv
import gzip
from pathlib import Path

import numpy as np

from crowdbench.benchmark.datasets.content_checks import expect, expect_content, reading
from crowdbench.benchmark.datasets.download import GITHUB, Remote
from crowdbench.benchmark.datasets.published import PublishedCrowd
from crowdbench.benchmark.datasets.votes import collect_votes
from crowdbench.engine.features.dataset import Dataset

FILES = (
    "dotnet/infer/466c26ef20945e7322d3f074c9c32e06e110821a"
    "/src/Examples/CrowdsourcingWithWords/Data/weatherTweets.tsv.gz",
    "orchidproject/active-crowd-toolkit/2c0c194e85ca126545bd830d811ec39151bdd448/Data/CF.csv",
)
CLASS_NAMES = ("negative", "neutral", "positive", "not about the weather", "cannot tell")


class Weather(PublishedCrowd):
    name = "weather"
    title = "Weather"
    input_kind = "texts"
    has_true_labels = False
    remotes = tuple(Remote(f"{GITHUB}/{file}") for file in FILES)

    def parse(self, folder: Path) -> Dataset:
        with reading(path := folder / "CF.csv"), path.open(encoding="utf-8-sig", newline="") as file:
            truth = {tweet: int(label) for _, tweet, _, label in csv.reader(file)}
            expect("number of tweets", len(truth), 300)
            expect_content(truth, "c97eca6b2031")
        with (
            reading(path := folder / "weatherTweets.tsv.gz"),
            gzip.open(path, "rt", encoding="utf-8") as file,
        ):
            rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
            texts = {tweet: text.strip() for _, tweet, _, text in rows}
            expect_content(texts, "caee5c19201a")
            train = [tweet for tweet in texts if tweet not in truth]
            votes = ((tweet, worker, int(label)) for worker, tweet, label, _ in rows)
            annotations = collect_votes(
                votes, train, annotators=102, labels_per_class=(3725, 3807, 3237, 2455, 776)
            )
        return Dataset(
            class_names=CLASS_NAMES,
            train_inputs=np.array([texts[tweet] for tweet in train], dtype=object),
            annotations=annotations,
            test_inputs=np.array([texts[tweet] for tweet in truth], dtype=object),
            test_labels=np.array(list(truth.values()), dtype=np.int64),
        )
