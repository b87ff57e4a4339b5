"""A real crowd: four people and a language model guess the emoji of 3,000 tweets."""

from pathlib import Path

import pandas as pd

from crowdbench import Dataset, DatasetSource, DataSettings, dataset_from_tables

ANNOTATORS = [*(f"annotation_label_{number}" for number in range(4)), "annotation_llm"]


class Tweets(DatasetSource):
    title = "Tweets"
    input_kind = "texts"
    real_crowd = True

    def identity(self) -> str:
        return "tweets-1"  # Change it whenever the data does, or old results are reused.

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        rows = pd.read_json(folder / "emoji" / "TweetEval-Annotated.jsonl", lines=True)
        rows = rows.rename(columns={"id": "item", "ground_truth_label": "truth"})
        labels = rows.melt("item", ANNOTATORS, var_name="annotator", value_name="label")
        return dataset_from_tables(rows.set_index("item"), labels, inputs="text")
