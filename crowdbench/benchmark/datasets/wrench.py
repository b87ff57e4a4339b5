"""Two crowds of labelling rules from WRENCH (Zhang and others, 2021). A rule names one class, or stays silent."""

import json
from pathlib import Path

import pandas as pd

from crowdbench.benchmark.datasets.content_checks import reading
from crowdbench.benchmark.datasets.download import on_github
from crowdbench.benchmark.datasets.splits import text_key
from crowdbench.benchmark.datasets.tables import hold_out
from crowdbench.benchmark.datasets.text_crowd import Counts, Tables, TextCrowd, labels_of

TREC_TRAINING_RECORDS = 4965


class TrecRules(TextCrowd):
    """What kind of answer does a question ask for?"""

    name = "trec-rules"
    title = "TREC-rules"
    remotes = on_github(
        "gtfintechlab/SiDyP/b80f1c1639e84acf86219298b89f354535fb9093/src/llm/datasets/trec",
        *("train.json", "valid.json", "test.json"),
    )
    counts = Counts(4723, 68, 8594, 5154, 4000, 968)
    checksum = "3839cce1000a"

    def read(self, folder: Path) -> Tables:
        train, valid, test = (_records(folder / f"{part}.json") for part in ("train", "valid", "test"))
        train = train.iloc[:TREC_TRAINING_RECORDS].assign(part="train")
        # Each text of this file begins with its fine class, which would give the answer away.
        test["text"] = test["text"].str.split(n=1).str[1]
        items = pd.concat([train, valid.assign(part="test"), test.assign(part="test")], ignore_index=True)
        items["text"] = items["text"].str.lower()
        return Tables(("DESC", "ENTY", "HUM", "ABBR", "LOC", "NUM"), items, _labels(train))


class ChemProtRules(TextCrowd):
    """How does a sentence relate a chemical to a protein?"""

    name = "chemprot-rules"
    title = "ChemProt-rules"
    remotes = on_github(
        "JerrryNie/DyGen/41902c324779157a272548a008a6e487f6d81acc/datasets/chemprot",
        "valid.json",
        "test.json",
    )
    counts = Counts(2756, 26, 5008, 2409, 1924, 970)
    checksum = "e616194762f5"

    def read(self, folder: Path) -> Tables:
        items = pd.concat(
            [_records(folder / f"{part}.json") for part in ("valid", "test")], ignore_index=True
        )
        items["part"] = hold_out(items["truth"], 0.3, items["text"].map(text_key))
        items["text"] = items["entity1"] + " | " + items["entity2"] + " | " + items["text"]
        class_names = (
            *("Part of", "Regulator", "Upregulator", "Downregulator", "Agonist"),
            *("Antagonist", "Modulator", "Cofactor", "Substrate/Product", "NOT"),
        )
        return Tables(class_names, items, _labels(items))


def _records(path: Path) -> pd.DataFrame:
    with reading(path):
        records = json.loads(path.read_bytes()).values()
        return pd.DataFrame(
            {**row["data"], "truth": row["label"], "votes": row["weak_labels"]} for row in records
        )


def _labels(records: pd.DataFrame) -> pd.DataFrame:
    return labels_of(pd.DataFrame(records["votes"].tolist()))
