"""TweetEval_Annotated (tweets from Barbieri and others, 2020): which of four emoji did a tweet's author use?"""

import json
from pathlib import Path

import pandas as pd

from crowdbench.benchmark.datasets.content_checks import reading
from crowdbench.benchmark.datasets.download import on_github
from crowdbench.benchmark.datasets.tables import hold_out
from crowdbench.benchmark.datasets.text_crowd import Counts, Tables, TextCrowd, labels_of

FILE = "TweetEval-Annotated.jsonl"
CLASS_NAMES = ("fire", "camera", "winking face with tongue", "smiling face")


class Emoji(TextCrowd):
    name = "emoji"
    title = "Emoji"
    note = (
        "Emoji's publisher numbers the annotators from 0 to 3 without saying that each number is one person. "
        "They are taken to be four people, because their accuracies differ steadily."
    )
    remotes = on_github("keimoriyama/TweetEval_Annotated/55a5efae509cc8497c306e3986e2c5b83808054c", FILE)
    counts = Counts(3000, 4, 12000, 4644, 2000, 990)

    def read(self, folder: Path) -> Tables:
        with reading(path := folder / FILE), path.open(encoding="utf-8-sig") as file:
            tweets = pd.DataFrame(map(json.loads, file))
        truth = tweets["ground_truth_label"]
        items = tweets.assign(truth=truth, part=hold_out(truth, 1 / 3))
        return Tables(CLASS_NAMES, items, labels_of(tweets[[f"annotation_label_{n}" for n in range(4)]]))
