"""Parts of speech in tweets (Hovy, Plank and Søgaard, ACL 2014; tweets and tags by Gimpel and others, 2011)."""

import csv
from pathlib import Path

import pandas as pd

from crowdbench.benchmark.datasets.content_checks import expect, reading
from crowdbench.benchmark.datasets.download import on_github
from crowdbench.benchmark.datasets.tables import hold_out
from crowdbench.benchmark.datasets.text_crowd import Counts, Tables, TextCrowd, class_numbers, read_table

VOTES, TWEETS = "gimpel_crowdsourced-tf.tsv", "dh.xlsx"
TAGS = ("ADJ", "ADP", "ADV", "CONJ", "DET", "NOUN", "NUM", "PRON", "PRT", ".", "VERB", "X")
# A word with more labels was a test question, or was filled in for every annotator.
MOST_LABELS = 6
WORDS_AROUND = 3


class TwitterPOS(TextCrowd):
    name = "twitterpos"
    title = "Twitter POS"
    remotes = on_github(
        "copenlu/aggregating-crowd-annotations-ood/eecaa50a32e11f205f40a0961b5f286e3e33f110/data/POS",
        VOTES,
        TWEETS,
    )
    counts = Counts(13480, 177, 67406, 47591, 4000, 3000)
    checksum = "ac4e710f66c9"

    def read(self, folder: Path) -> Tables:
        words = read_table(
            folder / VOTES, ["id", "word", "votes", "tag"], header=False, sep="\t", quoting=csv.QUOTE_NONE
        )
        with reading(path := folder / TWEETS):
            sentence = pd.read_excel(path, engine="openpyxl", usecols=["id_sent"], nrows=len(words))[
                "id_sent"
            ]
            expect("number of words", len(sentence), len(words))
        tweet = (sentence != sentence.shift()).cumsum()
        words["text"] = [
            text for _, group in words["word"].groupby(tweet) for text in _in_context(list(group))
        ]
        labels = pd.DataFrame(
            [
                (item, annotator, TAGS.index(tag))
                for item, votes in enumerate(words["votes"].str.split(","))
                if len(votes) - votes.count("") <= MOST_LABELS
                for annotator, tag in enumerate(votes)
                if tag
            ],
            columns=["item", "annotator", "label"],
        )
        items = words.assign(truth=class_numbers(words["tag"], TAGS)).loc[labels["item"].unique()]
        items["part"] = hold_out(items["truth"], 1 / 3, tweet[items.index])
        return Tables(tuple("PUNCT" if tag == "." else tag for tag in TAGS), items, labels)


def _in_context(words: list[str]) -> list[str]:
    """Each word as `word | three words [word] three words`."""
    return [
        " ".join([word, "|", *words[:at][-WORDS_AROUND:], f"[{word}]", *words[at + 1 :][:WORDS_AROUND]])
        for at, word in enumerate(words)
    ]
