"""Invented messages with a simulated crowd, and a stand-in for the sentence encoder."""

import numpy as np
import pandas as pd
import pytest

from crowdbench.engine.features import text_encoder
from crowdbench.engine.features.kinds import KINDS

CLASSES = np.array(["ham", "spam"])
TRUTH = np.arange(60) % 2
IDS = [f"m{item:02}" for item in range(60)]
TEXTS = [
    f'Win a "free" prize, number {item % 7} of {item}'
    if spam
    else f"See you at lunch, table {item % 7} of {item}"
    for item, spam in enumerate(TRUTH)
]
ANSWERS = np.where(np.random.default_rng(0).random((60, 3)) < 0.85, TRUTH[:, None], 1 - TRUTH[:, None])


def votes(**per_item):
    """A row per label, with these further columns, which have a value for each item."""
    rows = pd.DataFrame({"item": IDS, **per_item}).loc[np.repeat(range(60), 3)].reset_index(drop=True)
    return rows.assign(annotator=["ann", "bo", "cy"] * 60, label=CLASSES[ANSWERS.ravel()])


@pytest.fixture(autouse=True)
def encoded(monkeypatch, tmp_path):
    """Texts become counts of their words. Gives the texts that have been encoded."""
    seen = []

    def encode(texts):
        seen.extend(texts)
        return KINDS["texts"].sketch(texts).astype(np.float32)

    monkeypatch.setenv("CROWDBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(text_encoder, "_load", lambda *_: encode)
    monkeypatch.setattr(text_encoder, "is_installed", lambda: True)
    return seen
