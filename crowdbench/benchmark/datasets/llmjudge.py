"""LLMJudge (Rahmani and others, 2025): how relevant is a passage to a query, by 33 runs of language models?"""

import gzip
import json
from pathlib import Path

import pandas as pd

from crowdbench.benchmark.datasets.content_checks import reading
from crowdbench.benchmark.datasets.download import on_github
from crowdbench.benchmark.datasets.splits import text_key
from crowdbench.benchmark.datasets.tables import hold_out
from crowdbench.benchmark.datasets.text_crowd import Counts, Tables, TextCrowd, labels_of, read_table

RUNS_BY_TEAM = {
    "NISTRetrieval": "instruct0 instruct1 instruct2 reason0 reason1 reason2",
    "Olz": "exp gpt4o halfbin multiprompt somebin",
    "RMITIR": "GPT4o llama38b llama70B",
    "TREMA": "4prompts CoT all direct naiveBdecompose nuggets other questions rubric0 sumdecompose",
    "h2oloo": "fewself zeroshot1 zeroshot2",
    "prophet": "setting1 setting2 setting4",
    "willia": "umbrela1 umbrela2 umbrela3",
}
RUNS = tuple(f"{team}-{run}.txt" for team, runs in RUNS_BY_TEAM.items() for run in runs.split())
IDS, QUERIES, TRUTH = "docid_to_docidx.txt", "llm4eval_query_2024.txt", "llmjudge_test_qrel_idx.txt"
PASSAGES = "test_sun_then_decomposed_relavance_qrel.jsonl.gz"
CLASS_NAMES = ("irrelevant", "related", "highly relevant", "perfectly relevant")


class LLMJudge(TextCrowd):
    name = "llmjudge"
    title = "LLMJudge"
    remotes = (
        *on_github(
            "llm4eval/LLMJudge-benchmark/968a1f9c962fddfc6508faa2d45e3e7edd1c3829/submissions/scores", *RUNS
        ),
        *on_github(
            "llm4eval/LLMJudge/81159c68260d383f8da1dad8a14f6d914a9054a9/data",
            f"ids-mapping-files/{IDS}",
            QUERIES,
            TRUTH,
        ),
        *on_github(
            "naghmefarzi/llmjudge/d6b0a408537e3a02c754a9b3a1df98d87adc7b8a/rubric_format_inputs", PASSAGES
        ),
    )
    counts = Counts(4423, 33, 145956, 67719, 2705, 1160)

    def read(self, folder: Path) -> Tables:
        queries = dict(read_table(folder / QUERIES, ["id", "text"], header=False, sep="\t").to_numpy())
        ids = dict(
            read_table(folder / IDS, ["long", "short"], header=False, sep="\t")[["short", "long"]].to_numpy()
        )
        with reading(path := folder / PASSAGES), gzip.open(path) as file:
            passages = {row["paragraph_id"]: row["text"] for line in file for row in json.loads(line)[1]}
        items = _grades(folder / TRUTH).to_frame("truth")
        pairs = items.index.str.split()
        texts = pd.Series([passages.get(ids[passage]) for _, passage in pairs], items.index)
        items["text"] = (
            pd.Series([queries[query] for query, _ in pairs], items.index) + " | " + texts.fillna("")
        )
        votes = pd.DataFrame({run: _grades(folder / run) for run in RUNS}).loc[items.index]
        # MS MARCO repeats many passages. One copy counts, or none if the copies' truths differ.
        keys = items["text"].map(text_key)
        # The file of passages lacks those of 47 pairs.
        usable = texts.notna() & ~keys.duplicated() & (items["truth"].groupby(keys).transform("nunique") == 1)
        items["part"] = hold_out(items["truth"][usable], 0.3).reindex(items.index, fill_value="unused")
        return Tables(CLASS_NAMES, items, labels_of(votes.where(votes.isin(range(len(CLASS_NAMES))), -1)))


def _grades(path: Path) -> "pd.Series[int]":
    """By the query's and the passage's ids."""
    rows = read_table(path, ["query", "zero", "passage", "grade"], header=False, sep=r"\s+")
    with reading(path):
        return rows["grade"].astype(int).set_axis(rows["query"] + " " + rows["passage"])
