"""Banking77's intents (Casanueva and others, 2020), as twenty language models gave them in FLaME (2025)."""

from pathlib import Path

import pandas as pd

from crowdbench.benchmark.datasets.content_checks import expect, reading
from crowdbench.benchmark.datasets.download import on_github
from crowdbench.benchmark.datasets.text_crowd import (
    Counts,
    Tables,
    TextCrowd,
    class_numbers,
    labels_of,
    read_table,
)

ANSWERS = (
    "ai21/jamba-1.5-large_29_01_2025.csv",
    "ai21/jamba-1.5-mini_28_01_2025.csv",
    "cohere_chat/command-r-plus-08-2024_29_01_2025.csv",
    "cohere_chat/command-r7b-12-2024_29_01_2025.csv",
    "gemini/gemini-1.5-pro-latest_09_02_2025.csv",
    "openai/gpt-4o-2024-08-06_29_01_2025.csv",
    "openai/o1-mini_08_02_2025.csv",
    "together_ai/Qwen/Qwen2-72B-Instruct_26_11_2024.csv",
    "together_ai/databricks/dbrx-instruct_26_11_2024.csv",
    "together_ai/deepseek-ai/DeepSeek-V3_30_01_2025.csv",
    "together_ai/deepseek-ai/deepseek-llm-67b-chat_26_11_2024.csv",
    "together_ai/google/gemma-2-27b-it_24_11_2024.csv",
    "together_ai/google/gemma-2-9b-it_26_11_2024.csv",
    "together_ai/meta-llama/Llama-2-13b-chat-hf_26_11_2024.csv",
    "together_ai/meta-llama/Llama-3-70b-chat-hf_10_12_2024.csv",
    "together_ai/meta-llama/Llama-3-8b-chat-hf_07_12_2024.csv",
    "together_ai/microsoft/WizardLM-2-8x22B_12_12_2024.csv",
    "together_ai/mistralai/Mistral-7B-Instruct-v0.3_26_11_2024.csv",
    "together_ai/mistralai/Mixtral-8x22B-Instruct-v0.1_26_11_2024.csv",
    "together_ai/mistralai/Mixtral-8x7B-Instruct-v0.1_26_11_2024.csv",
)


class Banking77LLM(TextCrowd):
    name = "banking77-llm"
    title = "Banking77-LLM"
    remotes = (
        *on_github(
            "gtfintechlab/FLaME/fdc93eb5f7aa86951d33e5654c0dc253f5f8baea/evaluation_results/banking77",
            *(f"banking77_{file}" for file in ANSWERS),
        ),
        *on_github(
            "PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data",
            "test.csv",
            "train.csv",
        ),
    )
    counts = Counts(3080, 20, 59152, 37375, 3080, 3000)
    checksum = "670e29b2ffd5"

    def read(self, folder: Path) -> Tables:
        # The models labelled the published test set, so the two parts change roles.
        train, test = (read_table(folder / file, ["text", "category"]) for file in ("test.csv", "train.csv"))
        items = pd.concat([train.assign(part="train"), test.assign(part="test")], ignore_index=True)
        class_names = tuple(sorted(set(items["category"]), key=str.lower))
        votes = {}
        for file in ANSWERS:
            answers = read_table(path := folder / Path(file).name, ["llm_responses", "extracted_labels"])
            with reading(path):
                expect("number of rows", len(answers), len(train))
                votes[file] = (
                    answers["extracted_labels"].astype(int).where(answers["llm_responses"] != "", -1)
                )
        items["truth"] = class_numbers(items["category"], class_names)
        return Tables(class_names, items, labels_of(pd.DataFrame(votes)))
