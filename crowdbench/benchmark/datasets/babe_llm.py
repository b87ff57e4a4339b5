"""BABE's news sentences (Spinde and others, 2021), judged for bias by 13 language models (Horych and others, 2025)."""

from pathlib import Path

import numpy as np
import pandas as pd

from crowdbench.benchmark.datasets.download import on_github
from crowdbench.benchmark.datasets.mbic import CLASSES, EXPERTS, read_experts
from crowdbench.benchmark.datasets.splits import stratified, text_key
from crowdbench.benchmark.datasets.text_crowd import Counts, Tables, TextCrowd, labels_of, read_table

FILE = "all_runs_with_errors.csv"
# The file's column `label` is not the truth: it was revised where GPT-4 disagreed.
MODELS = (
    *("falcon_7b", "flan_t5_base", "flan_t5_large", "flan_t5_xl", "flan_ul2", "gpt_3_5", "gpt_4"),
    *("llama_7b", "llama_13b", "mistral_7b", "mixtral_8x7b", "openchat", "zephyr"),
)
TRAINING_ITEMS = 2000


class BabeLLM(TextCrowd):
    name = "babe-llm"
    title = "BABE-LLM"
    remotes = (
        *on_github(
            "Media-Bias-Group/llm-annotations-annomatic/d6298d3d4e706005a56ab313dff401a9fd9f4aa1/benchmark/zero-shot",
            FILE,
        ),
        EXPERTS,
    )
    counts = Counts(2694, 13, 35006, 22200, 2000, 1668)
    checksum = "d1f6263aabef"

    def read(self, folder: Path) -> Tables:
        items = pd.DataFrame.from_dict(read_experts(folder), orient="index", columns=["text", "truth"])
        answers = read_table(folder / FILE, ["text", *(f"{model}_label" for model in MODELS)])
        answers = answers.set_index(answers.pop("text").map(text_key))
        labels = labels_of(answers[answers.index.isin(items.index)].replace("?", "-1").astype(int))
        truth = items["truth"][items.index.isin(labels["item"])]
        train = truth.index[stratified(truth.to_numpy(), TRAINING_ITEMS)]
        return Tables(
            tuple(CLASSES), items.assign(part=np.where(items.index.isin(train), "train", "test")), labels
        )
